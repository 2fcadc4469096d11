package frametable

import (
	"context"
	"slices"

	"github.com/reel/reel/objects"
)

// A Sieve removes the same slots from many tables, rewriting a shared page once.
type Sieve[F ~int64] struct {
	drop map[Slot[F]]bool
	done map[objects.ID]Slot[F] // the zero slot for a page of which nothing is left
}

// NewSieve returns a Sieve that removes the given slots.
func NewSieve[F ~int64](drop []Slot[F]) *Sieve[F] {
	v := &Sieve[F]{drop: map[Slot[F]]bool{}, done: map[objects.ID]Slot[F]{}}
	for _, s := range drop {
		v.drop[s] = true
	}
	return v
}

// Sift returns the root of t without the slots to drop.
func (v *Sieve[F]) Sift(ctx context.Context, tx *objects.Tx, t Table[F]) (objects.ID, error) {
	if t.Root.IsZero() {
		return t.Root, nil
	}
	top, err := v.siftPage(ctx, tx, t, Slot[F]{ID: t.Root}, AnyLevel)
	for err == nil && !top.ID.IsZero() {
		var p *Page[F]
		p, err = t.Page(ctx, top, AnyLevel)
		if err != nil || p.Level == 0 || len(p.Slots) > 1 {
			break
		}
		top = p.Slots[0]
	}
	return top.ID, err
}

func (v *Sieve[F]) siftPage(ctx context.Context, tx *objects.Tx, t Table[F], from Slot[F], level int) (Slot[F], error) {
	s, ok := v.done[from.ID]
	if ok {
		return s, nil
	}
	p, err := t.Page(ctx, from, level)
	if err != nil {
		return Slot[F]{}, err
	}
	left := &Page[F]{Level: p.Level}
	for _, s := range p.Slots {
		if p.Level > 0 {
			s, err = v.siftPage(ctx, tx, t, s, p.Level-1)
			if err != nil {
				return Slot[F]{}, err
			}
		}
		if !s.ID.IsZero() && !v.drop[s] {
			left.Slots = append(left.Slots, s)
		}
	}
	var result Slot[F]
	if slices.Equal(left.Slots, p.Slots) {
		result = Slot[F]{p.Slots[0].Frame, from.ID, p.count()}
	} else if len(left.Slots) > 0 {
		result, err = left.put(ctx, tx)
		if err != nil {
			return Slot[F]{}, err
		}
	}
	v.done[from.ID] = result
	return result, nil
}
