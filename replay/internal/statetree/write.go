package statetree

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/internal/storage/objectbridge"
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

// Copy stores a state that from has, in the form that it has there. From must be
// safe for concurrent use.
func (w Writer) Copy(ctx context.Context, from refs.Getter, id, like objects.ID) error {
	has, err := w.Tx.Has(id, w.Spare)
	if err != nil {
		return err
	}
	if has {
		isTree, err := objectbridge.OfTx(w.Tx).HasLinks(ctx, id)
		if err != nil || !isTree {
			return err
		}
	}
	return w.putFromRoot(ctx, from, id, like)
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
	for batch := range slices.Chunk(list, maxReaders*changesPerReader) {
		if err := w.putChanges(ctx, from, batch); err != nil {
			return err
		}
	}
	return nil
}

// changesPerReader is how many pieces in a row one goroutine fetches. Pieces in a row
// share blocks, which two goroutines would each fetch.
const changesPerReader = 128

// putChanges stores those of some changes that the transaction lacks. It fetches
// several at once, since each has to be decoded and hashed.
func (w Writer) putChanges(ctx context.Context, from refs.Getter, changes []Change) error {
	var lacking []Change
	for _, c := range changes {
		has, err := w.Tx.Has(c.id, w.Spare)
		if err != nil {
			return err
		}
		if !has {
			lacking = append(lacking, c)
		}
	}
	fetched := make([]pack.Object, len(lacking))
	readers, reading := errgroup.WithContext(ctx)
	for start := 0; start < len(lacking); start += changesPerReader {
		end := min(start+changesPerReader, len(lacking))
		readers.Go(func() error { return fetch(reading, from, lacking[start:end], fetched[start:end]) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for i, c := range lacking {
		if err := w.putObject(ctx, fetched[i], c.id, c.Like); err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, from refs.Getter, changes []Change, into []pack.Object) (err error) {
	for i, c := range changes {
		into[i], err = from.Get(ctx, c.id)
		if err == nil && c.level == 0 {
			err = checkPiece(into[i], c.part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w Writer) putObject(ctx context.Context, o pack.Object, id, like objects.ID) error {
	hint := pack.Hint{ID: id, Spare: w.Spare}
	if !like.IsZero() {
		hint.Like = []objects.ID{like}
	}
	_, err := w.Tx.Put(ctx, o, hint)
	return err
}
