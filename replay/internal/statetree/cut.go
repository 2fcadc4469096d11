package statetree

import "github.com/zeebo/xxh3"

// These numbers decide the IDs of states, so they are part of the format.
const (
	// MaxWhole is the size of the largest state that is stored as one object.
	MaxWhole = 1 << 20

	// maxFine is the size of the largest state that is cut finely.
	maxFine = 8 << 20
	// No grain has pieces outside these bounds, but for a state's last.
	minPiece = 1 << 10
	maxPiece = 32 << 10
	// window is how many of the bytes before a place decide whether it is a cut.
	window = 64

	minChildren = 8
	maxChildren = 64
	// Past minChildren, one child in 1<<groupBits is the last of its node.
	groupBits = 3
)

// A grain says how large pieces are. With 12, they are from 4 KiB (1<<12) to eight
// times that, and 8 KiB on average.
//
// A piece that changes costs its whole size once in each pack, which speaks for small
// pieces. Each costs a read a look-up and a hash, which speaks for large ones once a
// state is large enough for that time to matter.
type grain uint

const (
	fine   grain = 10
	coarse grain = 12
)

func grainOf(state []byte) grain {
	if len(state) <= maxFine {
		return fine
	}
	return coarse
}

// gear gives each byte a random number, for a rolling hash.
var gear = func() (table [256]uint64) {
	for i := range table {
		table[i] = xxh3.Hash([]byte{byte(i)})
	}
	return table
}()

// pieceSize returns the size of the piece that rest starts with. It looks at no byte
// past that piece, so equal bytes make an equal piece wherever they are.
func (g grain) pieceSize(rest []byte) int {
	least, most := 1<<g, 8<<g
	if len(rest) <= least {
		return len(rest)
	}
	rest = rest[:min(len(rest), most)]
	cutBelow := uint64(1) << (64 - g)
	var hash uint64
	for _, b := range rest[least-window : least] {
		hash = hash<<1 + gear[b]
	}
	for i, b := range rest[least:] {
		if hash < cutBelow {
			return least + i
		}
		hash = hash<<1 + gear[b]
	}
	return len(rest)
}

// groupSize returns how many of the parts go under the next node. It goes by their
// sizes, which most changes leave alone, so that a tree keeps its shape.
func groupSize(parts []part) int {
	const scatter = 0x9e3779b97f4a7c15
	most := min(len(parts), maxChildren)
	for n := minChildren; n < most; n++ {
		if uint64(parts[n-1].size)*scatter>>(64-groupBits) == 0 {
			return n
		}
	}
	return most
}
