package frametable

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/reel/reel/objects"
)

// A Cache keeps the decoded pages that were used last, up to a number of bytes.
// It is safe for concurrent use. A nil Cache keeps nothing.
type Cache[F ~int64] struct {
	mu           sync.Mutex
	pages        *simplelru.LRU[objects.ID, *Page[F]]
	bytes, limit int
}

// NewCache returns a Cache whose pages take at most limit bytes of memory.
func NewCache[F ~int64](limit int) *Cache[F] {
	c := &Cache[F]{limit: limit}
	evicted := func(_ objects.ID, p *Page[F]) { c.bytes -= p.memory() }
	c.pages, _ = simplelru.NewLRU(math.MaxInt, evicted) // fails only for a count below 1
	return c
}

// memory returns about how many bytes the page takes in a Cache.
func (p *Page[F]) memory() int {
	const perPage, perSlot = 256, 16 + len(objects.ID{})
	return perPage + cap(p.Slots)*perSlot
}

func (c *Cache[F]) get(id objects.ID) *Page[F] {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p, _ := c.pages.Get(id)
	return p
}

func (c *Cache[F]) add(id objects.ID, p *Page[F]) {
	if c == nil || p.memory() > c.limit {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pages.Contains(id) {
		return
	}
	c.pages.Add(id, p)
	c.bytes += p.memory()
	for c.bytes > c.limit {
		c.pages.RemoveOldest()
	}
}
