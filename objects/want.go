package objects

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/internal/storage/packbridge"
	"github.com/reel/reel/pack"
)

// following returns w with the Below that its Follow describes.
func following(w objectbridge.Want) objectbridge.Want {
	if len(w.Follow) == 0 {
		return w
	}
	w.Below = func(o pack.Object) (below []objectbridge.Want) {
		for _, link := range o.Links {
			below = append(below, following(objectbridge.Want{ID: link, Follow: w.Follow, Followed: true}))
		}
		return below
	}
	return w
}

// A scout looks for objects in those parts of a view's packs that are at hand, and
// notes the parts that it meets which are still to be sent. It never waits for the network,
// unless it meets damage. It is not safe for concurrent use.
type scout struct {
	view *view
	// atHand says whether a range may be read, and whether it is still to be sent. Where
	// the packs are, every range may be read; where they are wanted, only those that came.
	atHand func(byteRange) (readable, unsent bool)
	// skip has the packs that cannot be read at all.
	skip map[string]bool

	packs  map[*handle]*scoutedPack
	unsent []byteRange // met in looking for the last object
}

type scoutedPack struct {
	reader  *pack.Reader // nil if it could not be opened
	err     error
	reached map[int]error
}

func (s *scout) meet(r byteRange) bool {
	readable, unsent := s.atHand(r)
	if unsent {
		s.unsent = append(s.unsent, r)
	}
	return readable
}

func (s *scout) open(ctx context.Context, h *handle) (*scoutedPack, error) {
	tail := packOps.TailSize(h.size)
	if !s.meet(byteRange{h.name, h.size - tail, tail}) && h.reader.Load() == nil {
		return nil, packbridge.ErrNotAtHand
	}
	p := s.packs[h]
	if p != nil {
		return p, p.err
	}
	p = &scoutedPack{reached: map[int]error{}}
	p.reader, p.err = h.open(ctx)
	if p.err == nil {
		p.reader = packOps.Within(p.reader, func(offset, size int64) bool { return s.meet(byteRange{h.name, offset, size}) })
	}
	if s.packs == nil {
		s.packs = map[*handle]*scoutedPack{}
	}
	s.packs[h] = p
	return p, p.err
}

// search offers copies of an object to use until one serves. It fails with
// packbridge.ErrNotAtHand if one may serve once more has come, and with ErrMissing if none will.
// Afterwards unsent has what the first copy takes, or else what finding one does.
func (s *scout) search(ctx context.Context, id ID, use func(place) error) error {
	s.unsent = s.unsent[:0]
	outcome := ErrMissing
	var ofFirstCopy []byteRange
	order := *s.view.order.Load()
	for i, h := range order {
		if s.skip[h.name] {
			continue
		}
		before := len(s.unsent)
		found, err := s.searchPack(ctx, h, id, use)
		switch {
		case found && err == nil:
			s.view.promote(order, i)
			s.unsent = s.unsent[before:]
			return nil
		case errors.Is(err, packbridge.ErrNotAtHand):
			outcome = packbridge.ErrNotAtHand
			if found && ofFirstCopy == nil {
				s.view.promote(order, i)
				ofFirstCopy = slices.Clone(s.unsent[before:])
			}
		case err != nil && !errors.Is(err, pack.ErrCorrupt):
			return err
		}
	}
	if ofFirstCopy != nil {
		s.unsent = ofFirstCopy
	}
	return outcome
}

func (s *scout) searchPack(ctx context.Context, h *handle, id ID, use func(place) error) (found bool, err error) {
	p, err := s.open(ctx, h)
	if err != nil {
		return false, err
	}
	ordinal, found, err := p.reader.Find(id)
	if !found {
		return false, err
	}
	return true, use(place{h, p.reader, ordinal})
}

// reach goes over all that reading a wanted object takes, and returns what is wanted below it.
func (s *scout) reach(ctx context.Context, w objectbridge.Want) (below []objectbridge.Want, opened bool, err error) {
	err = s.search(ctx, w.ID, func(at place) error {
		info, statErr := at.reader.Stat(at.ordinal)
		if statErr == nil && w.Followed && !slices.Contains(w.Follow, info.Kind) {
			return ErrMissing
		}
		err := packOps.Reach(at.reader, at.ordinal, s.packs[at.handle].reached)
		if err != nil || w.Below == nil || !info.HasLinks {
			return err
		}
		o, err := at.reader.Read(at.ordinal, nil)
		if err == nil {
			below, opened = w.Below(o), true
		}
		return err
	})
	return below, opened, err
}

// A walk goes through wants and what is below them, depth first. Each of its passes gets as
// far as it can with what is at hand, and comes back to what was stuck in the next.
type walk struct {
	stack  []attempt // the next is last
	opened map[ID]bool
	most   int // wants in the stack
}

type attempt struct {
	objectbridge.Want
	tries int
}

const (
	// maxAttempts ends the tries at an object whose parts do not all fit in memory at once.
	maxAttempts = 24
	// maxBelow bounds what a walk holds besides the wants that it was given. A few
	// bytes of a pack can make a million links.
	maxBelow = 256 << 10
)

// add gives the walk more wants. They may want other things below the objects that it has opened.
func (w *walk) add(wants []objectbridge.Want) {
	w.push(wants)
	w.opened, w.most = map[ID]bool{}, len(w.stack)+maxBelow
}

// push puts wants before all that the walk has left.
func (w *walk) push(wants []objectbridge.Want) {
	for _, want := range slices.Backward(wants) {
		if !want.ID.IsZero() {
			w.stack = append(w.stack, attempt{Want: want})
		}
	}
}

// A pass is how far a walk got in one go.
type pass struct {
	leaves []ID                // that can be read now, up to the first that is stuck, and have nothing wanted below them
	stuck  []objectbridge.Want // that cannot be read yet
	unsent []byteRange         // in the order in which they were met, each once
	bytes  int64               // of unsent
}

// pass goes on until it is width wants past the first that is stuck, or it has met limit bytes that are still to be
// sent. It drops what is missing or damaged, and any object with a part of over roundBytes.
func (w *walk) pass(ctx context.Context, s *scout, width int, limit int64) (p pass, err error) {
	var again []attempt
	met := map[byteRange]bool{}
	for len(w.stack) > 0 && len(again) < width && p.bytes < limit && len(p.leaves) < maxWidth {
		if err := ctx.Err(); err != nil {
			return p, err
		}
		next := w.stack[len(w.stack)-1]
		w.stack = w.stack[:len(w.stack)-1]
		if w.opened[next.ID] {
			continue
		}
		below, opened, err := s.reach(ctx, next.Want)
		switch {
		case errors.Is(err, ErrMissing) || slices.ContainsFunc(s.unsent, func(r byteRange) bool { return r.size > roundBytes }):
			continue
		case errors.Is(err, packbridge.ErrNotAtHand):
			if next.tries++; next.tries <= maxAttempts {
				again, p.stuck = append(again, next), append(p.stuck, next.Want)
			}
		case err != nil:
			return p, err
		case opened:
			w.opened[next.ID] = true
			w.push(below[:min(len(below), max(0, w.most-len(w.stack)))])
		case len(again) > 0: // it waits its turn, so that leaves come in the order of reading
			again = append(again, next)
		default:
			p.leaves = append(p.leaves, next.ID)
		}
		for _, r := range s.unsent {
			if !met[r] {
				met[r] = true
				p.unsent, p.bytes = append(p.unsent, r), p.bytes+r.size
			}
		}
	}
	slices.Reverse(again)
	w.stack = append(w.stack, again...)
	return p, nil
}
