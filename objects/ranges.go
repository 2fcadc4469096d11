package objects

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"sync"
)

// A byteRange is a stretch of a pack's file.
type byteRange struct {
	pack         string
	offset, size int64
}

func (r byteRange) end() int64 { return r.offset + r.size }

// joinRanges sorts ranges, and joins those of one pack that are at most gap bytes apart.
func joinRanges(ranges []byteRange, gap int64) (joined []byteRange) {
	slices.SortFunc(ranges, func(a, b byteRange) int {
		return cmp.Or(cmp.Compare(a.pack, b.pack), cmp.Compare(a.offset, b.offset))
	})
	for _, r := range ranges {
		last := len(joined) - 1
		if last < 0 || joined[last].pack != r.pack || r.offset-joined[last].end() > gap {
			joined = append(joined, r)
			continue
		}
		joined[last].size = max(joined[last].size, r.end()-joined[last].offset)
	}
	return joined
}

// A rangeCache keeps stretches of packs as they came over the network. It drops first those that
// were added or renewed longest ago: one that has been read is the least likely to be read next.
// It is safe for concurrent use.
type rangeCache struct {
	limit int64

	mu    sync.Mutex
	packs map[string][]*cachedRange // sorted, and without overlaps
	bytes int64
	clock int64 // counts additions
}

type cachedRange struct {
	offset  int64
	data    []byte
	renewed int64 // by the clock
}

func (r *cachedRange) end() int64 { return r.offset + int64(len(r.data)) }

// memory is about how many bytes the range takes in the cache.
func (r *cachedRange) memory() int64 { return int64(len(r.data)) + 64 }

func newRangeCache(limit int64) *rangeCache {
	return &rangeCache{limit: limit, packs: map[string][]*cachedRange{}}
}

// firstAfter returns the index of the first range that ends after offset.
func firstAfter(ranges []*cachedRange, offset int64) int {
	return sort.Search(len(ranges), func(i int) bool { return ranges[i].end() > offset })
}

// visit reports whether the cache has all of a range, and calls use with each part of that.
func (c *rangeCache) visit(r byteRange, use func(part *cachedRange, from int64)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ranges, at := c.packs[r.pack], r.offset
	for i := firstAfter(ranges, at); at < r.end(); i++ {
		if i == len(ranges) || ranges[i].offset > at {
			return false
		}
		use(ranges[i], at)
		at = ranges[i].end()
	}
	return true
}

func (c *rangeCache) has(r byteRange) bool { return c.visit(r, func(*cachedRange, int64) {}) }

// renew is has for a range that is going to be read.
func (c *rangeCache) renew(r byteRange) bool {
	return c.visit(r, func(part *cachedRange, _ int64) { part.renewed = c.clock })
}

// read fills p from an offset of a pack, and reports whether the cache has all of that.
func (c *rangeCache) read(pack string, offset int64, p []byte) bool {
	return c.visit(byteRange{pack, offset, int64(len(p))}, func(part *cachedRange, from int64) {
		copy(p[from-offset:], part.data[from-part.offset:])
	})
}

// add keeps a copy of those of the bytes that the cache lacks, and returns their number.
func (c *rangeCache) add(pack string, offset int64, data []byte) (added int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	ranges, end := c.packs[pack], offset+int64(len(data))
	for i, at := firstAfter(ranges, offset), offset; at < end; i++ {
		if i == len(ranges) || ranges[i].offset > at {
			stop := end
			if i < len(ranges) {
				stop = min(end, ranges[i].offset)
			}
			fresh := &cachedRange{offset: at, data: slices.Clone(data[at-offset : stop-offset])}
			ranges = slices.Insert(ranges, i, fresh)
			added += stop - at
			c.bytes += fresh.memory()
		}
		ranges[i].renewed, at = c.clock, ranges[i].end()
	}
	c.packs[pack] = ranges
	if c.bytes > c.limit {
		c.trim()
	}
	return added
}

// trim evicts an eighth of the cache, so that its sorting is seldom needed.
func (c *rangeCache) trim() {
	all := slices.Concat(slices.Collect(maps.Values(c.packs))...)
	slices.SortFunc(all, func(a, b *cachedRange) int { return cmp.Compare(a.renewed, b.renewed) })
	for _, r := range all {
		if c.bytes <= c.limit-c.limit/8 {
			break
		}
		c.bytes -= r.memory()
		r.data = nil
	}
	for pack, ranges := range c.packs {
		c.packs[pack] = slices.DeleteFunc(ranges, func(r *cachedRange) bool { return r.data == nil })
	}
}

// contents returns all that the cache has, joined.
func (c *rangeCache) contents() []byteRange {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []byteRange
	for pack, ranges := range c.packs {
		for _, r := range ranges {
			all = append(all, byteRange{pack, r.offset, int64(len(r.data))})
		}
	}
	return joinRanges(all, 0)
}
