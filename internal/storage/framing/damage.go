package framing

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/reel/reel/pack"
)

// sector is the least that a disk writes or loses at once.
const sector = 512

// Salvage returns the payloads of all the whole records in a file, reading on past
// damage. A nil stands for each damaged stretch, which held any number of records.
func Salvage(file []byte) (payloads [][]byte) {
	for at := headerSize; at < len(file); {
		body := bodyAt(file[at:], int64(at))
		if body != nil {
			payload, _ := decode(body) // nil if it cannot be decoded
			payloads = append(payloads, payload)
			at += frameSize + len(body)
			continue
		}
		skip := nextRecord(file[at:], int64(at))
		if skip < 0 && isTorn(file[at:], int64(at)) {
			break
		}
		payloads = append(payloads, nil)
		if skip < 0 {
			break
		}
		at += skip
	}
	return payloads
}

// damageIn returns an error unless data, which is a file from offset on and does
// not start with a whole record, is unwritten or a write that was cut short.
func damageIn(data []byte, offset int64) error {
	end := nextRecord(data, offset)
	if end < 0 && isTorn(data, offset) {
		return nil
	}
	if end < 0 {
		end = writtenLength(data)
	}
	return fmt.Errorf("%w: bytes %d to %d fail their checksum", pack.ErrCorrupt, offset, offset+int64(end))
}

// nextRecord returns where in data the first whole record starts, or -1.
func nextRecord(data []byte, offset int64) int {
	for i := range writtenLength(data) {
		if bodyAt(data[i:], offset+int64(i)) != nil {
			return i
		}
	}
	return -1
}

func writtenLength(data []byte) int { return len(bytes.TrimRight(data, "\x00")) }

// isTorn reports whether a crash during one write can have left data, which holds
// no whole record. A write goes over zeros, so what it lacks is zeros or absent:
// its end, or whole sectors. Any other fault came later, and is damage.
func isTorn(data []byte, offset int64) bool {
	written := writtenLength(data)
	size, known := sizeAt(data, offset)
	if known && int64(written) != frameSize+size {
		// Nothing is written after a record until that is durable.
		return int64(written) < frameSize+size
	}
	if written < frameSize {
		return true
	}
	for at := 0; at < written; {
		next := min(written, at+sector-int((offset+int64(at))%sector))
		if writtenLength(data[at:next]) == 0 {
			return true
		}
		at = next
	}
	return false
}

// sizeAt returns the size of the body of the record that data starts with, and
// whether that size passes its check.
func sizeAt(data []byte, offset int64) (size int64, ok bool) {
	if len(data) < 8 {
		return 0, false
	}
	size = int64(binary.LittleEndian.Uint32(data))
	return size, size > 0 && binary.LittleEndian.Uint32(data[4:]) == sizeCheck(data[:4], offset)
}
