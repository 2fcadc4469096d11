package replay

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"sync"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

const (
	maxLevel    = 12
	anyLevel    = -1
	cachedPages = 512
)

// A slot in a leaf is an object at a frame, with a count of 1. In a page above,
// it is a page with the first frame and the number of frames below it.
type slot struct {
	frame Frame
	id    objects.ID
	count int64
}

// A page is one node of a table. It is never empty and never changed.
type page struct {
	level int
	slots []slot
}

func (p *page) count() (n int64) {
	for _, s := range p.slots {
		n += s.count
	}
	return n
}

// after returns the index of the first slot after frame.
func (p *page) after(frame Frame) int {
	return sort.Search(len(p.slots), func(i int) bool { return p.slots[i].frame > frame })
}

func (p *page) encode() pack.Object {
	o := pack.Object{Kind: kindTable, Body: wire.AppendInt(nil, p.level)}
	var before Frame
	for _, s := range p.slots {
		o.Links, o.Body, before = append(o.Links, s.id), wire.AppendInt(o.Body, s.frame-before), s.frame
		if p.level > 0 {
			o.Body = wire.AppendInt(o.Body, s.count)
		}
	}
	return o
}

func (p *page) put(ctx context.Context, tx *objects.Tx) (slot, error) {
	id, err := tx.Put(ctx, p.encode(), pack.Hint{})
	return slot{p.slots[0].frame, id, p.count()}, err
}

func decodePage(o pack.Object) (*page, error) {
	if len(o.Links) == 0 || len(o.Links) > 1<<sparseBits {
		return nil, fmt.Errorf("it has %d slots", len(o.Links))
	}
	r := wire.NewReader(o.Body)
	p := &page{level: int(r.Int(maxLevel)), slots: make([]slot, len(o.Links))}
	var frame Frame
	for i, id := range o.Links {
		step := Frame(r.Int(int64(lastFrame - frame)))
		frame += step
		if step == 0 && i > 0 || id.IsZero() {
			r.Fail(errors.New("a slot is repeated or empty"))
		}
		p.slots[i] = (slot{frame, id, 1})
		if p.level > 0 {
			p.slots[i].count = r.Int(1 << 47)
		}
	}
	return p, r.Done()
}

// A pageError says that the part of a table from a frame on cannot be read.
type pageError struct {
	first Frame
	err   error
}

func (e *pageError) Error() string { return e.err.Error() }
func (e *pageError) Unwrap() error { return e.err }

// page reads the page that a slot leads to. Below the root it must be what the
// slot says, so that no page can appear twice in one table.
func (t table) page(ctx context.Context, from slot, level int) (*page, error) {
	p := t.pages.get(from.id)
	if p == nil {
		var err error
		p, err = read(ctx, t.get, from.id, kindTable, decodePage)
		if err != nil {
			return nil, &pageError{from.frame, err}
		}
		t.pages.add(from.id, p)
	}
	if level != anyLevel && (p.level != level || p.slots[0].frame != from.frame) {
		return nil, &pageError{from.frame, fmt.Errorf("%w: table page %s is out of place", ErrCorrupt, from.id)}
	}
	return p, nil
}

// pageCache keeps decoded pages. It is safe for concurrent use.
type pageCache struct {
	mu    sync.Mutex
	pages map[objects.ID]*page
}

func (c *pageCache) get(id objects.ID) *page {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pages[id]
}

func (c *pageCache) add(id objects.ID, p *page) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pages == nil {
		c.pages = map[objects.ID]*page{}
	}
	for other := range c.pages { // in random order
		if len(c.pages) < cachedPages {
			break
		}
		delete(c.pages, other)
	}
	c.pages[id] = p
}
