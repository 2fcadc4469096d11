package pack

import (
	"fmt"
	"slices"
	"sync"

	"github.com/reel/reel/internal/storage/delta"
)

// A chain longer or heavier than these was not made by a Writer.
const (
	maxChain      = 1 << 13
	maxChainBytes = 4 * MaxBody
)

// chains rebuilds bodies from their deltas, for a Reader or a Writer.
type chains struct {
	cache *Cache
	owner owner
	slot  func(ordinal int) (slot, error)
}

// A patcher applies the deltas of one chain.
type patcher struct {
	delta.Patcher
	redeemer
}

var patchers = sync.Pool{New: func() any { return new(patcher) }}

func (c *chains) patcher() *patcher {
	p := patchers.Get().(*patcher)
	p.reset(c.slot)
	return p
}

func (p *patcher) release() {
	p.reset(nil)
	patchers.Put(p)
}

// peek rebuilds the body of s within the cache, which saves a copy. It is for a Writer,
// whose cache is its own: the body is valid until that is next used.
func (c *chains) peek(s slot) ([]byte, error) {
	p := c.patcher()
	defer p.release()
	ordinal := s.member().ordinal
	body, err := c.rebuild(ordinal, s, p)
	if err == nil {
		c.cache.putBody(c.owner, ordinal, body)
	}
	return body, err
}

// body rebuilds the body of s, in buf if that is large enough.
//
// It leaves the base of s in the cache and not s itself. That costs a run of
// reads one more delta each, and serves siblings and near copies as well as children.
func (c *chains) body(s slot, buf []byte) ([]byte, error) {
	p := c.patcher()
	defer p.release()
	buf = buf[:0]
	if m := s.member(); m.base != none {
		base, err := c.rebuild(m.base, s, p)
		if err != nil {
			return nil, err
		}
		defer c.cache.putBody(c.owner, m.base, base)
		if !m.moves && s.table.extent() <= m.size {
			base = base[:min(len(base), m.size)]
		}
		buf = append(slices.Grow(buf, m.size), base...)
	}
	return s.patch(p, buf, true)
}

// rebuild returns the body at an ordinal, which is s or its base, by patching the
// nearest body in the cache. It takes that one out of the cache.
func (c *chains) rebuild(ordinal int, s slot, p *patcher) ([]byte, error) {
	var (
		steps   []slot // newest first
		body    []byte
		found   bool
		held    int64
		largest int
	)
	for ; ordinal != none; ordinal = s.member().base {
		body, found = c.cache.takeBody(c.owner, ordinal)
		if found {
			break
		}
		var near bool
		s, near = s.find(ordinal)
		if !near {
			var err error
			if s, err = c.slot(ordinal); err != nil {
				return nil, fmt.Errorf("its base, number %d: %w", ordinal, err)
			}
			held += int64(s.footprint())
		}
		steps = append(steps, s)
		if len(steps) > maxChain || held > maxChainBytes {
			return nil, corrupt("a chain of over %d deltas or %d bytes", maxChain, int64(maxChainBytes))
		}
		largest = max(largest, s.member().size)
	}
	if !found {
		body = slices.Grow(c.cache.takeBuffer(), largest)
	}
	for i, s := range slices.Backward(steps) {
		// The next row of the same table would overwrite this one.
		row := i == 0 || steps[i-1].block != s.block || s.member().moves
		var err error
		if body, err = s.patch(p, body, row); err != nil {
			return nil, err
		}
	}
	return body, nil
}

// patch turns body from the base of s into s, but for its row unless asked.
func (s slot) patch(p *patcher, body []byte, row bool) ([]byte, error) {
	if s.table.extent() > len(body) {
		return nil, corrupt("a table reaches past a base of %d bytes", len(body))
	}
	if row {
		s.table.writeRow(body, s.i)
	}
	d, err := p.delta(s)
	if err != nil {
		return nil, err
	}
	if body, err = p.Patch(body, d); err != nil {
		return nil, corrupt("%v", err)
	}
	return body, nil
}

// object rebuilds the object in s, looking up the IDs of its links with id.
func (c *chains) object(s slot, kind Kind, buf []byte, id func(ordinal int) (ID, error)) (Object, error) {
	links, err := parseLinks(s.encodedLinks(), s.member().ordinal)
	if err != nil {
		return Object{}, err
	}
	o := Object{Kind: kind, Links: slices.Grow([]ID(nil), len(links))}
	for _, link := range links {
		if link.Ordinal != none {
			if link.ID, err = id(link.Ordinal); err != nil {
				return Object{}, err
			}
		}
		o.Links = append(o.Links, link.ID)
	}
	if o.Body, err = c.body(s, buf); err != nil {
		return Object{}, err
	}
	return o, nil
}
