package ssh

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/peer"
)

// Services answer the requests that take more than a backend knows. Either may be nil.
type Services struct {
	// Keep is as in [backend.Keeper].
	Keep func(ctx context.Context, need int64) error
	// Gather returns the reply for a [backend.Gatherer].
	Gather func(ctx context.Context, request []byte) ([]byte, error)
}

// Serve is the far side: it answers one client's requests from b until the
// client leaves, which is no error, or goes silent.
// When Serve returns, no call of b or of a service is running and the client's
// leases have ended, but a read of in or a write of out may still be blocked.
func Serve(ctx context.Context, in io.Reader, out io.Writer, b backend.Live, services Services) error {
	timeout, err := peer.Timeout()
	if err != nil {
		return err
	}
	s := &server{
		link: newLink(ctx, in, out, timeout, timeout), backend: b, services: services,
		slots: make(chan struct{}, maxRequests), requests: map[uint32]*request{}, leases: map[uint32]func(){},
	}
	go func() {
		theirs, err := s.greet()
		if err == nil {
			s.timeout.Store(int64(max(timeout, theirs))) // whoever raised it there meant it for the link
			err = s.receive(s.handle)
		}
		s.fail(err)
	}()
	<-s.ctx.Done()
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()
	s.running.Wait()
	for _, release := range s.leases {
		release()
	}
	if err := s.err(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type server struct {
	*link
	backend  backend.Live
	services Services
	slots    chan struct{}
	running  sync.WaitGroup

	mu       sync.Mutex
	ended    bool
	requests map[uint32]*request
	leases   map[uint32]func() // by the ID of the request that took each
}

type request struct {
	*arrival
	ctx    context.Context
	cancel context.CancelFunc
}

func largestRequest(op code) int64 {
	switch op {
	case opSwap:
		return backend.MaxManifest
	case opPut:
		return maxFile
	case opGather:
		return backend.MaxGather
	}
	return 0
}

func (s *server) handle(f frame) (err error) {
	if f.kind == headFrame {
		select {
		case s.slots <- struct{}{}:
		case <-s.ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.ctx.Err() != nil {
		return s.err()
	}
	r := s.requests[f.id]
	switch {
	case f.kind == cancelFrame:
		s.release(f.id)
		if r == nil {
			return nil
		}
		r.cancel()
		if r.missing == 0 {
			return nil
		}
		r.missing, r.body = 0, nil // answer refuses it
	case f.kind == headFrame:
		if r != nil || s.leases[f.id] != nil {
			return violation("request %d is already open", f.id)
		}
		r = &request{}
		if r.arrival, err = parseHead(f.payload, largestRequest); err != nil {
			return err
		}
		r.ctx, r.cancel = context.WithCancel(s.ctx)
		s.requests[f.id] = r
	case r == nil:
		return violation("there is no request %d", f.id)
	default:
		if err := r.add(f.payload); err != nil {
			return err
		}
	}
	if r.missing == 0 {
		s.running.Go(func() { s.reply(f.id, r) })
	}
	return nil
}

// release needs s.mu held.
func (s *server) release(id uint32) {
	if release := s.leases[id]; release != nil {
		release()
		delete(s.leases, id)
	}
}

func (s *server) reply(id uint32, r *request) {
	m, err := s.answer(r.ctx, id, r.message)
	if err != nil {
		m = failure(err)
	}
	r.cancel()
	s.mu.Lock()
	delete(s.requests, id)
	s.mu.Unlock()
	if s.sendFrame(s.ctx, frame{headFrame, id, m.head()}) == nil {
		_ = s.sendBody(s.ctx, id, m.body) // it fails only with the link
	}
	<-s.slots
}

func (s *server) answer(ctx context.Context, id uint32, q message) (m message, err error) {
	switch q.code {
	case opPut, opRead, opRemove, opTail:
		err = backend.CheckName(q.text)
	case opLease, opLeased:
		err = backend.CheckLease(q.text)
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return m, err
	}
	switch q.code {
	case opLoad:
		m.body, err = s.backend.Load(ctx)
	case opBegin:
		err = s.backend.Update(ctx, func(old []byte) ([]byte, error) {
			m.a, m.body = truth(old != nil), old
			return nil, nil
		})
	case opSwap:
		err = s.backend.Update(ctx, func(old []byte) ([]byte, error) {
			m.a = truth(fingerprint(old) == q.text)
			if m.a == 0 {
				return nil, nil
			}
			return q.body, nil
		})
	case opPut:
		err = s.backend.Put(ctx, q.text, q.body, q.a)
	case opRead:
		m.body, err = s.read(ctx, q.text, q.a, q.b)
	case opRemove:
		err = s.backend.Remove(ctx, q.text)
	case opList:
		var files []backend.FileInfo
		files, err = s.backend.List(ctx, q.text)
		m.body = encodeListing(files)
		if len(m.body) > maxListing {
			err = fmt.Errorf("%d files are too many to list", len(files))
		}
	case opLease:
		err = s.lease(ctx, id, q.text)
	case opRelease:
		s.mu.Lock()
		s.release(uint32(q.a))
		s.mu.Unlock()
	case opLeased:
		var held bool
		held, err = s.backend.Leased(ctx, q.text)
		m.a = truth(held)
	case opTail:
		m.body, err = s.backend.Tail(ctx, q.text, q.a)
	case opKeep:
		// Upkeep would bring the store to a format that a client of edition 0 could no longer open.
		if s.theirEdition < 1 && q.a > 0 {
			err = errors.New("the store is at its cap, and making room would bring it to a newer format than your replay-probe reads: upgrade yours")
		} else if s.theirEdition >= 1 && s.services.Keep != nil {
			err = s.services.Keep(ctx, max(0, q.a))
		}
	case opGather:
		err = errors.ErrUnsupported
		if s.services.Gather != nil {
			m.body, err = s.services.Gather(ctx, q.body)
		}
	default:
		err = fmt.Errorf("this replay-probe knows no request of kind %d", q.code)
	}
	return m, err
}

func fingerprint(manifest []byte) string {
	if manifest == nil {
		return ""
	}
	sum := sha256.Sum256(manifest)
	return hex.EncodeToString(sum[:])
}

func (s *server) read(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > maxRead {
		return nil, fmt.Errorf("cannot read %d bytes of %s from offset %d", length, name, offset)
	}
	f, err := s.backend.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, length)
	n, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func (s *server) lease(ctx context.Context, id uint32, name string) error {
	release, err := s.backend.Lease(ctx, name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = ctx.Err()
	if err == nil && len(s.leases) >= maxLeases {
		err = fmt.Errorf("a connection may hold at most %d leases", maxLeases)
	}
	if err != nil {
		release()
		return err
	}
	s.leases[id] = release
	return nil
}
