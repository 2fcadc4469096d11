package delta

import "encoding/binary"

// appendOp appends one instruction: keep bytes of the base, take fresh new
// ones, and from then on copy from next bytes further along the base.
func appendOp(dst []byte, keep, fresh, shift, next int) []byte {
	dst = binary.AppendUvarint(dst, uint64(keep))
	if next == shift {
		return binary.AppendUvarint(dst, uint64(fresh)<<1)
	}
	dst = binary.AppendUvarint(dst, uint64(fresh)<<1|1)
	return binary.AppendVarint(dst, int64(next))
}

// A cursor steps through instructions, and then through the implied last one
// that copies whatever remains. After next, target[start:fresh] is a copy from
// shift bytes further along the base, and target[fresh:end] is new.
type cursor struct {
	ops  []byte
	size int

	start, fresh, end int
	shift, nextShift  int
	bad               bool // next stopped at a malformed instruction
}

func (c *cursor) next() bool {
	c.start, c.shift = c.end, c.nextShift
	if len(c.ops) == 0 {
		c.fresh, c.end = c.size, c.size
		return c.start < c.size
	}
	var keep, run uint64
	if len(c.ops) >= 2 && c.ops[0]|c.ops[1] < 0x80 {
		keep, run, c.ops = uint64(c.ops[0]), uint64(c.ops[1]), c.ops[2:]
	} else {
		keep, run = c.uvarint(), c.uvarint()
	}
	if run&1 != 0 {
		zigzag := c.uvarint()
		c.nextShift = int(zigzag>>1) ^ -int(zigzag&1)
	}
	if left := uint64(c.size - c.start); c.bad || keep > left || run>>1 > left-keep {
		c.bad = true
		return false
	}
	c.fresh = c.start + int(keep)
	c.end = c.fresh + int(run>>1)
	return true
}

func (c *cursor) uvarint() uint64 {
	v, n := binary.Uvarint(c.ops)
	if n <= 0 {
		c.bad = true
		return 0
	}
	c.ops = c.ops[n:]
	return v
}

// within reports whether the current copy is allowed. One that has not moved
// may run past the base's end, where it reads zeros.
func (c *cursor) within(baseSize int) bool {
	return c.shift == 0 || c.shift >= -c.start && c.shift <= baseSize-c.fresh
}
