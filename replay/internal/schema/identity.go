package schema

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/reel/reel/internal/storage/wire"
)

// An Identity tells recordings, and branches, apart whatever they are named. It is
// random, and survives a rename or a sync.
type Identity [12]byte

// NewIdentity returns a random Identity.
func NewIdentity() (id Identity) {
	_, _ = rand.Read(id[:]) // documented never to fail
	return id
}

func (id Identity) String() string { return hex.EncodeToString(id[:]) }

func readIdentity(r *wire.Reader) (id Identity) {
	copy(id[:], r.Take(len(id)))
	return id
}
