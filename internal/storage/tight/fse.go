package tight

import (
	"math"
	"math/bits"
)

// A distribution shares 1<<log states among a field's symbols, for finite state
// entropy coding. A symbol with half of the states takes one bit. A count of -1,
// which only the predefined ones have, is one state that is placed apart.
type distribution struct {
	log    int
	counts []int32
}

// predefined are the distributions that every decoder knows.
var predefined = [fields]distribution{
	literalsField: {6, []int32{4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1}},
	offsetField:   {5, []int32{1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1}},
	lengthField: {6, []int32{
		1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
		1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1,
	}},
}

// The format's limits on a distribution's log.
const minLog = 5

var maxLog = [fields]int{literalsField: 9, offsetField: 8, lengthField: 9}

// A table is a distribution, and how a block tells the decoder of it.
type table struct {
	distribution
	mode        byte
	description []byte
}

const (
	modePredefined = iota
	modeOneSymbol
	modeDescribed
	modeRepeated
)

// chooseTable returns the table in which symbols with these counts take least, itself included.
func chooseTable(field int, counts []int32, last distribution) table {
	used, end := 0, 0
	for symbol, n := range counts {
		if n > 0 {
			used, end = used+1, symbol+1
		}
	}
	counts = counts[:end]
	tables := []table{{predefined[field], modePredefined, nil}, {last, modeRepeated, nil}}
	if used == 1 {
		tables = append(tables, table{normalize(counts, 0), modeOneSymbol, []byte{byte(len(counts) - 1)}})
	}
	for log := max(minLog, bits.Len(uint(used))); used > 1 && log <= maxLog[field]; log++ {
		d := normalize(counts, log)
		tables = append(tables, table{d, modeDescribed, d.describe()})
	}
	var best table
	cheapest := math.MaxInt
	for _, t := range tables {
		total, ok := t.price(counts)
		total += len(t.description) * 8 * bitPrice
		if ok && total < cheapest {
			best, cheapest = t, total
		}
	}
	return best
}

// price returns what symbols with these counts take in d, if it has them all.
func (d distribution) price(counts []int32) (total int, ok bool) {
	for symbol, n := range counts {
		if n == 0 {
			continue
		}
		if symbol >= len(d.counts) || d.counts[symbol] == 0 {
			return 0, false
		}
		total += int(n) * (d.log*bitPrice - int(log2(max(d.counts[symbol], 1))))
	}
	return total, true
}

// normalize shares 1<<log states in proportion to counts, with at least one for each symbol in use.
func normalize(counts []int32, log int) distribution {
	var total, used int32
	for _, n := range counts {
		total, used = total+n, used+min(n, 1)
	}
	d := distribution{log, make([]int32, len(counts))}
	left := int32(1) << log
	for symbol, n := range counts {
		if n > 0 {
			d.counts[symbol] = max(1, n*(1<<log-used)/total)
			left -= d.counts[symbol]
		}
	}
	// One more state saves a symbol about its count / (its states + 1/2).
	for ; left > 0; left-- {
		best := 0
		for symbol, n := range counts {
			if n*(2*d.counts[best]+1) > counts[best]*(2*d.counts[symbol]+1) {
				best = symbol
			}
		}
		d.counts[best]++
	}
	return d
}

// describe encodes d as in section 4.1.1 of the RFC. Its last count is not 0.
func (d distribution) describe() []byte {
	var out bitWriter
	out.write(uint32(d.log-minLog), 4)
	left := uint32(1) << d.log
	for symbol := 0; symbol < len(d.counts); symbol++ {
		// The value is at most left+1. The smallest values take a bit less than the others.
		count := uint32(d.counts[symbol])
		value, width := count+1, bits.Len32(left+1)
		short := uint32(1)<<width - 1 - (left + 1)
		switch {
		case value < short:
			out.write(value, width-1)
		case value < 1<<(width-1):
			out.write(value, width)
		default:
			out.write(value+short, width)
		}
		left -= count
		if count == 0 {
			zeros := 0
			for ; d.counts[symbol+1] == 0; symbol++ {
				zeros++
			}
			for ; zeros >= 3; zeros -= 3 {
				out.write(3, 2)
			}
			out.write(uint32(zeros), 2)
		}
	}
	return out.finish()
}

// A coder encodes one field's symbols, from the last to the first.
type coder struct {
	log    int
	states [maxSymbols][]uint32 // each symbol's, ascending, plus 1<<log
	state  uint32               // 0 before the first symbol
}

// newCoder spreads the symbols over the states as a decoder will.
func newCoder(d distribution) coder {
	size := 1 << d.log
	symbols := make([]uint8, size)
	shared := size // the states from here on are placed apart
	for symbol, n := range d.counts {
		if n < 0 {
			shared--
			symbols[shared] = uint8(symbol)
		}
	}
	at := 0
	for symbol, n := range d.counts {
		for range n {
			symbols[at] = uint8(symbol)
			at = (at + size/2 + size/8 + 3) % size
			for at >= shared {
				at = (at + size/2 + size/8 + 3) % size
			}
		}
	}
	c := coder{log: d.log}
	for state, symbol := range symbols {
		c.states[symbol] = append(c.states[symbol], uint32(size+state))
	}
	return c
}

// encode moves to a state of symbol, and writes the bits that lead back from there.
func (c *coder) encode(out *bitWriter, symbol uint8) {
	states := c.states[symbol]
	if c.state == 0 {
		c.state = states[0]
		return
	}
	// Shift out bits until what is left lies from count to twice that.
	count := uint32(len(states))
	width := c.log + 1 - bits.Len32(count)
	if c.state>>width < count {
		width--
	}
	out.write(c.state, width)
	c.state = states[c.state>>width-count]
}

// finish writes the state that the decoder starts in.
func (c *coder) finish(out *bitWriter) { out.write(c.state, c.log) }
