package ring

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// An undo turns a state back into the one before it, in place. It is that
// state's length, then for each run that differs the distance from the last run,
// the length, and the old bytes. Numbers are varints.
//
// The store's deltas do not suit a ring: they keep runs long for a compressor
// that is not here, and search for moved data with memory outside the budget.

// minGap is the number of equal bytes that is worth ending a run for.
const minGap = 3

func appendUndo(dst, old, next []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(old)))
	next = next[:min(len(next), len(old))]
	for pos := 0; ; {
		start := pos + commonPrefix(old[pos:], next[pos:])
		if start == len(old) {
			return dst
		}
		end, equal := start, 0
		for ; end < len(next) && equal < minGap; end++ {
			equal++
			if old[end] != next[end] {
				equal = 0
			}
		}
		if equal == minGap {
			end -= minGap
		} else {
			end = len(old)
		}
		dst = binary.AppendUvarint(dst, uint64(start-pos))
		dst = binary.AppendUvarint(dst, uint64(end-start))
		dst = append(dst, old[start:end]...)
		pos = end
		if pos == len(old) {
			return dst
		}
	}
}

// applyUndo needs state to have the capacity for the old state.
func applyUndo(state, undo []byte) []byte {
	number := func() int {
		v, n := binary.Uvarint(undo)
		undo = undo[n:]
		return int(v)
	}
	state = state[:number()]
	for pos := 0; len(undo) > 0; {
		pos += number()
		n := number()
		pos += copy(state[pos:], undo[:n])
		undo = undo[n:]
	}
	return state
}

func commonPrefix(a, b []byte) int {
	const wide = 512
	n, i := min(len(a), len(b)), 0
	for i+wide <= n && bytes.Equal(a[i:i+wide], b[i:i+wide]) {
		i += wide
	}
	for ; i+8 <= n; i += 8 {
		x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:])
		if x != 0 {
			return i + bits.TrailingZeros64(x)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}
