// Package protocol is how replay-probe and another program talk, in either direction:
// see docs/protocol.md. It has the framing, the bodies that are not plain JSON, and a
// [Machine] that is driven by requests. It knows nothing of stores.
package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Version is the version of the protocol.
const Version = 1

// Limits, in bytes.
const (
	MaxState = 1 << 30
	MaxInput = 16 << 20
	MaxJSON  = 16 << 20
	MaxBody  = MaxState + MaxInput + 1<<20
	// maxFailure bounds a message that says why something failed.
	maxFailure = 64 << 10
)

// A Type is the letter that a message starts with.
type Type byte

// Answers, which either side may send.
const (
	Done   Type = 'R'
	Failed Type = 'E'
)

// What a client sends, and what it is sent unasked.
const (
	Call    Type = 'C'
	Tell    Type = 'T'
	Input   Type = 'I'
	Frame   Type = 'F'
	Trouble Type = 'X'
	Warning Type = 'W'
)

// Requests to a machine.
const (
	Step     Type = 's'
	Snapshot Type = 'n'
	Restore  Type = 'r'
	Checksum Type = 'k'
	Picture  Type = 'p'
	ReadRAM  Type = 'm'
	WriteRAM Type = 'w'
	Sample   Type = 'i'
)

const (
	magic      = "reel"
	headerSize = 5
)

var le = binary.LittleEndian

// ErrBroken means that the other side does not keep to the protocol.
var ErrBroken = errors.New("it breaks the protocol")

// Brokenf returns an error that wraps [ErrBroken].
func Brokenf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBroken, fmt.Sprintf(format, args...))
}

// Greeting returns the bytes with which each side begins.
func Greeting() []byte { return le.AppendUint32([]byte(magic), Version) }

// AppendMessage appends a message whose body is the pieces, one after another.
func AppendMessage(dst []byte, t Type, pieces ...[]byte) []byte {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	dst = le.AppendUint32(append(slices.Grow(dst, headerSize+size), byte(t)), uint32(size))
	for _, piece := range pieces {
		dst = append(dst, piece...)
	}
	return dst
}

// A Reader reads what the other side sends. It is not safe for concurrent use.
type Reader struct{ from *bufio.Reader }

// NewReader returns a Reader that is at the greeting.
func NewReader(r io.Reader) *Reader { return &Reader{bufio.NewReaderSize(r, 64<<10)} }

// Greeting reads the other side's first bytes. It refuses anything else at the first wrong one.
func (r *Reader) Greeting() error {
	for i := range len(magic) {
		seen, err := r.from.Peek(i + 1)
		if err != nil {
			return err
		}
		if seen[i] != magic[i] {
			seen, _ = r.from.Peek(min(r.from.Buffered(), 80))
			return Brokenf("it began with %q, and not with the protocol's greeting; all else must go to stderr", seen)
		}
	}
	var greeting [len(magic) + 4]byte
	if _, err := io.ReadFull(r.from, greeting[:]); err != nil {
		return err
	}
	if version := le.Uint32(greeting[len(magic):]); version != Version {
		return fmt.Errorf("it speaks version %d of the protocol, and this replay-probe speaks %d; upgrade the older one", version, Version)
	}
	return nil
}

// Header reads a message's type and the size of its body. The error is io.EOF if the
// input ended between messages.
func (r *Reader) Header() (t Type, size int64, err error) {
	header, err := r.from.Peek(headerSize)
	if errors.Is(err, io.EOF) && len(header) > 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return 0, 0, err
	}
	t, size = Type(header[0]), int64(le.Uint32(header[1:]))
	_, err = r.from.Discard(headerSize)
	return t, size, err
}

// Body appends the body that a header has announced to dst, unless it is past a limit. Beyond
// the first few MiB it allocates only as bytes arrive, so a size that lies costs no memory.
func (r *Reader) Body(dst []byte, size int64, limit int) ([]byte, error) {
	const trusted = 4 << 20
	if size > int64(limit) {
		return dst, Brokenf("it announced %d bytes where the limit is %d", size, limit)
	}
	for left, step := int(size), max(trusted, cap(dst)-len(dst)); left > 0; step *= 2 {
		start, n := len(dst), min(left, step)
		dst = slices.Grow(dst, n)[:start+n]
		_, err := io.ReadFull(r.from, dst[start:])
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return dst[:start], err
		}
		left -= n
	}
	return dst, nil
}

// Answer reads an R and appends its body to dst, or reads an E and returns it as a [*Failure].
func (r *Reader) Answer(dst []byte, limit int) ([]byte, error) {
	t, size, err := r.Header()
	switch {
	case err != nil:
		return dst, err
	case t == Done:
		return r.Body(dst, size, limit)
	case t != Failed:
		return dst, Brokenf("it sent a message of type %q in place of an answer; all else must go to stderr", rune(t))
	}
	body, err := r.Body(nil, size, maxFailure)
	if err != nil {
		return dst, err
	}
	return dst, ParseFailure(body)
}

// Waiting returns how many bytes have arrived that have not been read.
func (r *Reader) Waiting() int { return r.from.Buffered() }
