// Package delta describes one byte string by how it differs from another.
package delta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// ErrMalformed reports a delta that cannot be applied to the base given.
var ErrMalformed = errors.New("malformed delta")

func prefix(a, b []byte) int {
	n := min(len(a), len(b))
	i := 0
	for i+256 <= n && bytes.Equal(a[i:i+256], b[i:i+256]) {
		i += 256
	}
	for ; i+8 <= n; i += 8 {
		if x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); x != 0 {
			return i + bits.TrailingZeros64(x)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

// Append appends to dst a delta that turns base into target.
func Append(dst, base, target []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(target)))
	base = base[:min(len(base), len(target))]
	for pos := 0; pos < len(target); {
		same := prefix(base[pos:], target[pos:])
		pos += same
		end := pos
		for end < len(target) && (end+4 > len(base) || !bytes.Equal(base[end:end+4], target[end:end+4])) {
			end++
		}
		dst = binary.AppendUvarint(dst, uint64(same))
		dst = binary.AppendUvarint(dst, uint64(end-pos))
		dst = append(dst, target[pos:end]...)
		pos = end
	}
	return dst
}

// Apply appends to dst the target that delta describes, of at most maxSize bytes.
func Apply(dst, base, delta []byte, maxSize int) ([]byte, error) {
	size, n := binary.Uvarint(delta)
	if n <= 0 || size > uint64(max(maxSize, 0)) {
		return dst, fmt.Errorf("%w: size %d, limit %d", ErrMalformed, size, maxSize)
	}
	delta = delta[n:]
	out := dst
	for pos := uint64(0); pos < size; {
		same, n := binary.Uvarint(delta)
		if n <= 0 || same > size-pos || pos+same > uint64(len(base)) {
			return dst, ErrMalformed
		}
		fresh, m := binary.Uvarint(delta[n:])
		if m <= 0 || fresh > size-pos-same || fresh > uint64(len(delta)-n-m) {
			return dst, ErrMalformed
		}
		delta = delta[n+m:]
		out = append(append(out, base[pos:pos+same]...), delta[:fresh]...)
		delta = delta[fresh:]
		pos += same + fresh
	}
	if len(delta) != 0 {
		return dst, ErrMalformed
	}
	return out, nil
}
