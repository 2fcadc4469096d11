package movie

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

func littleEndian(data []byte) uint64 {
	var b [8]byte
	copy(b[:], data)
	return binary.LittleEndian.Uint64(b[:])
}

// A cursor reads little-endian binary data. Past the end it gives zeros and
// sets short, so a caller checks once after several reads.
type cursor struct {
	data  []byte
	short bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.data, c.short = nil, true
		return nil
	}
	b := c.data[:n]
	c.data = c.data[n:]
	return b
}

func (c *cursor) uint(size uint64) uint64 { return littleEndian(c.take(size)) }

// A stream is a cursor for a source, which may be too large to hold. After a
// failure it gives zeros.
type stream struct {
	r    *bufio.Reader
	left uint64
	err  error
}

// maxTake is the size of the most inputs that a RetroArch frame can have.
const maxTake = 8 << 16

func newStream(s source) *stream {
	return &stream{r: bufio.NewReaderSize(s.reader(), int(min(s.size, maxTake))), left: uint64(s.size)}
}

// claim reports whether n more bytes can be read, and counts them as read.
func (s *stream) claim(n uint64) bool {
	if s.err == nil && n > s.left {
		s.err = ErrCutOff
	}
	if s.err != nil {
		return false
	}
	s.left -= n
	return true
}

// take returns up to maxTake bytes, which are valid until the next call.
func (s *stream) take(n uint64) (data []byte) {
	if s.claim(n) {
		data, s.err = s.r.Peek(int(n))
		_, _ = s.r.Discard(len(data)) // they are in the buffer
	}
	return data
}

func (s *stream) uint(size uint64) uint64 { return littleEndian(s.take(size)) }

func (s *stream) skip(n uint64) {
	if s.claim(n) {
		_, s.err = s.r.Discard(int(n))
	}
}

// section returns the next n bytes, which the caller reads to their end.
func (s *stream) section(n uint64) io.Reader {
	if !s.claim(n) {
		return strings.NewReader("")
	}
	return io.LimitReader(s.r, int64(n))
}

// failure returns the stream's error, which befell it in some part of the file.
func (s *stream) failure(part string) error {
	if errors.Is(s.err, ErrCutOff) {
		return fmt.Errorf("%w in %s", ErrCutOff, part)
	}
	return s.err
}
