package statefile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// An rzip file is the magic, a version, '#', the chunk size in 4 bytes and the
// total size in 8. Then come the chunks, each compressed alone, after its length.
const (
	rzipMagic      = "#RZIPv"
	rzipHeaderSize = 20
	rzipZlib       = 1
	rzipZstd       = 2
)

var le = binary.LittleEndian

func peelRzip(data []byte, limit int) ([]byte, Layer, error) {
	if len(data) >= 8 && data[7] != '#' {
		return nil, Layer{}, errRaw
	}
	if len(data) < rzipHeaderSize {
		return nil, Layer{}, damaged(Rzip, "it ends in its header")
	}
	chunkSize, total := le.Uint32(data[8:]), le.Uint64(data[12:])
	layer := Layer{Kind: Rzip, Version: int(data[6]), ChunkSize: int(min(chunkSize, MaxSize))}
	switch {
	case layer.Version != rzipZlib && layer.Version != rzipZstd:
		return nil, layer, fmt.Errorf("the rzip file has version %d, and only versions 1 and 2 can be read", layer.Version)
	case total > uint64(limit):
		return nil, layer, tooLarge("what the rzip file expands to", limit)
	case chunkSize == 0:
		return nil, layer, damaged(Rzip, "its chunk size is 0")
	}
	open, done, err := chunkOpener(layer.Version)
	if err != nil {
		return nil, layer, err
	}
	defer done()

	// The buffer grows as chunks decode, since the total is only a claim.
	var out bytes.Buffer
	for data = data[rzipHeaderSize:]; out.Len() < int(total); {
		if len(data) < 4 || uint64(le.Uint32(data)) > uint64(len(data)-4) {
			return nil, layer, damaged(Rzip, fmt.Sprintf("it ends after %d bytes of %d", out.Len(), total))
		}
		chunk := data[4:][:le.Uint32(data)]
		data = data[4+len(chunk):]
		most := int64(min(layer.ChunkSize, int(total)-out.Len()))
		r, err := open(bytes.NewReader(chunk))
		if err != nil {
			return nil, layer, damaged(Rzip, err.Error())
		}
		if n, err := out.ReadFrom(io.LimitReader(r, most+1)); err != nil {
			return nil, layer, damaged(Rzip, err.Error())
		} else if n == 0 || n > most {
			return nil, layer, damaged(Rzip, "a chunk's size disagrees with the header")
		}
	}
	if len(data) > 0 {
		return nil, layer, damaged(Rzip, fmt.Sprintf("%d bytes follow its last chunk", len(data)))
	}
	return out.Bytes(), layer, nil
}

// chunkOpener returns a function that decompresses one chunk after another.
func chunkOpener(version int) (open func(io.Reader) (io.Reader, error), done func(), err error) {
	if version == rzipZlib {
		return func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }, func() {}, nil
	}
	z, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, nil, err
	}
	return func(r io.Reader) (io.Reader, error) { return z, z.Reset(r) }, z.Close, nil
}

func wrapRzip(state []byte, layer Layer) ([]byte, error) {
	if layer.ChunkSize <= 0 || layer.ChunkSize > MaxSize {
		return nil, fmt.Errorf("cannot write rzip with chunks of %d bytes", layer.ChunkSize)
	}
	var z interface {
		io.WriteCloser
		Reset(io.Writer)
	}
	switch layer.Version {
	case rzipZlib:
		z = zlib.NewWriter(nil)
	case rzipZstd:
		var err error
		if z, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("cannot write rzip version %d", layer.Version)
	}
	out := append([]byte(rzipMagic), byte(layer.Version), '#')
	out = le.AppendUint64(le.AppendUint32(out, uint32(layer.ChunkSize)), uint64(len(state)))
	var packed bytes.Buffer
	for chunk := range slices.Chunk(state, layer.ChunkSize) {
		packed.Reset()
		z.Reset(&packed)
		if _, err := z.Write(chunk); err != nil {
			return nil, err
		}
		if err := z.Close(); err != nil {
			return nil, err
		}
		out = append(le.AppendUint32(out, uint32(packed.Len())), packed.Bytes()...)
	}
	return out, nil
}
