package replay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// A chunk ends at a multiple of chunkFrames, or once its entries hold
// chunkBytes. Nothing else decides, so equal histories make equal chains.
const (
	chunkFrames = 1024
	chunkBytes  = 256 << 10
)

// A chunk is a run of entries, stored by column with repeats folded.
type chunk struct {
	before objects.ID // zero for the first chunk
	first  Frame
	count  int
	runs   [columns][]run
	checks []byte // two bytes an entry, or none
	size   int    // of the rows added so far
}

// A run is one value of a column, repeated up to an entry.
type run struct {
	end   int
	value []byte
}

func (c *chunk) last() Frame { return c.first + Frame(c.count) - 1 }

func (c *chunk) full() bool {
	return c.count > 0 && (c.last()%chunkFrames == 0 || c.size >= chunkBytes)
}

func (c *chunk) add(r row) {
	c.count++
	c.size += r.size()
	for i, cell := range r.cells {
		n := len(c.runs[i])
		if n > 0 && bytes.Equal(c.runs[i][n-1].value, cell) {
			c.runs[i][n-1].end = c.count
		} else {
			c.runs[i] = append(c.runs[i], run{c.count, cell})
		}
	}
	c.checks = binary.LittleEndian.AppendUint16(c.checks, uint16(r.check))
}

func (c *chunk) row(frame Frame) (r row) {
	n := int(frame - c.first)
	for i, runs := range c.runs {
		at, _ := slices.BinarySearchFunc(runs, n+1, func(r run, end int) int { return r.end - end })
		r.cells[i] = runs[at].value
	}
	if len(c.checks) > 0 {
		r.check = Check(binary.LittleEndian.Uint16(c.checks[2*n:]))
	}
	return r
}

func (c *chunk) encode() pack.Object {
	b := wire.AppendInt(wire.AppendInt(nil, c.first), c.count)
	for _, runs := range c.runs {
		b = wire.AppendInt(b, len(runs))
		start := 0
		for _, r := range runs {
			b, start = wire.AppendInt(b, r.end-start), r.end
		}
		for _, r := range runs {
			b = wire.AppendBytes(b, r.value)
		}
	}
	if slices.ContainsFunc(c.checks, func(b byte) bool { return b != 0 }) {
		b = append(b, c.checks...)
	}
	o := pack.Object{Kind: kindChunk, Body: b}
	if !c.before.IsZero() {
		o.Links = []objects.ID{c.before}
	}
	return o
}

func decodeChunk(o pack.Object) (*chunk, error) {
	r := wire.NewReader(o.Body)
	c := &chunk{first: Frame(r.Int(lastFrame)), count: int(r.Int(chunkFrames))}
	if len(o.Links) > 0 {
		c.before = o.Links[0]
	}
	if c.first == 0 || c.count == 0 || len(o.Links) != int(min(c.first-1, 1)) {
		r.Fail(errors.New("it is empty or out of its chain"))
	}
	for i := range c.runs {
		runs, end := make([]run, r.Int(int64(c.count))), 0
		for j := range runs {
			end += int(r.Int(int64(c.count - end)))
			runs[j].end = end
		}
		for j := range runs {
			runs[j].value = r.Bytes()
		}
		c.runs[i] = runs
		if end != c.count {
			r.Fail(errors.New("a column is short"))
		}
	}
	if r.More() {
		c.checks = r.Take(2 * c.count)
	}
	return c, r.Done()
}
