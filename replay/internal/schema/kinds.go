package schema

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// The kinds of object.
const (
	KindRefPage pack.Kind = iota + 1 // of package refs
	KindState
	KindBlob
	KindChunk
	KindTable
	KindHeader
	KindRecording
	KindBranch
	KindPiece // of a large state
)

// VitalKinds are those that a store keeps twice: all that names or describes a
// recording, and start states. Keyframes are states too, but are stored as spare. Of a
// large start state, that is its nodes and not its pieces.
var VitalKinds = []pack.Kind{KindRefPage, KindState, KindTable, KindHeader, KindRecording, KindBranch}

var kindNames = map[pack.Kind]string{
	KindState: "state", KindBlob: "blob", KindChunk: "log chunk", KindTable: "table page",
	KindHeader: "header", KindRecording: "recording", KindBranch: "branch", KindPiece: "piece of a state",
}

// Read gets an object that must be of a kind, and decodes it.
func Read[T any](ctx context.Context, g refs.Getter, id objects.ID, kind pack.Kind, decode func(pack.Object) (T, error)) (T, error) {
	var none T
	o, err := g.Get(ctx, id)
	if err != nil {
		return none, err
	}
	if err := Expect(o, id, kind); err != nil {
		return none, err
	}
	v, err := decode(o)
	if err != nil {
		return none, fmt.Errorf("%w: %s %s: %w", pack.ErrCorrupt, kindNames[kind], id, err)
	}
	return v, nil
}

// Expect fails with [pack.ErrCorrupt] unless an object is of a kind.
func Expect(o pack.Object, id objects.ID, kind pack.Kind) error {
	if o.Kind != kind || (kind == KindPiece || kind == KindBlob) && len(o.Links) > 0 {
		return fmt.Errorf("%w: object %s is not a %s", pack.ErrCorrupt, id, kindNames[kind])
	}
	return nil
}

// ReadBlob returns the bytes of a blob.
func ReadBlob(ctx context.Context, g refs.Getter, id objects.ID) ([]byte, error) {
	return Read(ctx, g, id, KindBlob, func(o pack.Object) ([]byte, error) { return o.Body, nil })
}

// PutBlob stores bytes as a blob.
func PutBlob(ctx context.Context, tx *objects.Tx, data []byte) (objects.ID, error) {
	return tx.Put(ctx, pack.Object{Kind: KindBlob, Body: data}, pack.Hint{})
}

// LastFrame leaves room for arithmetic on any frame that is read from a file.
const LastFrame = 1 << 60
