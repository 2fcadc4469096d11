package pack

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendChecksum ends the part of the file that began at b[start].
func appendChecksum(b []byte, start int) []byte {
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

// checked returns a part without its checksum, if that is right.
func checked(part []byte) ([]byte, error) {
	n := len(part) - checksumSize
	if n < 0 || crc32.Checksum(part[:n], castagnoli) != binary.LittleEndian.Uint32(part[n:]) {
		return nil, corrupt("wrong checksum")
	}
	return part[:n], nil
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// fields takes bounded values off the front of untrusted bytes. After the
// first fault it returns zeros, so that a parser checks once, with end.
type fields struct {
	rest []byte
	bad  bool
}

// number takes a varint from 0 to limit.
func (f *fields) number(limit int) int {
	v, n := binary.Uvarint(f.rest)
	if n <= 0 || limit < 0 || v > uint64(limit) {
		f.fail()
		return 0
	}
	f.rest = f.rest[n:]
	return int(v)
}

func (f *fields) bytes(n int) []byte {
	if n > len(f.rest) {
		f.fail()
		return nil
	}
	b := f.rest[:n:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) fail() { f.rest, f.bad = nil, true }

// end reports whether every field of the named thing was sound, with none left over.
func (f *fields) end(what string) error {
	if f.bad || len(f.rest) != 0 {
		return corrupt("malformed %s", what)
	}
	return nil
}
