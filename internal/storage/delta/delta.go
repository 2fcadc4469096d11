// Package delta describes one byte string, the target, by how it differs from
// another, the base: runs of new bytes between stretches copied from the base.
// A copy normally comes from the same offset, and from another where data has
// moved. docs/pack.md has the byte tables.
package delta

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// ErrMalformed reports a delta that cannot be applied to the base given.
var ErrMalformed = errors.New("malformed delta")

// A Delta keeps its instructions apart from its new bytes, because many deltas
// compress better when like is put with like.
type Delta struct {
	Size  int    // of the target
	Ops   []byte // where the new bytes go, and where the rest comes from
	Bytes []byte // the new bytes
	Moves bool   // whether anything is copied from another offset
}

// Diff sets d to a delta from base to target, reusing d's slices.
func (d *Delta) Diff(base, target []byte) {
	d.Size = len(target)
	d.Ops, d.Moves = appendOps(d.Ops[:0], base, target)
	d.Bytes = appendBytes(d.Bytes[:0], d.Ops, target)
}

// Runs yields the start and end, in the target, of each run of new bytes.
func (d Delta) Runs() iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for c := (cursor{ops: d.Ops, size: d.Size}); c.next(); {
			if c.fresh < c.end && !yield(c.fresh, c.end) {
				return
			}
		}
	}
}

// Append appends to dst a self-contained delta from base to target. The base
// may be nil or of another length. It allocates only if dst must grow.
func Append(dst, base, target []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(target)))
	at := len(dst)
	dst, _ = appendOps(dst, base, target)
	var buf [binary.MaxVarintLen64]byte
	count := binary.AppendUvarint(buf[:0], uint64(len(dst)-at))
	dst = append(dst, count...)
	copy(dst[at+len(count):], dst[at:])
	copy(dst[at:], count)
	return appendBytes(dst, dst[at+len(count):], target)
}

func appendBytes(dst, ops, target []byte) []byte {
	for c := (cursor{ops: ops, size: len(target)}); c.next(); {
		dst = append(dst, target[c.fresh:c.end]...)
	}
	return dst
}

// Apply appends to dst the target of a delta made by [Append], refusing one of
// more than maxSize bytes. The spare capacity of dst must not overlap base.
// After an error, which wraps [ErrMalformed], dst is returned as it was.
func Apply(dst, base, delta []byte, maxSize int) ([]byte, error) {
	size, n := binary.Uvarint(delta)
	if n <= 0 {
		return dst, fmt.Errorf("%w: no size", ErrMalformed)
	}
	if size > uint64(max(maxSize, 0)) {
		return dst, fmt.Errorf("%w: a target of %d bytes is over the limit of %d", ErrMalformed, size, maxSize)
	}
	count, m := binary.Uvarint(delta[n:])
	if m <= 0 || count > uint64(len(delta)-n-m) {
		return dst, fmt.Errorf("%w: its instructions are cut short", ErrMalformed)
	}
	delta = delta[n+m:]
	d := Delta{Size: int(size), Ops: delta[:count], Bytes: delta[count:]}
	if err := d.check(len(base)); err != nil {
		return dst, err
	}
	dst = slices.Grow(dst, d.Size)
	target := dst[len(dst):][:d.Size]
	for c := (cursor{ops: d.Ops, size: d.Size}); c.next(); {
		kept := target[c.start:c.fresh]
		clear(kept[copy(kept, base[min(c.start+c.shift, len(base)):]):])
		d.Bytes = d.Bytes[copy(target[c.fresh:c.end], d.Bytes):]
	}
	return dst[:len(dst)+d.Size], nil
}

// check reports whether d fits a base of the given size.
func (d Delta) check(baseSize int) error {
	c := cursor{ops: d.Ops, size: d.Size}
	fresh := 0
	for c.next() {
		if !c.within(baseSize) {
			return errOutside
		}
		fresh += c.end - c.fresh
	}
	if c.bad || fresh != len(d.Bytes) {
		return errMismatch
	}
	return nil
}

var (
	errOutside  = fmt.Errorf("%w: it copies from outside its base", ErrMalformed)
	errMismatch = fmt.Errorf("%w: its instructions do not match its size and bytes", ErrMalformed)
)

// A Patcher applies deltas in place, in time that follows what changed and not
// the size of the whole. The zero value is ready. It is not safe for concurrent use.
type Patcher struct {
	moved []byte
}

// Patch turns buf from d's base into d's target, and returns it resized. The
// caller bounds d.Size. After an error, buf's contents are undefined.
func (p *Patcher) Patch(buf []byte, d Delta) ([]byte, error) {
	baseSize := len(buf)
	if d.Size > baseSize {
		buf = append(buf, make([]byte, d.Size-baseSize)...)
	}
	// Moved stretches are set aside first, as writing may overwrite their source.
	p.moved = p.moved[:0]
	if d.Moves {
		for c := (cursor{ops: d.Ops, size: d.Size}); c.next(); {
			if !c.within(baseSize) {
				return buf, errOutside
			}
			if c.shift != 0 {
				p.moved = append(p.moved, buf[c.start+c.shift:c.fresh+c.shift]...)
			}
		}
	}
	moved := p.moved
	c := cursor{ops: d.Ops, size: d.Size}
	for {
		if c.nextShift == 0 {
			c.ops, d.Bytes, c.end = patchShort(buf[:d.Size], c.ops, d.Bytes, c.end)
		}
		if !c.next() {
			break
		}
		if c.end-c.fresh > len(d.Bytes) || c.shift != 0 && !d.Moves {
			return buf, errMismatch
		}
		if c.shift != 0 {
			moved = moved[copy(buf[c.start:c.fresh], moved):]
		}
		d.Bytes = d.Bytes[copy(buf[c.fresh:c.end], d.Bytes):]
	}
	if c.bad || len(d.Bytes) != 0 {
		return buf, errMismatch
	}
	return buf[:d.Size], nil
}

// patchShort applies instructions from pos on while they are of the usual kind: a
// keep under 16 KiB, a run under 64 bytes, no jump, and a word to spare in buf and
// in fresh. It returns what is left, for the general loop to apply or refuse.
func patchShort(buf, ops, fresh []byte, pos int) (_, _ []byte, end int) {
	i, j := 0, 0
	for i+2 < len(ops) {
		keep, run, next := int(ops[i]), int(ops[i+1]), i+2
		if keep >= 0x80 {
			if run >= 0x80 {
				break
			}
			keep, run, next = keep&0x7f|run<<7, int(ops[i+2]), i+3
		}
		at, n := pos+keep, run>>1
		if run&0x81 != 0 || n+8 > len(buf)-at || n+8 > len(fresh)-j {
			break
		}
		if n < 8 { // a masked word is far quicker than a call to copy
			old := word(buf, at)
			binary.LittleEndian.PutUint64(buf[at:], old^(old^word(fresh, j))&(1<<(8*uint(n))-1))
		} else {
			copy(buf[at:at+n], fresh[j:])
		}
		i, j, pos = next, j+n, at+n
	}
	return ops[i:], fresh[j:], pos
}
