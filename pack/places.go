package pack

import (
	"slices"
	"sort"

	"github.com/reel/reel/internal/storage/wire"
)

// A run is a series of consecutive objects that are alike to the index. It
// tells what is known of an object without opening its block.
type run struct {
	end    int // the ordinal after its last, counted from the start of the page
	block  extent
	stored int // its share of the block's bytes
	traits
}

type traits struct {
	kind            Kind
	spare, hasLinks bool
}

// structural reports whether an object is a link in a log or a tree. Those are
// read often and cannot be rebuilt, so none is a delta or a base.
func (t traits) structural() bool { return t.hasLinks && !t.spare }

// A placePage holds the runs of placesPerPage objects.
type placePage []run

func (p placePage) footprint() int { return cap(p) * 40 }

// at returns the run that holds the page's i'th object, and that object's share of it.
func (p placePage) at(i int) (r run, stored int) {
	n := sort.Search(len(p), func(n int) bool { return p[n].end > i })
	start := 0
	if n > 0 {
		start = p[n-1].end
	}
	return p[n], share(p[n].stored, i-start, i-start+1, p[n].end-start)
}

// share divides total among whole units, and returns what those from one up to
// another get. Shares that cover the whole sum exactly to total.
func share(total, from, to, whole int) int {
	return int(int64(total)*int64(to)/int64(whole) - int64(total)*int64(from)/int64(whole))
}

// add extends p by one object.
func (p placePage) add(block extent, t traits, stored int) placePage {
	end := 1
	if len(p) > 0 {
		last := &p[len(p)-1]
		if last.block == block && last.traits == t {
			last.end++
			last.stored += stored
			return p
		}
		end += last.end
	}
	return append(p, run{end, block, stored, t})
}

func (p placePage) appendTo(b []byte) []byte {
	var blocks []extent // in order of first use
	start := 0
	for _, r := range p {
		n := slices.Index(blocks, r.block)
		back := 0
		if n >= 0 {
			back = len(blocks) - n
		}
		b = appendNumbers(b, r.end-start-1, back<<2|bit(r.hasLinks)<<1|bit(r.spare), int(r.kind), r.stored)
		if n < 0 {
			blocks = append(blocks, r.block)
			b = appendNumbers(b, r.block.offset, r.block.size)
		}
		start = r.end
	}
	return b
}

// parsePlaces decodes a page of count objects whose blocks lie before blocksEnd.
func parsePlaces(b []byte, count, blocksEnd int) (placePage, error) {
	const leastRunBytes = 4
	p := make(placePage, 0, min(count, len(b)/leastRunBytes))
	var blocks []extent
	f := wire.NewReader(b)
	for end := 0; end < count && f.Err() == nil; {
		end += 1 + f.Number(count-end-1)
		v := f.Number(len(blocks)<<2 | 3)
		r := run{end: end, traits: traits{Kind(f.Number(0xff)), v&1 != 0, v&2 != 0}, stored: f.Number(blocksEnd)}
		if back := v >> 2; back > 0 {
			r.block = blocks[len(blocks)-back]
		} else {
			r.block.offset = f.Number(blocksEnd)
			r.block.size = f.Number(blocksEnd - r.block.offset)
			blocks = append(blocks, r.block)
		}
		p = append(p, r)
	}
	return p, malformed(f, "page of places")
}
