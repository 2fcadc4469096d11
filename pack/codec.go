package pack

import (
	"fmt"
	"slices"
	"sync"
	"weak"

	"github.com/klauspost/compress/zstd"

	"github.com/reel/reel/internal/storage/tight"
	"github.com/reel/reel/internal/storage/wire"
)

// codecZstd is the only codec so far: each section is a zstd frame, or is left
// as it is where that is no longer.
const codecZstd = 1

const (
	maxSection = MaxBody + MaxBody/4
	// maxExpansion is the most that zstd achieves: 128 KiB from four bytes.
	maxExpansion = 1 << 15
)

// An encoder appends to dst one zstd frame that holds src.
type encoder interface {
	Append(dst, src []byte) ([]byte, error)
}

// A compressor lends out encoders of one sort. One takes from 1 to 70 MB, which
// an idle process should get back. A sync.Pool of them would make one for each
// processor that a lone caller ran on, so the pool only keeps their list alive.
type compressor struct {
	newEncoder func() (encoder, error)

	mu    sync.Mutex
	idle  weak.Pointer[[]encoder]
	alive sync.Pool
}

var (
	quick    = libraryCompressor(zstd.SpeedDefault)
	strong   = libraryCompressor(zstd.SpeedBestCompression)
	tightest = &compressor{newEncoder: func() (encoder, error) { return new(tightEncoder), nil }}
)

type libraryEncoder struct{ *zstd.Encoder }

func (e libraryEncoder) Append(dst, src []byte) ([]byte, error) { return e.EncodeAll(src, dst), nil }

func libraryCompressor(level zstd.EncoderLevel) *compressor {
	return &compressor{newEncoder: func() (encoder, error) {
		enc, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithWindowSize(1<<20),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true),
			zstd.WithAllLitEntropyCompression(true))
		return libraryEncoder{enc}, err
	}}
}

// A tightEncoder searches for the smallest frame, where a search can pay.
type tightEncoder struct{ search tight.Encoder }

func (e *tightEncoder) Append(dst, src []byte) ([]byte, error) {
	if len(src) > tight.MaxInput {
		return strong.appendFrame(dst, src)
	}
	// Noise is slow to search, and there is nothing to find.
	tried, err := quick.appendFrame(dst, src)
	if err != nil || len(tried)-len(dst) > len(src)-len(src)/64 {
		return tried, err
	}
	return e.search.Append(tried[:len(dst)], src)
}

// appendSections appends each section's size, its stored size and its stored bytes.
func (c *compressor) appendSections(dst []byte, sections ...[]byte) ([]byte, error) {
	const tooShort = 48 // to gain from a frame of its own
	var frame []byte
	for _, raw := range sections {
		stored := raw
		if len(raw) > tooShort {
			var err error
			if frame, err = c.appendFrame(frame[:0], raw); err != nil {
				return nil, err
			}
			if len(frame) < len(raw) {
				stored = frame
			}
		}
		dst = append(appendNumbers(dst, len(raw), len(stored)), stored...)
	}
	return dst, nil
}

func (c *compressor) appendFrame(dst, src []byte) ([]byte, error) {
	enc, err := c.encoder()
	if err != nil {
		return nil, fmt.Errorf("start zstd: %w", err)
	}
	defer c.release(enc)
	return enc.Append(dst, src)
}

func (c *compressor) encoder() (encoder, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if idle := c.idle.Value(); idle != nil && len(*idle) > 0 {
		enc := (*idle)[0]
		*idle = slices.Delete(*idle, 0, 1)
		return enc, nil
	}
	return c.newEncoder()
}

func (c *compressor) release(enc encoder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle.Value()
	if idle == nil {
		idle = new([]encoder)
		c.idle = weak.Make(idle)
	}
	*idle = append(*idle, enc)
	c.alive.Get()
	c.alive.Put(idle)
}

// The decoder writes no further than the capacity of the buffer it is given.
var decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderMaxMemory(maxSection))
})

// takeSection undoes one section of appendSections.
func takeSection(f *wire.Reader) ([]byte, error) {
	size := f.Number(maxSection)
	stored := f.Take(f.Number(size))
	switch {
	case f.Err() != nil || size/maxExpansion > len(stored):
		return nil, corrupt("malformed section")
	case len(stored) == size:
		return stored, nil
	}
	dec, err := decoder()
	if err != nil {
		return nil, fmt.Errorf("start zstd: %w", err)
	}
	const slack = 64 // lets the decoder copy in whole words
	raw, err := dec.DecodeAll(stored, make([]byte, 0, size+slack))
	if err != nil {
		return nil, corrupt("zstd: %v", err)
	}
	if len(raw) != size {
		return nil, corrupt("a section of %d bytes claims %d", len(raw), size)
	}
	return raw, nil
}
