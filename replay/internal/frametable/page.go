package frametable

import (
	"context"
	"errors"
	"fmt"
	"sort"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

const maxLevel = 12

// AnyLevel stands for the level of a root page, which is not known before it is read.
const AnyLevel = -1

// A Slot is one line of a page. In a leaf it is an object at a frame, with a count
// of 1. In a page above, it is a page with the first frame and the number of objects
// below it: the leaf {0, 30} has the slot {0, the leaf's ID, 2}.
type Slot[F ~int64] struct {
	Frame F
	ID    objects.ID
	Count int64
}

// At returns the slot of a leaf that holds an object at a frame.
func At[F ~int64](frame F, id objects.ID) Slot[F] { return Slot[F]{frame, id, 1} }

// A Page is one node of a table. It is never empty and never changed.
type Page[F ~int64] struct {
	Level int
	Slots []Slot[F]
}

func (p *Page[F]) count() (n int64) {
	for _, s := range p.Slots {
		n += s.Count
	}
	return n
}

// after returns the index of the first slot after frame.
func (p *Page[F]) after(frame F) int {
	return sort.Search(len(p.Slots), func(i int) bool { return p.Slots[i].Frame > frame })
}

func (p *Page[F]) encode() pack.Object {
	o := pack.Object{Kind: schema.KindTable, Body: wire.AppendInt(nil, p.Level)}
	var before F
	for _, s := range p.Slots {
		o.Links, o.Body, before = append(o.Links, s.ID), wire.AppendInt(o.Body, s.Frame-before), s.Frame
		if p.Level > 0 {
			o.Body = wire.AppendInt(o.Body, s.Count)
		}
	}
	return o
}

func (p *Page[F]) put(ctx context.Context, tx *objects.Tx) (Slot[F], error) {
	id, err := tx.Put(ctx, p.encode(), pack.Hint{})
	return Slot[F]{p.Slots[0].Frame, id, p.count()}, err
}

func decodePage[F ~int64](o pack.Object) (*Page[F], error) {
	if len(o.Links) == 0 || len(o.Links) > 1<<MaxLeafBits {
		return nil, fmt.Errorf("it has %d slots", len(o.Links))
	}
	r := wire.NewReader(o.Body)
	p := &Page[F]{Level: int(r.Int(maxLevel)), Slots: make([]Slot[F], len(o.Links))}
	var frame F
	for i, id := range o.Links {
		step := F(r.Int(int64(schema.LastFrame - frame)))
		frame += step
		if step == 0 && i > 0 || id.IsZero() {
			r.Fail(errors.New("a slot is repeated or empty"))
		}
		p.Slots[i] = (Slot[F]{frame, id, 1})
		if p.Level > 0 {
			p.Slots[i].Count = r.Int(1 << 47)
		}
	}
	return p, r.Done()
}

// A pageError says that the part of a table from a frame on cannot be read.
type pageError[F ~int64] struct {
	first F
	err   error
}

func (e *pageError[F]) Error() string { return e.err.Error() }
func (e *pageError[F]) Unwrap() error { return e.err }

// Page reads the page that a slot leads to. Below the root it must be what the
// slot says, so that no page can appear twice in one table.
func (t Table[F]) Page(ctx context.Context, from Slot[F], level int) (*Page[F], error) {
	p := t.Cache.get(from.ID)
	if p == nil {
		var err error
		p, err = schema.Read(ctx, t.Get, from.ID, schema.KindTable, decodePage[F])
		if err != nil {
			return nil, &pageError[F]{from.Frame, err}
		}
		t.Cache.add(from.ID, p)
	}
	if level != AnyLevel && (p.Level != level || p.Slots[0].Frame != from.Frame) {
		return nil, &pageError[F]{from.Frame, fmt.Errorf("%w: table page %s is out of place", pack.ErrCorrupt, from.ID)}
	}
	return p, nil
}

// DamagedFrom returns the first frame of the page that err is about, if it is
// about a damaged page.
func DamagedFrom[F ~int64](err error) (F, bool) {
	var bad *pageError[F]
	if errors.As(err, &bad) && errors.Is(err, pack.ErrCorrupt) {
		return bad.first, true
	}
	return 0, false
}

// Between returns the slots of a page that reading the frames from first to last follows,
// with the slot before first, since a search for first ends there. It is for fetching a level
// of pages at once, and returns nothing for an object that is no page.
func Between[F ~int64](o pack.Object, first, last F) (slots []Slot[F], leaf bool) {
	p, err := decodePage[F](o)
	if err != nil || o.Kind != schema.KindTable {
		return nil, false
	}
	start := max(0, p.after(first)-1)
	return p.Slots[start:max(start, p.after(last))], p.Level == 0
}
