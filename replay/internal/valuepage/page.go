package valuepage

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

const (
	// Frames is the length of a stretch: 0 to 4,095, 4,096 to 8,191 and so on. No page is in two.
	Frames = 4096
	// maxInline is the size of the largest column that is kept in its page.
	maxInline = 1 << 10
)

// SameStretch reports whether two frames may be in one page.
func SameStretch[F ~int64](a, b F) bool { return a/Frames == b/Frames }

// A Page holds the values of the frames First to Last, a column for each name. Large
// columns are in a second blob, its bulk, so that a search which the bounds rule out
// reads little. A Page is never changed.
type Page[F ~int64] struct {
	First, Last F
	// Before sums up all of the branch's values before First, so that a fork's totals take one page to find.
	Before  schema.Totals
	Bulk    objects.ID // zero if there is none
	Columns []Column   // sorted by name
}

// A Column is the values of one name in a page.
type Column struct {
	Name     string
	Min, Max float64
	Gaps     bool // whether any frame lacks a value

	inline       []byte
	offset, size int // within the bulk, if it is not inline
}

// InBulk reports whether reading the column takes the page's bulk.
func (c *Column) InBulk() bool { return c.size > 0 }

// Column returns the column of a name, or nil.
func (p *Page[F]) Column(name string) *Column {
	i, ok := slices.BinarySearchFunc(p.Columns, name, func(c Column, name string) int { return strings.Compare(c.Name, name) })
	if !ok {
		return nil
	}
	return &p.Columns[i]
}

// Read returns a column's value at each of the page's frames. Bulk may be nil unless the column is in it.
func (p *Page[F]) Read(c *Column, bulk []byte) ([]float64, error) {
	encoded := c.inline
	if c.InBulk() && c.offset+c.size <= len(bulk) {
		encoded = bulk[c.offset:][:c.size]
	}
	values := make([]float64, p.Last-p.First+1)
	if err := readColumn(encoded, values); err != nil {
		return nil, fmt.Errorf("%w: the values of %q from frame %d: %w", pack.ErrCorrupt, c.Name, p.First, err)
	}
	return values, nil
}

// columnOf returns the bounds of some values, or false if all are NaN.
func columnOf(name string, values []float64) (Column, bool) {
	totals := schema.Totals(nil).With(name, values)
	if totals == nil {
		return Column{}, false
	}
	return Column{Name: name, Min: totals[0].Min, Max: totals[0].Max, Gaps: slices.ContainsFunc(values, math.IsNaN)}, true
}

// Encode returns the blob that stores the page.
func (p *Page[F]) Encode() pack.Object {
	b := p.Before.AppendTo(wire.AppendInt(wire.AppendInt(nil, p.First), p.Last-p.First))
	var bulk []byte
	if !p.Bulk.IsZero() {
		bulk = p.Bulk[:]
	}
	b = wire.AppendBytes(b, bulk)
	for _, c := range p.Columns {
		b = schema.AppendNumber(schema.AppendNumber(wire.AppendBytes(b, c.Name), c.Min), c.Max)
		sizeAndGaps := c.size << 1
		if c.Gaps {
			sizeAndGaps |= 1
		}
		b = wire.AppendInt(b, sizeAndGaps)
		if c.InBulk() {
			b = wire.AppendInt(b, c.offset)
		} else {
			b = wire.AppendBytes(b, c.inline)
		}
	}
	return pack.Object{Kind: schema.KindBlob, Body: b}
}

// Decode reads what [Page.Encode] wrote. It leaves the columns encoded.
func Decode[F ~int64](o pack.Object) (*Page[F], error) {
	r := wire.NewReader(o.Body)
	p := &Page[F]{First: F(r.Int(schema.LastFrame))}
	p.Last = p.First + F(r.Int(int64(Frames-1-p.First%Frames)))
	p.Before = schema.ReadTotals(r)
	copy(p.Bulk[:], r.Bytes())
	for r.More() {
		c := Column{Name: r.Text(), Min: schema.ReadNumber(r), Max: schema.ReadNumber(r)}
		sizeAndGaps := r.Number(pack.MaxBody)
		c.size, c.Gaps = sizeAndGaps>>1, sizeAndGaps&1 != 0
		if c.InBulk() {
			c.offset = r.Number(pack.MaxBody)
		} else {
			c.inline = r.Bytes()
		}
		if n := len(p.Columns); n > 0 && p.Columns[n-1].Name >= c.Name || n == MaxNames {
			r.Fail(errors.New("its names are out of order, or too many"))
		}
		p.Columns = append(p.Columns, c)
	}
	return p, r.Done()
}
