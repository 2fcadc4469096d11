// Package framing frames the records of an append-only file, so that a reader
// can tell where the whole ones end.
//
// The writer syncs each record before it writes the next. So a bad record with
// a good one after it is damage, and the last one is too unless it looks like a
// write that was cut short.
package framing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"github.com/reel/reel/pack"
)

const (
	magic   = "REELJRNL"
	version = 1
	// headerSize is the magic, the version and a check of both.
	headerSize = len(magic) + 4 + 4
	// frameSize is a record's length, a check of that and its offset, and a
	// check of what follows: a codec byte and the payload.
	frameSize = 4 + 4 + 8

	// MaxRecord bounds a record's payload: the largest snapshot, and then some.
	MaxRecord = pack.MaxBody + 256<<20

	codecRaw, codecZstd = 0, 1
	worthCompressing    = 128
)

var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(2))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxRecord))
	})
)

// Append appends the bytes that add a record to a file whose length is offset.
func Append(dst []byte, offset int64, payload []byte) ([]byte, error) {
	if offset == 0 {
		start := len(dst)
		dst = binary.LittleEndian.AppendUint32(append(dst, magic...), version)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(xxh3.Hash(dst[start:])))
		offset = int64(headerSize)
	}
	start := len(dst)
	dst = append(dst, make([]byte, frameSize)...)
	if len(payload) < worthCompressing {
		dst = append(append(dst, codecRaw), payload...)
	} else {
		e, err := encoder()
		if err != nil {
			return nil, err
		}
		dst = e.EncodeAll(payload, append(dst, codecZstd))
	}
	frame, body := dst[start:], dst[start+frameSize:]
	binary.LittleEndian.PutUint32(frame, uint32(len(body)))
	binary.LittleEndian.PutUint32(frame[4:], sizeCheck(frame[:4], offset))
	binary.LittleEndian.PutUint64(frame[8:], xxh3.Hash(body))
	return dst, nil
}

// Read returns the payloads of the whole records in data, which is a file from
// offset on, and the offset after the last of them. With an error that wraps
// pack.ErrCorrupt it also returns the records before the damage.
func Read(data []byte, offset int64) (payloads [][]byte, end int64, err error) {
	if offset == 0 {
		if len(data) < headerSize {
			return nil, 0, nil
		}
		head := data[:headerSize-4]
		if string(head[:len(magic)]) != magic || binary.LittleEndian.Uint32(data[len(head):]) != uint32(xxh3.Hash(head)) {
			// The header is written together with the first record.
			return nil, 0, damageIn(data, 0)
		}
		if v := binary.LittleEndian.Uint32(head[len(magic):]); v > version {
			return nil, 0, fmt.Errorf("%w: the journal has format %d and this program reads up to %d; upgrade it",
				pack.ErrNewerFormat, v, version)
		}
		data, offset = data[headerSize:], int64(headerSize)
	}
	for {
		body := bodyAt(data, offset)
		if body == nil {
			return payloads, offset, damageIn(data, offset)
		}
		payload, err := decode(body)
		if err != nil {
			return payloads, offset, fmt.Errorf("%w: the record at byte %d: %w", pack.ErrCorrupt, offset, err)
		}
		payloads = append(payloads, payload)
		data, offset = data[frameSize+len(body):], offset+int64(frameSize+len(body))
	}
}

// bodyAt returns the body of the record that data starts with, or nil.
func bodyAt(data []byte, offset int64) []byte {
	size, ok := sizeAt(data, offset)
	if !ok || size > int64(len(data)-frameSize) {
		return nil
	}
	if body := data[frameSize : frameSize+size]; binary.LittleEndian.Uint64(data[8:]) == xxh3.Hash(body) {
		return body
	}
	return nil
}

func sizeCheck(size []byte, offset int64) uint32 { return uint32(xxh3.HashSeed(size, uint64(offset))) }

func decode(body []byte) ([]byte, error) {
	switch body[0] {
	case codecRaw:
		return append([]byte(nil), body[1:]...), nil
	case codecZstd:
		d, err := decoder()
		if err != nil {
			return nil, err
		}
		return d.DecodeAll(body[1:], nil)
	}
	return nil, errors.New("its codec is unknown")
}
