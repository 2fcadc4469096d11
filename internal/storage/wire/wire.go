// Package wire reads and writes the numbers, strings and tagged fields that
// stored records are made of.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// AppendInt appends a number that is not negative, as an unsigned varint.
func AppendInt[T ~int | ~int64 | ~uint32 | ~uint64](dst []byte, n T) []byte {
	return binary.AppendUvarint(dst, uint64(n))
}

// AppendBytes appends b's length and then b.
func AppendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(AppendInt(dst, len(b)), b...)
}

// A Reader takes values from the front of a byte slice. After its first
// failure it returns zero values, so that callers check once, with Done.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader of b. The slices that it returns are parts of b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Fail records why the input is unusable, unless a reason is known already.
func (r *Reader) Fail(err error) {
	if r.err == nil && err != nil {
		r.err, r.rest = err, nil
	}
}

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail(errors.New("a number is cut off or too long"))
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads a number from 0 to limit.
func (r *Reader) Int(limit int64) int64 {
	n := r.Uint()
	if limit < 0 || n > uint64(limit) {
		r.Fail(fmt.Errorf("%d is past the limit of %d", n, limit))
		return 0
	}
	return int64(n)
}

// Number is Int for sizes and positions in memory.
func (r *Reader) Number(limit int) int { return int(r.Int(int64(limit))) }

// Int64 reads any number that AppendInt can write.
func (r *Reader) Int64() int64 { return r.Int(math.MaxInt64) }

// Count reads a number of items that each take at least one of the remaining
// bytes, which bounds what the caller will allocate.
func (r *Reader) Count() int { return int(r.Int(int64(len(r.rest)))) }

// Take reads n bytes.
func (r *Reader) Take(n int) []byte {
	if n > len(r.rest) {
		r.Fail(fmt.Errorf("%d bytes are needed and %d are left", n, len(r.rest)))
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Bytes reads what AppendBytes wrote. It returns nil for no bytes.
func (r *Reader) Bytes() []byte {
	if n := r.Count(); n > 0 {
		return r.Take(n)
	}
	return nil
}

// Text reads what AppendBytes wrote, as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.Take(len(r.rest)) }

// Len returns how many bytes are left.
func (r *Reader) Len() int { return len(r.rest) }

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Done returns the first failure, or an error if bytes are left over.
func (r *Reader) Done() error {
	if r.More() {
		r.Fail(fmt.Errorf("%d bytes are left over", len(r.rest)))
	}
	return r.err
}
