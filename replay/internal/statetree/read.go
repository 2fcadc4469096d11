package statetree

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A Source has the objects of states, as an [objects.Store] does. It must be safe
// for concurrent use.
type Source interface {
	refs.Getter
	GetInto(ctx context.Context, id objects.ID, buf []byte) (pack.Object, error)
}

const (
	maxReaders = 8
	// piecesPerTask is how many pieces one goroutine reads in a row.
	piecesPerTask = 64
)

// Read returns a state's bytes, in buf's capacity if it can. Every byte has been hashed.
func Read(ctx context.Context, from Source, id objects.ID, buf []byte) ([]byte, error) {
	o, err := from.GetInto(ctx, id, buf[:0])
	if err != nil {
		return nil, err
	}
	if len(o.Links) == 0 {
		return o.Body, schema.Expect(o, id, schema.KindState)
	}
	root, err := decodeNode(o, id, 0)
	if err != nil {
		return nil, err
	}
	if cap(buf) < root.size {
		buf = make([]byte, root.size)
	}
	r := reading{from: from, state: buf[:root.size]}
	r.tasks.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	err = r.queueBelow(ctx, root)
	if err != nil {
		r.stop(err)
	}
	r.start(ctx)
	if r.tasks.Wait() != nil || err != nil {
		return nil, context.Cause(ctx)
	}
	return r.state, nil
}

// A reading walks a tree's nodes, while other goroutines read its pieces into place.
type reading struct {
	from   Source
	state  []byte
	queued []part
	tasks  errgroup.Group
	stop   context.CancelCauseFunc // keeps the first error
}

func (r *reading) queueBelow(ctx context.Context, n node) error {
	if n.level == 1 {
		r.queued = append(r.queued, n.children...)
		if len(r.queued) >= piecesPerTask {
			r.start(ctx)
		}
		return ctx.Err()
	}
	for _, p := range n.children {
		child, err := readNode(ctx, r.from, p)
		if err != nil {
			return err
		}
		if err := r.queueBelow(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// start hands the queued pieces to a goroutine.
func (r *reading) start(ctx context.Context) {
	pieces := r.queued
	r.queued = nil
	r.tasks.Go(func() error {
		err := r.readPieces(ctx, pieces)
		if err != nil {
			r.stop(err)
		}
		return err
	})
}

func (r *reading) readPieces(ctx context.Context, pieces []part) error {
	var o pack.Object
	var last objects.ID
	for i, p := range pieces {
		place := r.state[p.offset:p.end():p.end()]
		if i == 0 || p.id != last {
			var err error
			o, err = r.from.GetInto(ctx, p.id, place[:0])
			if err != nil {
				return err
			}
			last = p.id
		}
		if err := checkPiece(o, p); err != nil {
			return err
		}
		if &o.Body[0] != &place[0] {
			copy(place, o.Body)
		}
	}
	return nil
}
