package spec

import (
	"context"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
)

// A Moment is a Spec that has been found in a store: "pong@1s" is frame 60 of
// the history of pong/root. It is good while the store is open.
type Moment struct {
	Store   *replay.Store
	History *replay.History
	Frame   replay.Frame
}

// Find looks s up in a store. A frame outside the branch is an error.
func (s Spec) Find(ctx context.Context, store *replay.Store) (Moment, error) {
	h, err := store.History(ctx, s.Name)
	if err != nil {
		return Moment{}, err
	}
	frame, err := s.When.In(h)
	return Moment{store, h, frame}, err
}

// Find is [Parse] and then [Spec.Find].
func Find(ctx context.Context, store *replay.Store, text string) (Moment, error) {
	s, err := Parse(text)
	if err != nil {
		return Moment{}, err
	}
	return s.Find(ctx, store)
}

// Between returns the frames that --from and --to mean in the moment's branch: by
// default frame 0, and the moment's own.
func (at Moment) Between(from, to When) (first, last replay.Frame, err error) {
	last = at.Frame
	if from.Given() {
		first, err = from.In(at.History)
	}
	if to.Given() && err == nil {
		last, err = to.In(at.History)
	}
	if err == nil && first > last {
		err = fault.Usagef("--from is frame %d, which is after the end at frame %d", first, last)
	}
	return first, last, err
}
