package pack

import "github.com/reel/reel/internal/storage/wire"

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

// include adds an offset beyond those that t has.
func (t *table) include(offset int) {
	if len(t.spans) == 0 || t.extent() != offset {
		t.spans = append(t.spans, span{offset, offset})
	}
	t.spans[len(t.spans)-1].end++
	t.width++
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
	values := f.Rest()
	t.rows = values
	if t.byColumn {
		t.rows = make([]byte, len(values))
		for column := range t.width {
			var value byte
			for i, difference := range values[column*members:][:members] {
				value += difference
				t.rows[i*t.width+column] = value
			}
		}
	}
	return t, nil
}
