package statetree

import (
	"context"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A Writer stores states in a transaction, which may then link to them. It is not
// safe for concurrent use.
//
// Its methods take like, the ID of the state before or zero. The transaction must be
// free to link to that state and all below it: see [objects.Tx]. What the two share is
// then not looked at. All else is, since a root that is stored may have lost its pieces.
type Writer struct {
	Store *objects.Store
	Tx    *objects.Tx // of Store
	// Spare is as in [pack.Hint].
	Spare bool
}

// Put stores a state that is in memory.
func (w Writer) Put(ctx context.Context, s *State, like objects.ID) error {
	return w.putFromRoot(ctx, s, s.ID, like)
}

// Copy stores a state that from has, in the form that it has there.
func (w Writer) Copy(ctx context.Context, from refs.Getter, id, like objects.ID) error {
	has, err := w.Tx.Has(id, w.Spare)
	if err != nil {
		return err
	}
	if has {
		isTree, err := w.isTree(ctx, id)
		if err != nil || !isTree {
			return err
		}
	}
	return w.putFromRoot(ctx, from, id, like)
}

// isTree is for a state that the transaction has.
func (w Writer) isTree(ctx context.Context, id objects.ID) (bool, error) {
	info, err := w.Store.Stat(ctx, id)
	if err == nil {
		return info.HasLinks, nil
	}
	o, err := w.Tx.Get(ctx, id)
	return len(o.Links) > 0, err
}

func (w Writer) putFromRoot(ctx context.Context, from refs.Getter, id, like objects.ID) error {
	o, err := from.Get(ctx, id)
	if err != nil {
		return err
	}
	if len(o.Links) == 0 {
		if err := schema.Expect(o, id, schema.KindState); err != nil {
			return err
		}
		return w.putObject(ctx, o, id, like)
	}
	root, err := decodeNode(o, id, 0)
	if err != nil {
		return err
	}
	list, err := changes(ctx, from, root.part, w.Tx, like)
	if err != nil {
		return err
	}
	for _, c := range list {
		if err := w.putChange(ctx, from, c); err != nil {
			return err
		}
	}
	return nil
}

func (w Writer) putChange(ctx context.Context, from refs.Getter, c Change) error {
	has, err := w.Tx.Has(c.id, w.Spare)
	if has || err != nil {
		return err
	}
	o, err := from.Get(ctx, c.id)
	if err == nil && c.level == 0 {
		err = checkPiece(o, c.part)
	}
	if err != nil {
		return err
	}
	return w.putObject(ctx, o, c.id, c.Like)
}

func (w Writer) putObject(ctx context.Context, o pack.Object, id, like objects.ID) error {
	hint := pack.Hint{ID: id, Spare: w.Spare}
	if !like.IsZero() {
		hint.Like = []objects.ID{like}
	}
	_, err := w.Tx.Put(ctx, o, hint)
	return err
}
