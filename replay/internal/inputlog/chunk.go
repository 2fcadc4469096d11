package inputlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

// A chunk is full at a multiple of ChunkFrames, or once its entries hold
// chunkBytes. Nothing else decides, so equal histories make equal full chunks.
const (
	ChunkFrames = 1024
	chunkBytes  = 256 << 10
)

// StretchStart returns the first frame of the stretch that a frame, from 1, is in.
// The stretches are 1 to 1,024, 1,025 to 2,048 and so on. No chunk is in two.
func StretchStart[F ~int64](frame F) F { return frame - (frame-1)%ChunkFrames }

// A Chunk is up to 1,024 consecutive rows, stored by column with repeats folded.
// A log of 2,500 small entries has the chunks 1 to 1,024, 1,025 to 2,048 and 2,049
// to 2,500. Each links to the one before, so the last one's ID covers the whole log.
// A chunk may begin before the one that it links to ends, and takes over from there.
type Chunk[F ~int64] struct {
	Before  objects.ID // zero for the first chunk
	First   F
	count   int
	repeats [columns][]repeat
	checks  []byte // two bytes an entry, or none
	size    int    // of its rows
}

// A repeat is one value of a column, held up to an entry. The inputs A A A B are
// the repeats {3, A} and {4, B}.
type repeat struct {
	end   int
	value []byte
}

// Last returns the frame of the chunk's last row.
func (c *Chunk[F]) Last() F { return c.First + F(c.count) - 1 }

// Full reports whether the next row belongs in a new chunk.
func (c *Chunk[F]) Full() bool {
	return c.count > 0 && (c.Last()%ChunkFrames == 0 || c.size >= chunkBytes)
}

// Add appends a row, and shares its bytes.
func (c *Chunk[F]) Add(r Row) {
	c.count++
	c.size += r.size()
	for i, cell := range r.cells {
		n := len(c.repeats[i])
		if n > 0 && bytes.Equal(c.repeats[i][n-1].value, cell) {
			c.repeats[i][n-1].end = c.count
		} else {
			c.repeats[i] = append(c.repeats[i], repeat{c.count, cell})
		}
	}
	c.checks = binary.LittleEndian.AppendUint16(c.checks, r.Check)
}

// Row returns the row that leads to a frame, from First to Last.
func (c *Chunk[F]) Row(frame F) (r Row) {
	n := int(frame - c.First)
	for i, repeats := range c.repeats {
		at, _ := slices.BinarySearchFunc(repeats, n+1, func(r repeat, end int) int { return r.end - end })
		r.cells[i] = repeats[at].value
	}
	if len(c.checks) > 0 {
		r.Check = binary.LittleEndian.Uint16(c.checks[2*n:])
	}
	return r
}

// Encode returns the object that stores the chunk.
func (c *Chunk[F]) Encode() pack.Object {
	b := wire.AppendInt(wire.AppendInt(nil, c.First), c.count)
	for _, repeats := range c.repeats {
		b = wire.AppendInt(b, len(repeats))
		start := 0
		for _, r := range repeats {
			b, start = wire.AppendInt(b, r.end-start), r.end
		}
		for _, r := range repeats {
			b = wire.AppendBytes(b, r.value)
		}
	}
	if slices.ContainsFunc(c.checks, func(b byte) bool { return b != 0 }) {
		b = append(b, c.checks...)
	}
	o := pack.Object{Kind: schema.KindChunk, Body: b}
	if !c.Before.IsZero() {
		o.Links = []objects.ID{c.Before}
	}
	return o
}

// DecodeChunk reads what [Chunk.Encode] wrote.
func DecodeChunk[F ~int64](o pack.Object) (*Chunk[F], error) {
	r := wire.NewReader(o.Body)
	c := &Chunk[F]{First: F(r.Int(schema.LastFrame)), count: int(r.Int(ChunkFrames))}
	if len(o.Links) > 0 {
		c.Before = o.Links[0]
	}
	if c.First == 0 || c.count == 0 || len(o.Links) != int(min(c.First-1, 1)) {
		r.Fail(errors.New("it is empty or out of its chain"))
	}
	for i := range c.repeats {
		repeats, end := make([]repeat, r.Int(int64(c.count))), 0
		for j := range repeats {
			end += int(r.Int(int64(c.count - end)))
			repeats[j].end = end
		}
		start := 0
		for j := range repeats {
			repeats[j].value = r.Bytes()
			if i != columnFlags {
				// The limit keeps the sum from overflowing, and is enough for Full.
				c.size = min(c.size+min(len(repeats[j].value), chunkBytes)*(repeats[j].end-start), chunkBytes)
			}
			start = repeats[j].end
		}
		c.repeats[i] = repeats
		if end != c.count {
			r.Fail(errors.New("a column is short"))
		}
	}
	if r.More() {
		c.checks = r.Take(2 * c.count)
	}
	return c, r.Done()
}
