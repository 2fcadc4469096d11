package frametable

import (
	"context"
	"iter"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// A Table maps frames to objects. It is a radix tree on the absolute frame, so
// its pages depend only on what they hold, and forks share the pages of their past.
// With leaves of 11 bits, objects at frames 0, 30 and 3,000 make two leaves, {0, 30}
// and {3,000}, under one root. A Table is safe for concurrent use if Get is.
type Table[F ~int64] struct {
	Root  objects.ID // zero for an empty table
	Cache *Cache[F]
	Get   refs.Getter
}

const (
	// MaxLeafBits is the most bits of the frame that a leaf may span.
	MaxLeafBits = 15
	// fanoutBits is how many more each level above the leaves spans.
	fanoutBits = 5
)

func (t Table[F]) top(ctx context.Context) (*Page[F], error) {
	return t.Page(ctx, Slot[F]{ID: t.Root}, AnyLevel)
}

// Count returns how many frames the table holds.
func (t Table[F]) Count(ctx context.Context) (int64, error) {
	if t.Root.IsZero() {
		return 0, nil
	}
	p, err := t.top(ctx)
	if err != nil {
		return 0, err
	}
	return p.count(), nil
}

// path returns the slots at or before frame in each page from the root down to
// the leaf that holds the last of them. It is empty if there are none.
func (t Table[F]) path(ctx context.Context, frame F) ([][]Slot[F], error) {
	var path [][]Slot[F]
	for from, level := (Slot[F]{ID: t.Root}), AnyLevel; !from.ID.IsZero(); {
		p, err := t.Page(ctx, from, level)
		if err != nil {
			return nil, err
		}
		upTo := p.Slots[:p.after(frame)]
		if len(upTo) == 0 {
			break
		}
		path = append(path, upTo)
		if p.Level == 0 {
			break
		}
		from, level = upTo[len(upTo)-1], p.Level-1
	}
	return path, nil
}

// Floor returns the last slot at or before frame.
func (t Table[F]) Floor(ctx context.Context, frame F) (s Slot[F], ok bool, err error) {
	path, err := t.path(ctx, frame)
	if len(path) == 0 {
		return Slot[F]{}, false, err
	}
	leaf := path[len(path)-1]
	return leaf[len(leaf)-1], true, nil
}

// From yields the slots at or after frame, in order. It yields an error for
// each page that cannot be read, and goes on after it if the caller does.
func (t Table[F]) From(ctx context.Context, frame F) iter.Seq2[Slot[F], error] {
	return func(yield func(Slot[F], error) bool) {
		var walk func(from Slot[F], level int) bool
		walk = func(from Slot[F], level int) bool {
			p, err := t.Page(ctx, from, level)
			if err != nil {
				return yield(from, err)
			}
			for _, s := range p.Slots[max(0, p.after(frame)-1):] {
				if p.Level > 0 && !walk(s, p.Level-1) || p.Level == 0 && s.Frame >= frame && !yield(s, nil) {
					return false
				}
			}
			return true
		}
		if !t.Root.IsZero() {
			walk(Slot[F]{ID: t.Root}, AnyLevel)
		}
	}
}

// Splice returns the root of a table with t's slots up to frame, and then more.
// A leaf spans 1<<leafBits frames, which must be the same for all of a table's life.
func (t Table[F]) Splice(ctx context.Context, tx *objects.Tx, leafBits int, frame F, more []Slot[F]) (objects.ID, error) {
	path, err := t.path(ctx, frame)
	if err != nil {
		return objects.ID{}, err
	}
	slices.Reverse(path)
	slots := more
	for level := 0; ; level++ {
		if level < len(path) {
			// Above the leaf, the last slot is the page that was just rewritten.
			slots = slices.Concat(path[level][:len(path[level])-min(level, 1)], slots)
		}
		if len(slots) == 0 {
			return objects.ID{}, nil
		}
		slots, err = putPages(ctx, tx, level, leafBits+level*fanoutBits, slots)
		if err != nil {
			return objects.ID{}, err
		}
		above := path[min(level+1, len(path)):]
		if len(slots) == 1 && !slices.ContainsFunc(above, func(s []Slot[F]) bool { return len(s) > 1 }) {
			return slots[0].ID, nil
		}
	}
}

// putPages writes one page for each run of slots that agree above the low bits
// of the frame, and returns the pages' own slots.
func putPages[F ~int64](ctx context.Context, tx *objects.Tx, level, bits int, slots []Slot[F]) ([]Slot[F], error) {
	var parents []Slot[F]
	for len(slots) > 0 {
		n := 1
		for n < len(slots) && slots[n].Frame>>bits == slots[0].Frame>>bits {
			n++
		}
		parent, err := (&Page[F]{level, slots[:n]}).put(ctx, tx)
		if err != nil {
			return nil, err
		}
		parents, slots = append(parents, parent), slots[n:]
	}
	return parents, nil
}

// Leaves calls visit with each leaf that is not in seen, and adds the pages
// that it passes to seen.
func (t Table[F]) Leaves(ctx context.Context, seen map[objects.ID]bool, visit func([]Slot[F])) error {
	var walk func(from Slot[F], level int) error
	walk = func(from Slot[F], level int) error {
		if from.ID.IsZero() || seen[from.ID] {
			return nil
		}
		seen[from.ID] = true
		p, err := t.Page(ctx, from, level)
		if err != nil {
			return err
		}
		if p.Level == 0 {
			visit(p.Slots)
			return nil
		}
		for _, s := range p.Slots {
			if err := walk(s, p.Level-1); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(Slot[F]{ID: t.Root}, AnyLevel)
}
