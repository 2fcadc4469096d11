package objects_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

func TestARepackLaysOutDescendantsInOrderAndTheirHeadsSideBySide(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s := open(t, objects.Dir(dir))
	root := pack.Object{Kind: 1}
	check(t, s.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		for _, leaves := range [][]int{{1, 2}, {3, 4}, {5, 6}} {
			head, err := putTree(ctx, tx, leaves)
			check(t, err)
			root.Links = append(root.Links, head)
		}
		return tx.Commit(ctx, func(objects.ID) (objects.ID, error) { return tx.Put(ctx, root, pack.Hint{}) })
	}))
	heads := root.Links
	check(t, s.Collect(ctx, objects.CollectOptions{Repack: true, Order: []objects.ID{heads[2], heads[0], heads[1]}}))

	files, err := filepath.Glob(filepath.Join(dir, "packs", "*.pack"))
	if check(t, err); len(files) != 1 {
		t.Fatalf("the repack left %v", files)
	}
	data, err := os.ReadFile(files[0])
	check(t, err)
	reader, err := pack.NewReader(bytes.NewReader(data), int64(len(data)), pack.ReaderOptions{})
	check(t, err)
	var want []objects.ID
	for _, n := range []int{5, 6, 1, 2, 3, 4} {
		want = append(want, leaf(n).ID())
	}
	for ordinal, id := range append(append(want, heads...), root.ID()) {
		got, ok, err := reader.Find(id)
		if check(t, err); !ok || got != ordinal {
			t.Errorf("the object that belongs at %d is at %d (found: %v)", ordinal, got, ok)
		}
	}
}
