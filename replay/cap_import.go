package replay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/objects"
)

// An addition is an edit that adds new recordings to whichever store it is given.
type addition func(s *Store, tx *objects.Tx, root objects.ID, c *change) error

var errSizeUnknown = errors.New("the size of the write is not known yet")

// addAtOnce commits an addition of any size. Making room pack by pack could evict
// recordings for a write that turns out too large for the cap anyway. So if it needs
// room, and there is anything to lose, it finds the whole size and starts again.
func (cp *capPolicy) addAtOnce(ctx context.Context, add addition) error {
	var current *objects.Tx
	var whole int64
	sizeMatters := true
	options := objects.TxOptions{MakeRoom: func(ctx context.Context, need int64) (int64, error) {
		if sizeMatters && cp.hasUnpinned(ctx) {
			return 0, errSizeUnknown
		}
		sizeMatters = false
		return cp.makeRoom(ctx, request{need: need, later: max(0, whole-current.Written()-need), limitOf: packLimit})
	}}
	write := func(tx *objects.Tx, root objects.ID, c *change) error {
		current = tx
		return add(cp.store, tx, root, c)
	}
	err := cp.store.update(ctx, options, write)
	if !errors.Is(err, errSizeUnknown) {
		return err
	}
	whole, err = cp.sizeOf(ctx, add)
	if err != nil {
		return err
	}
	sizeMatters = false
	return cp.store.update(ctx, options, write)
}

// hasUnpinned reports whether there may be a recording that the cap can take from.
func (cp *capPolicy) hasUnpinned(ctx context.Context) bool {
	var trees []*tree
	err := cp.store.objects.Read(ctx, func(root objects.ID) error {
		v, err := cp.store.survey(ctx, cp.store.objects, root, "")
		if err == nil {
			trees = v.trees
		}
		return err
	})
	return err != nil || slices.ContainsFunc(trees, func(t *tree) bool { return !t.Pinned })
}

// sizeOf makes an addition to an empty store in a temporary folder, and returns what
// it takes there. It gives up, and returns the cap, once that is more than the cap.
func (cp *capPolicy) sizeOf(ctx context.Context, add addition) (int64, error) {
	limit := cp.store.Cap()
	dir, err := os.MkdirTemp("", "reel-import-")
	if err != nil {
		return 0, fmt.Errorf("find out whether the import fits under the cap: %w", err)
	}
	defer os.RemoveAll(dir)
	// The margins take less than half of a cap.
	trial, err := Open(ctx, objects.Dir(dir), Options{Create: true, Cap: max(2*limit, NoCap), Now: cp.store.options.Now})
	if err != nil {
		return 0, fmt.Errorf("find out whether the import fits under the cap: %w", err)
	}
	defer trial.Close()
	err = trial.update(ctx, objects.TxOptions{}, func(tx *objects.Tx, root objects.ID, c *change) error { return add(trial, tx, root, c) })
	if backend.IsOverLimit(err) {
		return limit, nil
	}
	return trial.budget().Stored, err
}
