package pack

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/reel/reel/internal/storage/wire"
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

// malformed returns an error unless all of the named thing has been read, and was sound.
func malformed(r *wire.Reader, what string) error {
	if err := r.Done(); err != nil {
		return corrupt("malformed %s: %v", what, err)
	}
	return nil
}
