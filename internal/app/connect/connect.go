// Package connect serves a client: another program that has started replay-probe, and
// records and reads through it. docs/protocol.md has the messages.
//
// One goroutine reads the client's messages into an inbox, so that the client need not wait
// for the disk. Another, the session's, deals with them in their order.
package connect

import (
	"context"
	"errors"
	"fmt"
	"io"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/internal/programs/protocol"
	"github.com/reel/reel/replay"
)

// Options say what to offer a client.
type Options struct {
	// Store is an address as [stores.Absolute] gives it, and Create makes it if there is none.
	Store  string
	Create bool
	// Command runs a command line on the store, and returns the JSON that it prints.
	Command func(ctx context.Context, args []string, warn func(string)) ([]byte, error)
}

// A session is one client's connection. Only its own goroutine uses it.
type session struct {
	options Options
	opener  stores.Opener
	pace    *pacer
	in      *inbox
	out     *outbox

	store     *replay.Store
	batch     *replay.Batch // nil until it is needed
	names     names
	recorders map[uint32]*recorder
	players   map[uint32]*player
	// closed has where the latest recorders ended, since a client may ask for a name late.
	closed *lru.Cache[uint32, position]
	// unflushed says that something may have been recorded that readers cannot see yet.
	unflushed bool
	// urgent says that the client is never read with pauses.
	urgent bool
	// driving says that the client is waiting for a call, and so answers machine requests.
	driving bool
	// ended is why no more messages are dealt with.
	ended error
}

const closedKept = 1 << 16

var errBye = errors.New("the client has said bye")

// Serve deals with a client's messages until it says bye, its input ends or the context does.
// All that it has sent is then durable. A client that just goes away is no error.
func Serve(ctx context.Context, from io.Reader, to io.Writer, o Options) error {
	pace := newPacer(from)
	s := &session{options: o, pace: pace, in: newInbox(ctx, pace), out: newOutbox(to), recorders: map[uint32]*recorder{}, players: map[uint32]*player{}}
	s.closed, _ = lru.New[uint32, position](closedKept) // which fails only for a size below 1
	defer s.in.close()
	defer s.out.close()
	s.opener = stores.Opener{Chosen: o.Store, Listener: notify.Listener{Warning: s.out.warn, Note: s.out.warn}}
	open := s.opener.Open
	if o.Create {
		open = s.opener.Create
	}
	s.out.send(protocol.Greeting())
	var err error
	s.store, err = open(ctx)
	if err != nil {
		s.out.fail(s.failure(err))
		return err
	}
	s.out.send(protocol.AppendMessage(nil, protocol.Done))
	s.names.opener = s.opener

	ctx = context.WithoutCancel(ctx) // what has arrived is kept in any case
	for s.ended == nil {
		m, err := s.in.next()
		if err == nil {
			err = s.handle(ctx, m)
		}
		s.end(err)
	}
	return s.finish(ctx)
}

// end stops the session for the first reason that it is given.
func (s *session) end(reason error) {
	if s.ended == nil {
		s.ended = reason
	}
}

// handle returns an error only if the connection cannot go on.
func (s *session) handle(ctx context.Context, m message) error {
	switch m.kind {
	case protocol.Input:
		return s.announce(m.body)
	case protocol.Frame:
		return s.recordFrame(ctx, m.body)
	case protocol.Call, protocol.Tell:
		return s.call(ctx, m)
	}
	return protocol.Brokenf("it sent an answer where nothing was asked")
}

// finish closes all that is open, and tells the client how that went, if it is still there.
func (s *session) finish(ctx context.Context) error {
	gone := errors.Is(s.ended, io.EOF) || errors.Is(s.ended, io.ErrUnexpectedEOF)
	var failures []error
	if !gone && !errors.Is(s.ended, errBye) {
		failures = append(failures, fmt.Errorf("the client was cut off: %w", s.ended))
	}
	for id, r := range s.recorders {
		if r.flight && (gone || errors.Is(s.ended, protocol.ErrBroken)) {
			failures = append(failures, s.keepCrash(ctx, r))
		}
		failures = append(failures, s.close(ctx, id))
	}
	for id := range s.players {
		failures = append(failures, s.close(ctx, id))
	}
	if s.batch != nil {
		failures = append(failures, s.batch.Close(ctx))
	}
	failures = append(failures, s.store.Close())
	s.names.close()
	err := errors.Join(failures...)
	switch {
	case errors.Is(s.ended, errBye):
		s.answer(nil, err)
		return nil
	case err != nil && !gone:
		s.out.trouble(0, s.failure(err))
	}
	return err
}

// flush makes all that has been recorded durable.
func (s *session) flush(ctx context.Context) error {
	if !s.unflushed {
		return nil
	}
	var failures []error
	for _, r := range s.recorders {
		if r.err == nil && r.Frame() > r.flushed {
			r.flushed = r.Frame()
			failures = append(failures, r.Flush())
		}
	}
	if s.batch != nil {
		failures = append(failures, s.batch.Flush(ctx))
	}
	err := errors.Join(failures...)
	s.unflushed = err != nil
	return err
}
