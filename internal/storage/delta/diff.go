package delta

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"sync"
)

const (
	// minKeep is the shortest stretch of equal bytes that is worth ending a run
	// for. Moving data has no layout that repeats from delta to delta, so there
	// a compressor makes less of the equal bytes and shorter stretches pay.
	minKeep       = 8
	minKeepMoving = 4
	// minGain is how many changed bytes a move must save to be worth its instruction.
	minGain = 12

	keySize   = 16 // bytes hashed to find a move
	stride    = 4  // between the offsets of the base that are hashed, at least
	tableBits = 16
)

// A differ finds the instructions for one target.
type differ struct {
	base, target []byte
	shift        int   // the base's offset less the target's, for the next copy
	table        table // nil unless moves are being looked for
}

// A table maps the hash of keySize bytes to where the base has them.
// Its length is a power of two.
type table []int32

var tables = sync.Pool{New: func() any { return new([1 << tableBits]int32) }}

// appendOps tries fixed offsets first, which suit a console's memory and are far
// quicker to compare, and looks for moves only when much seems to have changed.
func appendOps(dst, base, target []byte) (ops []byte, moves bool) {
	fixed := differ{base: base, target: target}
	at := len(dst)
	if len(base) < 4*keySize || len(base) > math.MaxInt32 {
		dst, _, _ = fixed.scan(dst, math.MaxInt)
		return dst, false
	}
	limit := math.MaxInt // of new bytes, for moves to be worth having
	var fresh int
	if len(base) == len(target) {
		dst, fresh, _ = fixed.scan(dst, limit)
		if fresh <= max(len(target)/16, 4*keySize) {
			return dst, false
		}
		limit = fresh / 2
	} else {
		dst, fresh, _ = fixed.scan(dst, len(target)/64)
		if fresh <= len(target)/64 {
			return dst, false
		}
	}

	memory := tables.Get().(*[1 << tableBits]int32)
	defer tables.Put(memory)
	// A small base gets a small table, since clearing it would be most of the work.
	moving := differ{base: base, target: target, table: memory[:1<<min(tableBits, bits.Len(uint(len(base))))]}
	moving.index()
	dst, fresh, moves = moving.scan(dst[:at], limit)
	if fresh <= limit {
		return dst, moves
	}
	dst, _, _ = fixed.scan(dst[:at], math.MaxInt)
	return dst, false
}

// scan appends the instructions and counts the new bytes. It gives up once they pass limit.
func (d *differ) scan(dst []byte, limit int) (ops []byte, fresh int, moves bool) {
	for pos := 0; fresh <= limit; {
		keep := d.same(pos, d.shift)
		pos += keep
		if pos == len(d.target) {
			break
		}
		end, next := d.runEnd(pos, limit-fresh)
		dst = appendOp(dst, keep, end-pos, d.shift, next)
		fresh += end - pos
		moves = moves || next != 0
		pos, d.shift = end, next
	}
	return dst, fresh, moves
}

// runEnd finds where the run of new bytes that starts at pos should end, and
// the shift to copy with from there. It stops early past limit bytes.
func (d *differ) runEnd(pos, limit int) (end, shift int) {
	keepMask := uint64(1<<(8*minKeep) - 1)
	if d.table != nil {
		keepMask = 1<<(8*minKeepMoving) - 1
	}
	for end = pos; end+8 <= len(d.target) && end-pos <= limit; {
		differs := word(d.target, end) ^ d.baseWord(end, d.shift)
		if differs&keepMask == 0 {
			return end, d.shift
		}
		if d.table == nil {
			// No stretch can start at or before the last of these that differs.
			end += (bits.Len64(differs&keepMask) + 7) / 8
			continue
		}
		if shift, ok := d.findMove(end); ok {
			for end > pos && end+shift > 0 && end+shift <= len(d.base) && d.target[end-1] == d.base[end+shift-1] {
				end--
			}
			return end, shift
		}
		end++
	}
	if end-pos <= limit {
		end = len(d.target)
	}
	return end, d.shift
}

// findMove looks for a better place than the current one to copy target[pos:] from.
func (d *differ) findMove(pos int) (shift int, ok bool) {
	if d.shift != 0 && word(d.target, pos) == d.baseWord(pos, 0) && d.gains(pos, 0, minGain/2) {
		return 0, true
	}
	if pos+keySize > len(d.target) {
		return 0, false
	}
	from := int(*d.table.at(d.target, pos))
	if word(d.base, from) != word(d.target, pos) {
		return 0, false
	}
	return from - pos, d.gains(pos, from-pos, minGain)
}

// gains reports whether copying at shift from pos on gets at least want bytes
// right that the current shift gets wrong.
func (d *differ) gains(pos, shift, want int) bool {
	const horizon = 256 // keeps the search linear on long repeats
	for end := min(pos+horizon, len(d.target)); pos+8 <= end; pos += 8 {
		t := word(d.target, pos)
		if t != d.baseWord(pos, shift) {
			return false
		}
		want -= nonzeroBytes(t ^ d.baseWord(pos, d.shift))
		if want <= 0 {
			return true
		}
	}
	return false
}

// index fills the table from the parts of the base that changed: data that
// moved has left its old place.
func (d *differ) index() {
	clear(d.table)
	step := max(stride, len(d.base)>>(tableBits+1))
	for pos := 0; pos+keySize <= len(d.base); pos += step {
		if pos < len(d.target) {
			if n := CommonPrefix(d.base[pos:], d.target[pos:]); n >= keySize {
				pos += (n - keySize) / step * step
				continue
			}
		}
		*d.table.at(d.base, pos) = int32(pos)
	}
}

// at returns the entry for the bytes at b[pos:].
func (t table) at(b []byte, pos int) *int32 {
	hash := (word(b, pos)*0x9e3779b97f4a7c15 + word(b, pos+keySize-8)) * 0xd6e8feb86659fd93 >> (64 - tableBits)
	return &t[int(hash)&(len(t)-1)]
}

// same counts the bytes from pos on that a copy at shift gets right.
func (d *differ) same(pos, shift int) int {
	n := CommonPrefix(d.target[pos:], d.base[min(pos+shift, len(d.base)):])
	if shift != 0 || pos+n < len(d.base) {
		return n
	}
	for {
		more := CommonPrefix(d.target[pos+n:], zeros[:])
		n += more
		if more < len(zeros) {
			return n
		}
	}
}

var zeros [4096]byte

// baseWord returns the eight bytes that a copy at shift would give at pos.
// Where such a copy is not allowed, it returns a word that matches nothing.
func (d *differ) baseWord(pos, shift int) uint64 {
	if pos+shift+8 <= len(d.base) {
		return word(d.base, pos+shift)
	}
	return d.edgeWord(pos, shift)
}

func (d *differ) edgeWord(pos, shift int) uint64 {
	if shift != 0 {
		return ^word(d.target, pos)
	}
	var padded [8]byte
	copy(padded[:], d.base[min(pos, len(d.base)):])
	return word(padded[:], 0)
}

func word(b []byte, pos int) uint64 { return binary.LittleEndian.Uint64(b[pos:]) }

func nonzeroBytes(x uint64) int {
	const low = 0x7f7f7f7f7f7f7f7f
	return bits.OnesCount64((x&low + low | x) &^ low)
}

// CommonPrefix counts the bytes that a and b start with alike.
func CommonPrefix(a, b []byte) int {
	const wide = 512
	n := min(len(a), len(b))
	i := 0
	for ; i+8 <= n; i += 8 {
		if i == 64 {
			for i+wide+8 <= n && bytes.Equal(a[i:i+wide], b[i:i+wide]) {
				i += wide
			}
		}
		if x := word(a, i) ^ word(b, i); x != 0 {
			return i + bits.TrailingZeros64(x)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}
