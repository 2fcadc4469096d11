package connect

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/replay"
)

// Clients hand out names before a batch has committed them, as in the moments of a search, so two
// processes must never pick the same one. Made-up names therefore end in a number from a
// series, and a session takes its numbers from a block that it holds a lease on. With the
// series "train", one session has train-000001 to train-000100, and another train-000101 on.

const (
	blockSize = 100
	// maxLeases is how many a session holds before it flushes, so that it can let go of them.
	maxLeases = 128
	// forkSeries numbers forks. No recording can have its name.
	forkSeries = "@fork"
)

// names are a session's series.
type names struct {
	opener stores.Opener
	folder backend.Live // nil until it is needed
	series map[string]*series
	leases []func() // release them
}

type series struct {
	// The numbers from next to last are this session's.
	next, last int64
}

// numbered starts a recorder with the first number of a series whose name is free.
func (s *session) numbered(ctx context.Context, name string, start func(number int64) (*replay.Recorder, error)) (*replay.Recorder, error) {
	for {
		number, err := s.nextNumber(ctx, name)
		if err != nil {
			return nil, err
		}
		r, err := start(number)
		if !errors.Is(err, replay.ErrExists) {
			return r, err
		}
	}
}

// freelyNamed starts a recorder under a name or, if that is taken, under name-2, name-3 and so on.
func (s *session) freelyNamed(ctx context.Context, name string, start func(string) (*replay.Recorder, error)) (*replay.Recorder, error) {
	r, taken := start(name)
	if !errors.Is(taken, replay.ErrExists) {
		return r, taken
	}
	greatest, err := greatestNumber(ctx, s.store, name)
	if err != nil {
		return nil, err
	}
	for n := max(greatest, 1) + 1; errors.Is(taken, replay.ErrExists); n++ {
		r, taken = start(fmt.Sprintf("%s-%d", name, n))
	}
	return r, taken
}

func (s *session) nextNumber(ctx context.Context, name string) (int64, error) {
	n := &s.names
	if err := n.open(ctx); err != nil {
		return 0, err
	}
	if n.series[name] == nil {
		greatest, err := greatestNumber(ctx, s.store, name)
		if err != nil {
			return 0, err
		}
		n.series[name] = &series{next: greatest + 1}
	}
	if len(n.leases) >= maxLeases {
		s.unflushed = true
		if err := s.flush(ctx); err != nil {
			return 0, err
		}
		n.release()
	}
	return n.take(ctx, name)
}

// greatestNumber returns the greatest N for which there is a recording name-N, or 0.
func greatestNumber(ctx context.Context, store *replay.Store, name string) (greatest int64, err error) {
	if name == forkSeries {
		return 0, nil
	}
	recordings, err := replaybridge.OfStore(store).RecordingNames(ctx, name+"-")
	for _, recording := range recordings {
		number, err := strconv.ParseUint(strings.TrimPrefix(recording, name+"-"), 10, 40)
		if err == nil {
			greatest = max(greatest, int64(number))
		}
	}
	return greatest, err
}

func (n *names) open(ctx context.Context) error {
	if n.folder != nil {
		return nil
	}
	at, err := n.opener.Location()
	if err != nil {
		return err
	}
	b, err := backend.Open(ctx, at, backend.Options{})
	if err != nil {
		return err
	}
	folder, ok := b.(backend.Local)
	if !ok {
		return errors.Join(fmt.Errorf("cannot record into %s: record into a folder on this machine, and push", at), b.Close())
	}
	n.folder, n.series = folder, map[string]*series{}
	return nil
}

// take returns the next number of a series, and leases another block if it must.
func (n *names) take(ctx context.Context, name string) (int64, error) {
	s := n.series[name]
	for s.next > s.last {
		block := (s.next - 1) / blockSize
		release, err := n.folder.Lease(ctx, fmt.Sprintf("names-%016x-%d", xxh3.HashString(name), block))
		switch {
		case errors.Is(err, backend.ErrBusy):
			s.next = (block+1)*blockSize + 1
		case err != nil:
			return 0, err
		default:
			s.last, n.leases = (block+1)*blockSize, append(n.leases, release)
		}
	}
	s.next++
	return s.next - 1, nil
}

// release lets go of every block. All names that were taken from them must be in the store.
func (n *names) release() {
	for _, release := range n.leases {
		release()
	}
	n.leases = nil
	for _, s := range n.series {
		s.last = 0
	}
}

func (n *names) close() {
	if n.folder != nil {
		_ = n.folder.Close() // which only ends the leases
	}
}
