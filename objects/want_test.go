package objects

import (
	"slices"
	"testing"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/pack"
)

func TestAWalkOfMillionsOfLinksHoldsFew(t *testing.T) {
	ctx := t.Context()
	s, err := Open(ctx, Dir(t.TempDir()), Options{Create: true})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	// Each object links to the one before, and then 100,000 times to a leaf.
	err = s.Update(ctx, TxOptions{}, func(tx *Tx) error {
		leaf, err := tx.Put(ctx, pack.Object{Kind: 1}, pack.Hint{})
		top := leaf
		for i := 0; i < 6 && err == nil; i++ {
			top, err = tx.Put(ctx, pack.Object{Kind: 1, Links: append([]ID{top}, slices.Repeat([]ID{leaf}, 100_000)...)}, pack.Hint{})
		}
		if err != nil {
			return err
		}
		return tx.Commit(ctx, func(ID) (ID, error) { return top, nil })
	})
	if err != nil {
		t.Fatal(err)
	}
	var w walk
	w.add([]objectbridge.Want{following(objectbridge.Want{ID: s.view().root, Follow: []pack.Kind{1}})})
	p, err := w.pass(ctx, &scout{view: s.view(), atHand: func(byteRange) (bool, bool) { return true, false }}, 1, roundBytes)
	if err != nil || len(p.leaves) != maxWidth || len(w.stack) > maxBelow {
		t.Errorf("a pass gave %d leaves and left %d wants: %v", len(p.leaves), len(w.stack), err)
	}
}
