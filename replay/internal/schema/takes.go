package schema

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/internal/storage/wire"
)

// An Author tells apart those who have written to the copies of one branch. Each
// writes to one copy, and does one thing after another.
type Author uint32

const (
	// Unknown wrote in format 1, or to the branch's parent.
	Unknown Author = iota
	// Maker made the branch.
	Maker
)

// NewAuthor returns a random Author, for one who takes up a branch that exists.
func NewAuthor() Author {
	var random [4]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return max(Author(binary.LittleEndian.Uint32(random[:])), Maker+1)
}

// A Take is the frames that one author added to a branch, from the End of the take before
// up to its own. Two copies of a branch can part only where a take begins. So if the last frame of one
// is in a take that the other has too, and as far, the other has all of its frames.
// That can still be told when the other's log is gone.
type Take[F ~int64] struct {
	Author Author
	End    F
}

// Authors say who recorded a branch. The zero value is for one that only its maker has.
type Authors[F ~int64] struct {
	earlier []Take[F] // the latest, up to maxTakes
	last    Author    // zero for Maker
}

// maxTakes bounds the earlier takes that a branch remembers.
const maxTakes = 32

// Begin starts an author's take after a frame, unless that is the last take already.
func (a *Authors[F]) Begin(author Author, after F) {
	if author != a.last {
		takes := a.upTo(after)
		a.earlier, a.last = takes[max(0, len(takes)-maxTakes):], author
	}
}

// upTo returns the takes of a branch that ends at a frame.
func (a *Authors[F]) upTo(end F) []Take[F] {
	takes := append(slices.Clone(a.earlier), Take[F]{max(a.last, Maker), end})
	n := slices.IndexFunc(takes, func(t Take[F]) bool { return t.End >= end })
	takes[n].End = end
	return takes[:n+1]
}

// Takes returns the branch's latest takes, in order. There is always one.
func (b *Branch[F]) Takes() []Take[F] { return b.Authors.upTo(b.End) }

// TakeOfLog returns a take that only a branch with the very same log has. It stands for
// the unknown takes of format 1.
func (b *Branch[F]) TakeOfLog() Take[F] {
	last := cmp.Or(b.Links[LinkLastChunk], b.Links[LinkKeyframes]) // imported states have no log
	return Take[F]{max(Author(xxh3.HashSeed(last[:], uint64(b.End))), Maker+1), b.End}
}

func appendTakes[F ~int64](dst []byte, takes []Take[F]) []byte {
	for _, t := range takes {
		dst = wire.AppendInt(wire.AppendInt(dst, t.Author), t.End)
	}
	return dst
}

func readTakes[F ~int64](r *wire.Reader) (takes []Take[F]) {
	for r.More() {
		takes = append(takes, Take[F]{readAuthor(r), F(r.Int(LastFrame))})
	}
	return takes
}
