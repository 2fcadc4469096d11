// Package tight writes Zstandard frames (RFC 8878) that are as small as a search
// can make them. Any zstd decoder reads them.
//
// A frame describes its content as sequences: each is some literal bytes and then
// a match, which is a copy of earlier bytes. The library's encoders take a match
// when they see a good one. This one prices every match in bits and takes the
// cheapest path through them all, as the reference encoder's highest levels do.
// That is several times slower, and on save states a tenth to a fifth smaller.
package tight

import (
	"encoding/binary"
	"fmt"
)

const (
	// MaxInput is the most that one frame holds. It is the window that RFC 8878
	// asks every decoder to allow.
	MaxInput = 8 << 20

	magic = 0xfd2fb528
	// maxBlock is the most content that the format allows in one block of a frame.
	maxBlock = 128 << 10
	// rehearsal is how much is parsed beforehand, only to learn what things cost.
	rehearsal = 32 << 10
)

// An Encoder keeps its memory, which is about 8 bytes for each byte of its longest
// input, from one frame to the next. The zero value is ready. It is not safe for
// concurrent use.
type Encoder struct {
	parser parser
	blocks blockWriter
}

// Append appends to dst one frame that holds src. The same src always gives the same frame.
func (e *Encoder) Append(dst, src []byte) ([]byte, error) {
	if len(src) > MaxInput {
		return dst, fmt.Errorf("tight: %d bytes are over the limit of %d", len(src), MaxInput)
	}
	first := src[:min(len(src), rehearsal)]
	e.parser.prices.guess(first)
	e.parser.start(first)
	e.parser.parse(0, len(first))

	dst = appendHeader(dst, len(src))
	e.parser.start(src)
	e.blocks.start()
	for start := 0; ; start += maxBlock {
		end := min(start+maxBlock, len(src))
		blocks := split(block{src[start:end], e.parser.parse(start, end)})
		for i, b := range blocks {
			dst = e.blocks.append(dst, b, end == len(src) && i == len(blocks)-1)
		}
		if end == len(src) {
			return dst, nil
		}
	}
}

// appendHeader starts a frame with no checksum or dictionary, whose window is all of it.
// It gives the content's size, which lets a decoder copy without checking bounds.
func appendHeader(dst []byte, size int) []byte {
	const singleSegment = 1 << 5
	dst = binary.LittleEndian.AppendUint32(dst, magic)
	switch {
	case size < 256:
		return append(dst, singleSegment, byte(size))
	case size < 256+1<<16:
		return appendLittle(append(dst, 1<<6|singleSegment), uint64(size-256), 2)
	}
	return appendLittle(append(dst, 2<<6|singleSegment), uint64(size), 4)
}
