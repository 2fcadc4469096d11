package tight

import "math/bits"

// minMatch is the shortest match that the format has.
const minMatch = 3

// A sequence is so many literal bytes, and then a copy of length bytes from offset bytes back.
type sequence struct{ literals, length, offset int32 }

// repeats are the last three offsets, newest first. Using one again costs very few bits.
type repeats [3]int32

var firstRepeats = repeats{1, 4, 8}

// offered returns the offsets that the values 1, 2 and 3 stand for after so many
// literals. With none, the newest would only have made the last match longer.
func (r repeats) offered(literals int32) repeats {
	if literals == 0 {
		return repeats{r[1], r[2], r[0] - 1}
	}
	return r
}

// use returns the value that a frame gives for a sequence's offset, and the repeats after it.
func (r repeats) use(literals, offset int32) (value int32, after repeats) {
	value = offset + int32(len(r))
	for i, repeat := range r.offered(literals) {
		if repeat == offset {
			value = int32(i) + 1
			break
		}
	}
	switch {
	case value == 1 && literals > 0:
		return value, r
	case value == 1 || value == 2 && literals > 0:
		return value, repeats{offset, r[0], r[2]}
	}
	return value, repeats{offset, r[0], r[1]}
}

// A sequence is stored as three fields, in this order.
const (
	literalsField = iota
	offsetField
	lengthField
	fields
)

// A code is a field's value as it is stored: an entropy-coded symbol that gives its
// range, and plain bits for its place in that range. For example, 19 literals are
// symbol 17, which stands for 18 or 19, and the one bit 1.
type code struct {
	symbol, width uint8
	extra         uint32
}

// maxSymbols is enough for any field.
const maxSymbols = 53

// A scale gives the codes of a field whose symbols stand for consecutive ranges from 0.
type scale struct {
	small [128]code
	// Each later symbol covers a power of two: the values of n bits are symbol n + large.
	large uint8
}

func newScale(plain int, widths ...uint8) (s scale) {
	value := 0
	for symbol, width := range append(make([]uint8, plain), widths...) {
		for extra := range uint32(1) << width {
			s.small[value] = code{uint8(symbol), width, extra}
			value++
		}
	}
	s.large = uint8(plain + len(widths) - bits.Len(uint(len(s.small))))
	return s
}

func (s *scale) code(value int32) code {
	if int(value) < len(s.small) {
		return s.small[value]
	}
	c := offsetCode(value)
	c.symbol += 1 + s.large
	return c
}

var (
	literalsScale = newScale(16, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6)
	lengthScale   = newScale(32, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5)
)

func literalsCode(literals int32) code { return literalsScale.code(literals) }

func lengthCode(length int32) code { return lengthScale.code(length - minMatch) }

func offsetCode(value int32) code {
	width := uint8(bits.Len32(uint32(value)) - 1)
	return code{width, width, uint32(value) - 1<<width}
}

// encode returns the codes of s, and moves the repeats past it.
func (r *repeats) encode(s sequence) [fields]code {
	var value int32
	value, *r = r.use(s.literals, s.offset)
	return [fields]code{literalsCode(s.literals), offsetCode(value), lengthCode(s.length)}
}
