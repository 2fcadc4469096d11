package pack

import (
	"encoding/binary"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
)

// A table holds a block's busy bytes: the offsets that change in many of its
// members, with one row of values for each member. Taking them out of the
// deltas saves saying again and again where they are, and lets a read skip
// every row but the last.
type table struct {
	spans []span // ascending
	width int    // of a row: the spans' total length
	rows  []byte
	// byColumn stores each offset's values together, as differences. That suits
	// counters and coordinates, as rows suit tiles and buffers.
	byColumn bool
}

type span struct{ start, end int }

const maxSpans = 1 << 20

// extent is the least size of a body that has all the table's offsets.
func (t *table) extent() int {
	if len(t.spans) == 0 {
		return 0
	}
	return t.spans[len(t.spans)-1].end
}

// tableOf returns a table of the given offsets, which ascend, with no rows yet.
func tableOf(offsets []int, byColumn bool) table {
	t := table{width: len(offsets), byColumn: byColumn}
	for _, offset := range offsets {
		if len(t.spans) == 0 || t.extent() != offset {
			t.spans = append(t.spans, span{offset, offset})
		}
		t.spans[len(t.spans)-1].end++
	}
	return t
}

func (t *table) appendRow(body []byte) {
	for _, s := range t.spans {
		t.rows = append(t.rows, body[s.start:s.end]...)
	}
}

// writeRow writes row i over body, which is at least t.extent() long.
func (t *table) writeRow(body []byte, i int) {
	row := t.rows[i*t.width:]
	for _, s := range t.spans {
		row = row[copy(body[s.start:s.end], row):]
	}
}

func (t *table) encode() []byte {
	if t.width == 0 {
		return nil
	}
	b := appendNumbers(nil, bit(t.byColumn), len(t.spans))
	end := 0
	for _, s := range t.spans {
		b = appendNumbers(b, s.start-end, s.end-s.start)
		end = s.end
	}
	if !t.byColumn {
		return append(b, t.rows...)
	}
	return t.appendColumns(b)
}

// appendColumns appends the values column by column, each less the one above it.
func (t *table) appendColumns(b []byte) []byte {
	b = slices.Grow(b, len(t.rows))
	for column := range t.width {
		var last byte
		for i := column; i < len(t.rows); i += t.width {
			b = append(b, t.rows[i]-last)
			last = t.rows[i]
		}
	}
	return b
}

func parseTable(section []byte, members int) (table, error) {
	if len(section) == 0 {
		return table{}, nil
	}
	f := wire.NewReader(section)
	t := table{byColumn: f.Number(1) == 1}
	t.spans = make([]span, f.Number(min(maxSpans, len(section)/2)))
	end := 0
	for i := range t.spans {
		start := end + f.Number(MaxBody-end)
		end = start + f.Number(MaxBody-start)
		t.spans[i] = span{start, end}
		t.width += end - start
	}
	if f.Err() != nil || t.width == 0 || int64(t.width)*int64(members) != int64(f.Len()) {
		return table{}, corrupt("malformed table")
	}
	t.rows = f.Rest()
	if t.byColumn {
		t.rows = rowsOf(t.rows, members)
	}
	return t, nil
}

// rowsOf undoes appendColumns, for columns of the given height.
func rowsOf(columns []byte, height int) []byte {
	rows, width := make([]byte, len(columns)), len(columns)/height
	column := func(i int) []byte { return columns[i*height:][:height] }
	i := 0
	// Every write is to another row, far from the last, so four at once are much quicker.
	for ; i+4 <= width; i += 4 {
		first, second, third, fourth := column(i), column(i+1), column(i+2), column(i+3)
		var a, b, c, d byte
		for row := range first {
			a, b, c, d = a+first[row], b+second[row], c+third[row], d+fourth[row]
			binary.LittleEndian.PutUint32(rows[row*width+i:], uint32(a)|uint32(b)<<8|uint32(c)<<16|uint32(d)<<24)
		}
	}
	for ; i < width; i++ {
		var value byte
		for row, difference := range column(i) {
			value += difference
			rows[row*width+i] = value
		}
	}
	return rows
}
