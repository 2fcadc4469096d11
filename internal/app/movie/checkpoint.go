package movie

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// A checkpoint is the header of a state within a RetroArch replay of version 2. Its
// payload follows, and takes storedSize bytes.
type checkpoint struct {
	compression, encoding         uint64
	size, encodedSize, storedSize uint64
}

func readCheckpoint(c *stream) checkpoint {
	return checkpoint{c.uint(1), c.uint(1), c.uint(4), c.uint(4), c.uint(4)}
}

// A blockLayout says how a block stream divides a state.
type blockLayout struct {
	blockSize     uint64 // in bytes
	perSuperblock uint64 // in blocks
}

// decode returns the state of a replay's first checkpoint. Later ones may use
// the blocks of those before them.
func (cp checkpoint) decode(payload io.Reader, layout blockLayout) ([]byte, error) {
	if cp.size > MaxSize || cp.encodedSize > MaxSize {
		return nil, tooLarge("it")
	}
	encoded, err := cp.decompress(payload)
	switch {
	case err != nil:
		return nil, err
	case uint64(len(encoded)) != cp.encodedSize:
		return nil, fmt.Errorf("it is damaged: it does not hold the %d bytes that it declares", cp.encodedSize)
	case cp.size == 0:
		return nil, nil
	case cp.encoding == 1:
		return decodeBlocks(encoded, layout, cp.size)
	case cp.encoding != 0:
		return nil, fmt.Errorf("it has the unknown encoding %d", cp.encoding)
	case cp.size != cp.encodedSize:
		return nil, fmt.Errorf("it is damaged: it has %d bytes and declares %d", cp.encodedSize, cp.size)
	}
	return encoded, nil
}

func (cp checkpoint) decompress(r io.Reader) ([]byte, error) {
	switch cp.compression {
	case 0:
	case 1:
		z, err := zlib.NewReader(r)
		if err != nil {
			return nil, damaged("it", err)
		}
		r = z
	case 2:
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxSize))
		if err != nil {
			return nil, err
		}
		defer z.Close()
		r = z
	default:
		return nil, fmt.Errorf("it has the unknown compression %d", cp.compression)
	}
	data := bytes.NewBuffer(make([]byte, 0, cp.encodedSize+1+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(r, int64(cp.encodedSize)+1)); err != nil {
		return nil, damaged("it", err)
	}
	return data.Bytes(), nil
}

// The tokens of a block stream.
const (
	tokenStart = iota
	tokenBlock
	tokenSuperblock
	tokenSequence
)

var errBlockStream = errors.New("its block stream is damaged")

func decodeBlocks(encoded []byte, layout blockLayout, size uint64) ([]byte, error) {
	p := &msgpack{cursor{data: encoded}}
	if layout.blockSize == 0 || layout.perSuperblock == 0 || p.number() != tokenStart {
		return nil, errBlockStream
	}
	p.number() // the frame
	// A superblock is kept as its place in the stream, and read at each use.
	blocks, superblocks := map[uint64][]byte{}, map[uint64]msgpack{}
	for !p.short {
		if len(blocks)+len(superblocks) > 1<<22 {
			return nil, fmt.Errorf("%w: it has too many blocks", errBlockStream)
		}
		switch p.number() {
		case tokenBlock:
			id := p.number()
			blocks[id] = p.bytes()
			if uint64(len(blocks[id])) != layout.blockSize {
				return nil, errBlockStream
			}
		case tokenSuperblock:
			id := p.number()
			if p.array() != layout.perSuperblock {
				return nil, errBlockStream
			}
			superblocks[id] = *p
			for i := uint64(0); i < layout.perSuperblock && !p.short; i++ {
				p.number()
			}
		case tokenSequence:
			return assemble(p, blocks, superblocks, layout, size)
		default:
			return nil, errBlockStream
		}
	}
	return nil, errBlockStream
}

// assemble lays out the superblocks that p lists. Block 0 and superblock 0 are zeros.
func assemble(p *msgpack, blocks map[uint64][]byte, superblocks map[uint64]msgpack, layout blockLayout, size uint64) ([]byte, error) {
	span := min(layout.blockSize*layout.perSuperblock, size)
	count := p.array()
	if count < (size+span-1)/span || count > uint64(len(p.data)) {
		return nil, errBlockStream
	}
	state := make([]byte, size)
	for start := uint64(0); start < size; start += span {
		id := p.number()
		ids, known := superblocks[id]
		if p.short || !known && id != 0 {
			return nil, fmt.Errorf("%w: superblock %d is missing", errBlockStream, id)
		}
		for at := start; known && at < min(start+span, size); at += layout.blockSize {
			id := ids.number()
			if blocks[id] == nil && id != 0 {
				return nil, fmt.Errorf("%w: block %d is missing", errBlockStream, id)
			}
			copy(state[at:], blocks[id])
		}
	}
	return state, nil
}

// msgpack reads the three kinds of MessagePack value that a block stream uses.
// A value of another kind counts as the end of the data.
type msgpack struct{ cursor }

func (p *msgpack) bigEndian(size uint64) uint64 {
	var n uint64
	for _, b := range p.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (p *msgpack) fail() uint64 {
	p.data, p.short = nil, true
	return 0
}

func (p *msgpack) number() uint64 {
	switch tag := p.uint(1); {
	case tag < 0x80:
		return tag
	case tag >= 0xcc && tag <= 0xd3: // unsigned and then signed, of 1, 2, 4 and 8 bytes
		return p.bigEndian(1 << (tag & 3))
	}
	return p.fail()
}

func (p *msgpack) bytes() []byte {
	tag := p.uint(1)
	if tag >= 0xc4 && tag <= 0xc6 {
		return p.take(p.bigEndian(1 << (tag - 0xc4)))
	}
	p.fail()
	return nil
}

// array returns the number of values that follow.
func (p *msgpack) array() uint64 {
	switch tag := p.uint(1); {
	case tag&0xf0 == 0x90:
		return tag & 0x0f
	case tag == 0xdc || tag == 0xdd:
		return p.bigEndian(2 << (tag - 0xdc))
	}
	return p.fail()
}
