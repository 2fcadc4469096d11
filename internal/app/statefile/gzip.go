package statefile

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b\x08"

// peelGzip has three bytes of magic to go on, which a raw state may have by
// chance. So a file that fails to decode is called damaged only when it shows
// more signs of being gzip, and is otherwise raw.
func peelGzip(data []byte, limit int) ([]byte, Layer, error) {
	// Past this size the first pass only measures, so that a bomb takes no memory.
	out := sink{keep: 32 << 20, limit: limit}
	layer, err := inflate(&out, data)
	if err == nil && out.size > len(out.data) {
		out = sink{data: make([]byte, 0, out.size), keep: out.size, limit: limit}
		layer, err = inflate(&out, data)
	}
	const convincing = 256 // bytes, more than noise decodes to
	switch {
	case err == nil, errors.Is(err, ErrTooLarge), errors.Is(err, errRaw):
		return out.data, layer, err
	case !usualGzipHeader(data):
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, layer, damaged(Gzip, "it ends early")
	case out.size >= convincing:
		return nil, layer, damaged(Gzip, err.Error())
	}
	return nil, layer, errRaw
}

// usualGzipHeader checks the flags, the compression level and the system.
func usualGzipHeader(h []byte) bool {
	return len(h) >= 10 && h[3] < 0x20 && (h[8] == 0 || h[8] == 2 || h[8] == 4) && (h[9] < 20 || h[9] == 255)
}

func inflate(out io.Writer, data []byte) (Layer, error) {
	layer, in := Layer{Kind: Gzip}, bytes.NewReader(data)
	z, err := gzip.NewReader(in)
	if err != nil {
		return layer, err
	}
	layer.Name, layer.Time = z.Name, max(z.ModTime.Unix(), 0)
	buffer := make([]byte, 32<<10)
	for {
		z.Multistream(false)
		// Hiding WriteTo leaves the one way of reading that honours Multistream.
		_, err := io.CopyBuffer(out, struct{ io.Reader }{z}, buffer)
		if err != nil || in.Len() == 0 {
			return layer, err
		}
		if !bytes.HasPrefix(data[len(data)-in.Len():], []byte(gzipMagic)) {
			return layer, errRaw // unwrapping would lose what follows
		}
		if err := z.Reset(in); err != nil {
			return layer, err
		}
	}
}

// A sink counts up to limit bytes, and holds them while they are at most keep.
type sink struct {
	data              []byte
	size, keep, limit int
}

func (s *sink) Write(b []byte) (int, error) {
	s.size += len(b)
	if s.size > s.limit {
		return 0, tooLarge("what the gzip file expands to", s.limit)
	}
	if s.size <= s.keep {
		s.data = append(s.data, b...)
	}
	return len(b), nil
}

func wrapGzip(state []byte, layer Layer) ([]byte, error) {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	z.Name, z.ModTime = layer.Name, time.Unix(layer.Time, 0)
	if _, err := z.Write(state); err != nil {
		return nil, err
	}
	err := z.Close()
	return out.Bytes(), err
}
