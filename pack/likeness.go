package pack

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/internal/storage/delta"
)

// A sketch is a byte of hash for each of up to 128 regions of a body. It tells
// one game or scene from another.
type sketch [16]uint64

func sketchOf(body []byte) (s sketch) {
	region := 1 << bits.Len(uint(len(body)/(8*len(s))))
	for i := 0; len(body) > 0; i++ {
		n := min(region, len(body))
		s[i/8] |= xxh3.Hash(body[:n]) & 0xff << (8 * (i % 8))
		body = body[n:]
	}
	return s
}

// distance counts the regions that differ.
func (s *sketch) distance(other *sketch) int {
	const low = 0x7f7f7f7f7f7f7f7f
	n := 0
	for i := range s {
		x := s[i] ^ other[i]
		n += bits.OnesCount64((x&low + low | x) &^ low)
	}
	return n
}

// sameLayout reports whether two bodies agree in many single bytes. Such bodies
// compress well together even if no stretch is long enough for a delta to copy.
func sameLayout(a, b []byte) bool {
	const samples = 509
	if len(a) != len(b) {
		return false
	}
	used, equal := 0, 0
	for i := 0; i < len(a); i += len(a)/samples | 1 {
		if a[i] != 0 && a[i] != 0xff {
			used++
			equal += bit(a[i] == b[i])
		}
	}
	return equal > used/4
}

// features are min-hashes of the words that a state changed, with their
// offsets. All of a game's states share most of their bytes, but two that made
// the same changes are probably the same moment. The last few features each
// combine several, and so match only a near copy.
type features [minHashes + combinedHashes]uint32

const (
	minHashes      = 8
	combinedHashes = 2
)

func featuresOf(d delta.Delta, body []byte) (f features) {
	for start, end := range d.Runs() {
		for at := start &^ 7; at < end && at+8 <= len(body); at += 8 {
			hi, lo := bits.Mul64(binary.LittleEndian.Uint64(body[at:])^0x9e3779b97f4a7c15, uint64(at)*0xd6e8feb86659fd93|1)
			h := (hi ^ lo) * 0xa0761d6478bd642f
			bin := &f[h>>24%minHashes]
			*bin = max(*bin, uint32(h>>32))
		}
	}
	for i, h := range f[:minHashes] {
		combined := &f[minHashes+i%combinedHashes]
		*combined = (*combined ^ h) * 0x9e3779b1
	}
	return f
}

// likeness remembers enough of earlier objects to suggest bases for the next.
type likeness struct {
	recent, anchors []sketched // oldest first
	byFeature       map[uint32]int32
	after           map[int32]int32 // the first state that followed another
}

type sketched struct {
	ordinal int
	sketch  sketch
}

const (
	maxRecent  = 64
	maxAnchors = 512
)

func (l *likeness) added(ordinal int, s *sketch, anchor bool) {
	push := func(list []sketched, limit int) []sketched {
		return append(list[max(0, len(list)-limit+1):], sketched{ordinal, *s})
	}
	l.recent = push(l.recent, maxRecent)
	if anchor {
		l.anchors = push(l.anchors, maxAnchors)
	}
}

// repeated notes that an object was added again, as a start state is before each episode.
func (l *likeness) repeated(ordinal int) {
	for _, s := range l.anchors {
		if s.ordinal == ordinal {
			l.added(ordinal, &s.sketch, false)
			return
		}
	}
}

// changed files a state under its features, and as following the one before.
func (l *likeness) changed(ordinal, before int, f *features) {
	const maxFeatures = 1 << 19
	if l.byFeature == nil || len(l.byFeature) > maxFeatures {
		l.byFeature, l.after = map[uint32]int32{}, map[int32]int32{}
	}
	for _, h := range f {
		if h != 0 {
			l.byFeature[h] = int32(ordinal)
		}
	}
	if _, ok := l.after[int32(before)]; !ok {
		l.after[int32(before)] = int32(ordinal)
	}
}

// canBe reports whether an object may be the base of another.
func (w *Writer) canBe(base int, spare bool) bool { return spare || !w.entries[base].spare }

// withBase appends an object to a list of bases, unless it is there or cannot be one.
func (w *Writer) withBase(list []int, ordinal int, spare bool) []int {
	if ordinal == none || !w.canBe(ordinal, spare) || slices.Contains(list, ordinal) {
		return list
	}
	return append(list, ordinal)
}

// candidates lists bases to try, the likeliest state before this one first. Given
// a hint it does not look for the nearest state, which is seldom needed then.
func (w *Writer) candidates(t traits, like []ID, s *sketch) []int {
	var list []int
	add := func(ordinal int) { list = w.withBase(list, ordinal, t.spare) }
	const maxHinted = 3
	for _, id := range like {
		if ordinal, ok := w.ordinals[id]; ok && len(list) < maxHinted && !w.entries[ordinal].structural() {
			add(ordinal)
		}
	}
	if len(list) > 0 {
		return list
	}
	nearest, distance := w.nearestIn(s, t.spare, w.likeness.anchors, w.likeness.recent)
	// The latest of its kind that is not plainly another game or scene.
	for _, e := range slices.Backward(w.likeness.recent) {
		if w.entries[e.ordinal].kind == t.kind && w.canBe(e.ordinal, t.spare) && s.distance(&e.sketch) <= distance+distance/2+4 {
			add(e.ordinal)
			break
		}
	}
	add(nearest)
	return list
}

// nearestIn returns the last of the most alike that can be a base, or none.
func (w *Writer) nearestIn(s *sketch, spare bool, lists ...[]sketched) (nearest, distance int) {
	nearest, distance = none, math.MaxInt
	for _, earlier := range lists {
		for i := range earlier {
			if d := s.distance(&earlier[i].sketch); d <= distance && w.canBe(earlier[i].ordinal, spare) {
				nearest, distance = earlier[i].ordinal, d
			}
		}
	}
	return nearest, distance
}

// A rival is a possible base other than the state before.
type rival struct {
	ordinal, votes int
	nearCopy       bool // probably
}

// rivals lists the states that changed as this one did, and then the candidates after the first.
func (w *Writer) rivals(list []int, f *features, spare bool) []rival {
	const (
		nearCopyVotes = minHashes * 3 / 4
		maxVoted      = 3
	)
	l := &w.likeness
	var rivals []rival
	vote := func(ordinal, votes int) {
		if !w.canBe(ordinal, spare) || ordinal == list[0] {
			return
		}
		i := slices.IndexFunc(rivals, func(r rival) bool { return r.ordinal == ordinal })
		if i < 0 {
			i, rivals = len(rivals), append(rivals, rival{ordinal: ordinal})
		}
		rivals[i].votes += votes
		rivals[i].nearCopy = rivals[i].votes >= nearCopyVotes
	}
	for i, h := range f {
		if ordinal, ok := l.byFeature[h]; ok && i < minHashes {
			vote(int(ordinal), 1)
		} else if ok {
			vote(int(ordinal), nearCopyVotes)
		}
	}
	// What follows a near copy of the state before is probably a near copy of this one.
	if before := &w.entries[list[0]]; before.block.series.tier == twig {
		if ordinal, ok := l.after[int32(before.base)]; ok {
			vote(int(ordinal), nearCopyVotes)
		}
	}
	slices.SortStableFunc(rivals, func(a, b rival) int { return cmp.Compare(b.votes, a.votes) })
	rivals = rivals[:min(len(rivals), maxVoted)]
	for _, ordinal := range list[1:] {
		vote(ordinal, 0)
	}
	return rivals
}
