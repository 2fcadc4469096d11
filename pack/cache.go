package pack

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Cache keeps index pages, decoded blocks and a few recent bodies for any
// number of Readers. It is safe for concurrent use, and keeps no Reader alive.
type Cache struct {
	elastic bool // whether limit grows to suit the largest entry

	mu     sync.Mutex
	limit  int64
	used   int64
	parts  map[partKey]*cachedPart
	queue  []*cachedPart // in the order in which they are considered for eviction
	bodies []cachedBody  // least recently used first
}

// maxBodies is how many chains can be read in step, each at the cost of one delta.
const maxBodies = 8

// An owner tells one file's entries from another's.
type owner uint64

var lastOwner atomic.Uint64

func newOwner() owner { return owner(lastOwner.Add(1)) }

// A part is a checksummed stretch of a file, decoded.
type part interface{ footprint() int }

type partKey struct {
	owner owner
	where extent
}

type cachedPart struct {
	key  partKey
	part part
	size int64
	// used says that it has been asked for since it joined the queue, so it goes round again. That is
	// near enough to evicting the least recently used, and a hit touches nothing else.
	used bool
}

type cachedBody struct {
	owner   owner
	ordinal int
	body    []byte
}

// NewCache returns a Cache that holds at most about the given number of bytes.
func NewCache(bytes int64) *Cache {
	return &Cache{limit: bytes, parts: map[partKey]*cachedPart{}}
}

// newPrivateCache returns a cache for one file. It grows if it must to hold a
// few of the file's bodies, or else each would be rebuilt from its chain's start.
func newPrivateCache(bytes int64) *Cache {
	c := NewCache(bytes)
	c.elastic = true
	return c
}

// admits reports whether an entry of this size can be kept.
func (c *Cache) admits(size int64) bool {
	if c.elastic {
		c.limit = max(c.limit, 3*size)
	}
	return size <= c.limit
}

func (c *Cache) get(key partKey) part {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.parts[key]
	if e == nil {
		return nil
	}
	e.used = true
	return e.part
}

func (c *Cache) put(key partKey, p part) {
	const bookkeeping = 256
	size := int64(p.footprint() + bookkeeping)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.admits(size) || c.parts[key] != nil {
		return
	}
	entry := &cachedPart{key: key, part: p, size: size, used: true}
	c.parts[key], c.queue = entry, append(c.queue, entry)
	c.used += size
	c.trim()
}

// trim evicts until the cache is within its limit. The newest body goes last,
// since it stands for a whole chain of blocks.
func (c *Cache) trim() {
	for c.used > c.limit {
		var inBodies int64
		for _, b := range c.bodies {
			inBodies += int64(cap(b.body))
		}
		if len(c.queue) == 0 || len(c.bodies) > 1 && inBodies > c.limit/2 {
			c.removeBody(0)
			continue
		}
		oldest := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]
		if oldest.used {
			oldest.used, c.queue = false, append(c.queue, oldest)
			continue
		}
		delete(c.parts, oldest.key)
		c.used -= oldest.size
	}
}

func (c *Cache) removeBody(i int) []byte {
	body := c.bodies[i].body
	c.bodies = slices.Delete(c.bodies, i, i+1)
	c.used -= int64(cap(body))
	return body
}

// takeBody hands over the body at an ordinal, for the caller to patch in place.
func (c *Cache) takeBody(o owner, ordinal int) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, b := range c.bodies {
		if b.owner == o && b.ordinal == ordinal {
			return c.removeBody(i), true
		}
	}
	return nil, false
}

// takeBuffer returns the memory of the body that would be evicted next, if any would.
func (c *Cache) takeBuffer() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.bodies) < maxBodies {
		return nil
	}
	return c.removeBody(0)[:0]
}

func (c *Cache) putBody(o owner, ordinal int, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.admits(int64(cap(body))) {
		return
	}
	if len(c.bodies) == maxBodies {
		c.removeBody(0)
	}
	c.bodies = append(c.bodies, cachedBody{o, ordinal, body})
	c.used += int64(cap(body))
	c.trim()
}
