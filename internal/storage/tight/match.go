package tight

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// longMatch is the length at which a match is taken without looking for a better path.
	longMatch = 256
	// maxVisits bounds the earlier positions that one search compares.
	maxVisits = 32
	// longTail is how many positions at the end of a long match are remembered.
	longTail = 16

	hashBits = 17
)

// A match is a copy of length bytes from offset bytes back.
type match struct{ length, offset int32 }

// A finder finds earlier copies of the bytes at a position. Positions that start
// with the same three bytes are in one binary tree, sorted by the bytes that follow
// and with the newest at the root. So the way down to where a new position belongs
// passes ever longer matches, and the nearest of each length.
//
// Positions are stored plus 1, and 0 is none.
type finder struct {
	src      []byte
	roots    []int32 // by hash
	children []int32 // for each position, the lesser and the greater
	next     int32   // the first position that was neither added nor passed over
	matches  []match
}

func (f *finder) start(src []byte) {
	roots := 1 << min(hashBits, bits.Len(uint(len(src))))
	f.src, f.next = src, 0
	f.roots = slices.Grow(f.roots[:0], roots)[:roots]
	clear(f.roots)
	f.children = slices.Grow(f.children[:0], 2*len(src))[:2*len(src)]
}

// find returns matches for pos, each longer than the one before and none longer
// than longMatch. They are valid until the next call, whose pos must be greater.
func (f *finder) find(pos int32) []match {
	for at := max(f.next, pos-longTail); at <= pos; at++ {
		f.add(at)
	}
	f.next = pos + 1
	return f.matches
}

// add makes pos the root of its tree, and notes the matches that it passes.
func (f *finder) add(pos int32) {
	f.matches = f.matches[:0]
	if int(pos)+4 > len(f.src) {
		return
	}
	wanted := f.src[pos:min(int(pos+longMatch), len(f.src))]
	hash := binary.LittleEndian.Uint32(wanted) << 8 * 0x9e3779b1 >> (32 - hashBits)
	root := &f.roots[int(hash)&(len(f.roots)-1)]
	node := *root
	*root = pos + 1

	// The old tree is divided between these two. All that is still to be visited
	// lies between the last node put on either side, and so starts as both do.
	lesser, greater := &f.children[2*pos], &f.children[2*pos+1]
	var lesserShares, greaterShares int
	longest := minMatch - 1
	for visits := maxVisits; node != 0 && visits > 0; visits-- {
		from := node - 1
		earlier, children := f.src[from:], f.children[2*from:][:2]
		n := sameUpTo(wanted, earlier, min(lesserShares, greaterShares))
		if n > longest {
			longest = n
			f.matches = append(f.matches, match{int32(n), pos - from})
		}
		switch {
		case n == len(wanted): // pos takes the place of its equal
			*lesser, *greater = children[0], children[1]
			return
		case earlier[n] < wanted[n]:
			*lesser = node
			lesser, lesserShares, node = &children[1], n, children[1]
		default:
			*greater = node
			greater, greaterShares, node = &children[0], n, children[0]
		}
	}
	*lesser, *greater = 0, 0
}

// sameUpTo returns where a first differs from b, which is no shorter and has the same first n bytes.
func sameUpTo(a, b []byte, n int) int {
	for ; n+8 <= len(a); n += 8 {
		differs := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:])
		if differs != 0 {
			return n + bits.TrailingZeros64(differs)/8
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}
