package pack

import (
	"fmt"
	"slices"
	"sync"
	"weak"

	"github.com/klauspost/compress/zstd"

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

// A compressor lends out encoders of one level. One takes from 1 to 40 MB, which
// an idle process should get back. A sync.Pool of them would make one for each
// processor that a lone caller ran on, so the pool only keeps their list alive.
type compressor struct {
	level zstd.EncoderLevel

	mu    sync.Mutex
	idle  weak.Pointer[[]*zstd.Encoder]
	alive sync.Pool
}

var (
	quick     = &compressor{level: zstd.SpeedDefault}
	careful   = &compressor{level: zstd.SpeedBetterCompression}
	strongest = &compressor{level: zstd.SpeedBestCompression}
)

// appendSections appends each section's size, its stored size and its stored bytes.
func (c *compressor) appendSections(dst []byte, sections ...[]byte) ([]byte, error) {
	const tooShort = 48 // to gain from a frame of its own
	var enc *zstd.Encoder
	var frame []byte
	for _, raw := range sections {
		stored := raw
		if len(raw) > tooShort {
			if enc == nil {
				var err error
				if enc, err = c.encoder(); err != nil {
					return nil, fmt.Errorf("start zstd: %w", err)
				}
				defer c.release(enc)
			}
			frame = enc.EncodeAll(raw, frame[:0])
			if len(frame) < len(raw) {
				stored = frame
			}
		}
		dst = append(appendNumbers(dst, len(raw), len(stored)), stored...)
	}
	return dst, nil
}

func (c *compressor) encoder() (*zstd.Encoder, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if idle := c.idle.Value(); idle != nil && len(*idle) > 0 {
		enc := (*idle)[0]
		*idle = slices.Delete(*idle, 0, 1)
		return enc, nil
	}
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(c.level), zstd.WithWindowSize(1<<20),
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true),
		zstd.WithAllLitEntropyCompression(true))
}

func (c *compressor) release(enc *zstd.Encoder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle.Value()
	if idle == nil {
		idle = new([]*zstd.Encoder)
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
