package valuepage

import (
	"maps"
	"math"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

// MaxNames is the most columns that a page has, and the most values that a frame has.
const MaxNames = 256

// A Sheet is a page that is being filled or cut, with its columns decoded.
type Sheet[F ~int64] struct {
	First, Last F
	Before      schema.Totals
	columns     map[string]*[]float64 // each may stop short of Last
}

// NewSheet returns an empty Sheet that starts at a frame.
func NewSheet[F ~int64](first F, before schema.Totals) *Sheet[F] {
	return &Sheet[F]{First: first, Last: first - 1, Before: before, columns: map[string]*[]float64{}}
}

// SheetUpTo decodes the page as far as a frame.
func (p *Page[F]) SheetUpTo(last F, bulk []byte) (*Sheet[F], error) {
	s := NewSheet(p.First, p.Before)
	s.Last = min(last, p.Last)
	for i := range p.Columns {
		values, err := p.Read(&p.Columns[i], bulk)
		if err != nil {
			return nil, err
		}
		values = values[:s.Last-s.First+1]
		s.columns[p.Columns[i].Name] = &values
	}
	return s, nil
}

// Add takes in a row that comes after Last. It returns false, and takes nothing, if
// the row belongs in another page.
func (s *Sheet[F]) Add(row Row[F]) bool {
	names := len(s.columns)
	ReadRow(wire.NewReader(row.Data), func(name []byte, _ float64) {
		if s.columns[string(name)] == nil {
			names++
		}
	})
	if len(s.columns) > 0 && (names > MaxNames || !SameStretch(s.First, row.Frame)) {
		return false
	}
	s.Last = row.Frame
	ReadRow(wire.NewReader(row.Data), func(name []byte, v float64) {
		if s.columns[string(name)] == nil {
			s.columns[string(name)] = new([]float64)
		}
		s.filled(string(name))[s.Last-s.First] = v
	})
	return true
}

// filled returns a column with a place for each frame up to Last.
func (s *Sheet[F]) filled(name string) []float64 {
	column := s.columns[name]
	for F(len(*column)) <= s.Last-s.First {
		*column = append(*column, math.NaN())
	}
	return *column
}

// Totals returns the branch's totals at Last.
func (s *Sheet[F]) Totals() schema.Totals {
	totals := s.Before
	for name, values := range s.columns {
		totals = totals.With(name, *values)
	}
	return totals
}

// Page returns the sheet as it is stored, and its bulk if that is new. A sheet that was cut
// from a page, and has gained nothing, may give that page: it then shares its bulk.
func (s *Sheet[F]) Page(cutFrom *Page[F]) (p *Page[F], bulk []byte) {
	p = &Page[F]{First: s.First, Last: s.Last, Before: s.Before}
	for _, name := range slices.Sorted(maps.Keys(s.columns)) {
		values := s.filled(name)
		c, hasValues := columnOf(name, values)
		if !hasValues {
			continue
		}
		encoded := appendColumn(nil, values)
		switch {
		case len(encoded) <= maxInline:
			c.inline = encoded
		case cutFrom != nil:
			whole := cutFrom.Column(name)
			c.inline, c.offset, c.size, p.Bulk = whole.inline, whole.offset, whole.size, cutFrom.Bulk
		default:
			c.offset, c.size, bulk = len(bulk), len(encoded), append(bulk, encoded...)
		}
		p.Columns = append(p.Columns, c)
	}
	if bulk != nil {
		p.Bulk = pack.Object{Kind: schema.KindBlob, Body: bulk}.ID()
	}
	return p, bulk
}
