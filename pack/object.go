package pack

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"sync"

	"github.com/zeebo/blake3"
)

// The limits of one object.
const (
	MaxBody  = 1 << 30
	MaxLinks = 1 << 20
)

var (
	// ErrNotFound reports an object that the pack does not hold.
	ErrNotFound = errors.New("object not found")
	// ErrCorrupt reports stored bytes that are not the ones written.
	ErrCorrupt = errors.New("corrupt data")
	// ErrNewerFormat reports an intact file that a later version wrote.
	ErrNewerFormat = errors.New("written in a newer format")
)

const idSize = 32

// An ID names an object by its content.
type ID [idSize]byte

// String returns the ID in hexadecimal.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// IsZero reports whether id is the zero ID, which names no object.
func (id ID) IsZero() bool { return id == ID{} }

// A Kind says how to read an object's body. Its values are the caller's to choose.
type Kind uint8

// An Object is a body and the IDs of the objects that it keeps alive.
type Object struct {
	Kind  Kind
	Links []ID
	Body  []byte
}

var hashers = sync.Pool{New: func() any { return blake3.New() }}

// ID returns the BLAKE3 hash of the object's envelope: its body, its links,
// the number of links and its kind. The body comes first so that it is hashed
// where it lies, aligned for the vector code.
func (o Object) ID() ID {
	h := hashers.Get().(*blake3.Hasher)
	defer hashers.Put(h)
	h.Reset()
	_, _ = h.Write(o.Body)
	for i := range o.Links {
		_, _ = h.Write(o.Links[i][:])
	}
	var end [5]byte
	binary.LittleEndian.PutUint32(end[:], uint32(len(o.Links)))
	end[4] = byte(o.Kind)
	_, _ = h.Write(end[:])
	var id ID
	h.Sum(id[:0])
	return id
}
