package replay

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// A table maps frames to objects. It is a radix tree on the absolute frame, so
// its pages depend only on what they hold, and forks share the pages of their past.
type table struct {
	root  objects.ID // zero for an empty table
	pages *pageCache
	get   refs.Getter
}

// A leaf spans this many bits of the frame, and each level above it fanoutBits more.
const (
	keyframeBits = 11
	sparseBits   = 15 // for chunks and a bot's saves
	fanoutBits   = 5
)

func (t table) top(ctx context.Context) (*page, error) {
	return t.page(ctx, slot{id: t.root}, anyLevel)
}

// count returns how many frames the table holds.
func (t table) count(ctx context.Context) (int64, error) {
	if t.root.IsZero() {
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
func (t table) path(ctx context.Context, frame Frame) ([][]slot, error) {
	var path [][]slot
	for from, level := (slot{id: t.root}), anyLevel; !from.id.IsZero(); {
		p, err := t.page(ctx, from, level)
		if err != nil {
			return nil, err
		}
		upTo := p.slots[:p.after(frame)]
		if len(upTo) == 0 {
			break
		}
		path = append(path, upTo)
		if p.level == 0 {
			break
		}
		from, level = upTo[len(upTo)-1], p.level-1
	}
	return path, nil
}

// floor returns the last slot at or before frame.
func (t table) floor(ctx context.Context, frame Frame) (s slot, ok bool, err error) {
	path, err := t.path(ctx, frame)
	if len(path) == 0 {
		return slot{}, false, err
	}
	leaf := path[len(path)-1]
	return leaf[len(leaf)-1], true, nil
}

// from yields the slots at or after frame, in order. It yields a *pageError for
// each page that cannot be read, and goes on after it if the caller does.
func (t table) from(ctx context.Context, frame Frame) iter.Seq2[slot, error] {
	return func(yield func(slot, error) bool) {
		var walk func(from slot, level int) bool
		walk = func(from slot, level int) bool {
			p, err := t.page(ctx, from, level)
			if err != nil {
				return yield(from, err)
			}
			for _, s := range p.slots[max(0, p.after(frame)-1):] {
				if p.level > 0 && !walk(s, p.level-1) || p.level == 0 && s.frame >= frame && !yield(s, nil) {
					return false
				}
			}
			return true
		}
		if !t.root.IsZero() {
			walk(slot{id: t.root}, anyLevel)
		}
	}
}

// splice returns the root of a table with t's slots up to frame, and then more.
func (t table) splice(ctx context.Context, tx *objects.Tx, leafBits int, frame Frame, more []slot) (objects.ID, error) {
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
		if len(slots) == 1 && !slices.ContainsFunc(above, func(s []slot) bool { return len(s) > 1 }) {
			return slots[0].id, nil
		}
	}
}

// putPages writes one page for each run of slots that agree above the low bits
// of the frame, and returns the pages' own slots.
func putPages(ctx context.Context, tx *objects.Tx, level, bits int, slots []slot) ([]slot, error) {
	var parents []slot
	for len(slots) > 0 {
		n := 1
		for n < len(slots) && slots[n].frame>>bits == slots[0].frame>>bits {
			n++
		}
		parent, err := (&page{level, slots[:n]}).put(ctx, tx)
		if err != nil {
			return nil, err
		}
		parents, slots = append(parents, parent), slots[n:]
	}
	return parents, nil
}

// A sieve removes the same slots from many tables, rewriting a shared page once.
type sieve struct {
	drop map[slot]bool
	done map[objects.ID]slot // the zero slot for a page of which nothing is left
}

// sift returns the root of t without the slots to drop.
func (v *sieve) sift(ctx context.Context, tx *objects.Tx, t table) (objects.ID, error) {
	if t.root.IsZero() {
		return t.root, nil
	}
	top, err := v.siftPage(ctx, tx, t, slot{id: t.root}, anyLevel)
	for err == nil && !top.id.IsZero() {
		var p *page
		p, err = t.page(ctx, top, anyLevel)
		if err != nil || p.level == 0 || len(p.slots) > 1 {
			break
		}
		top = p.slots[0]
	}
	return top.id, err
}

func (v *sieve) siftPage(ctx context.Context, tx *objects.Tx, t table, from slot, level int) (slot, error) {
	s, ok := v.done[from.id]
	if ok {
		return s, nil
	}
	p, err := t.page(ctx, from, level)
	if err != nil {
		return slot{}, err
	}
	left := &page{level: p.level}
	for _, s := range p.slots {
		if p.level > 0 {
			s, err = v.siftPage(ctx, tx, t, s, p.level-1)
			if err != nil {
				return slot{}, err
			}
		}
		if !s.id.IsZero() && !v.drop[s] {
			left.slots = append(left.slots, s)
		}
	}
	var result slot
	if slices.Equal(left.slots, p.slots) {
		result = slot{p.slots[0].frame, from.id, p.count()}
	} else if len(left.slots) > 0 {
		result, err = left.put(ctx, tx)
		if err != nil {
			return slot{}, err
		}
	}
	v.done[from.id] = result
	return result, nil
}

// leaves calls visit with each leaf that is not in seen, and adds the pages
// that it passes to seen.
func (t table) leaves(ctx context.Context, seen map[objects.ID]bool, visit func([]slot)) error {
	var walk func(from slot, level int) error
	walk = func(from slot, level int) error {
		if from.id.IsZero() || seen[from.id] {
			return nil
		}
		seen[from.id] = true
		p, err := t.page(ctx, from, level)
		if err != nil {
			return err
		}
		if p.level == 0 {
			visit(p.slots)
			return nil
		}
		for _, s := range p.slots {
			if err := walk(s, p.level-1); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(slot{id: t.root}, anyLevel)
}

// damagedFrom returns the first frame of the page that err is about, if it is
// about a damaged page.
func damagedFrom(err error) (Frame, bool) {
	var bad *pageError
	if errors.As(err, &bad) && errors.Is(err, ErrCorrupt) {
		return bad.first, true
	}
	return 0, false
}
