package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// The kinds of object. Kind 1 is a page of refs.
const (
	kindState pack.Kind = iota + 2
	kindBlob
	kindChunk
	kindTable
	kindHeader
	kindRecording
	kindBranch
)

var kindNames = map[pack.Kind]string{
	kindState: "state", kindBlob: "blob", kindChunk: "log chunk", kindTable: "table page",
	kindHeader: "header", kindRecording: "recording", kindBranch: "branch",
}

// read gets an object that must be of a kind, and decodes it.
func read[T any](ctx context.Context, g refs.Getter, id objects.ID, kind pack.Kind, decode func(pack.Object) (T, error)) (T, error) {
	var none T
	o, err := g.Get(ctx, id)
	if err != nil {
		return none, err
	}
	if err := expect(o, id, kind); err != nil {
		return none, err
	}
	v, err := decode(o)
	if err != nil {
		return none, fmt.Errorf("%w: %s %s: %w", ErrCorrupt, kindNames[kind], id, err)
	}
	return v, nil
}

func expect(o pack.Object, id objects.ID, kind pack.Kind) error {
	if o.Kind != kind || (kind == kindState || kind == kindBlob) && len(o.Links) > 0 {
		return fmt.Errorf("%w: object %s is not a %s", ErrCorrupt, id, kindNames[kind])
	}
	return nil
}

func readBlob(ctx context.Context, g refs.Getter, id objects.ID) ([]byte, error) {
	return read(ctx, g, id, kindBlob, func(o pack.Object) ([]byte, error) { return o.Body, nil })
}

func putBlob(ctx context.Context, tx *objects.Tx, data []byte) (objects.ID, error) {
	return tx.Put(ctx, pack.Object{Kind: kindBlob, Body: data}, pack.Hint{})
}
