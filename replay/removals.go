package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A branch knows its parent and not its forks, so Remove cannot pass those on without
// reading every branch. It leaves a removal instead, which whoever reads the tree follows.
// If B left A at 100 and C left B at 300, the removal of B says "A, 100". C is still
// stored as a fork of B at 300, and is read as one of A at 100.
type removal = schema.Removal[Frame]

// defaultRemovalsKept is how many of a recording's latest removals are never forgotten.
const defaultRemovalsKept = 1024

// noteRemovals adds to c the removal of branches of r, and returns the last one's serial number.
func noteRemovals(ctx context.Context, g refs.Getter, root objects.ID, c *change, r *recording, gone []*branch) (int64, error) {
	ref, err := refs.Last(ctx, g, root, schema.RemovalsOf(r.Identity))
	if err != nil {
		return 0, err
	}
	last, _ := schema.ParseRemoval[Frame](ref.Name)
	for _, b := range gone {
		last = removal{Recording: r.Identity, Serial: last.Serial + 1, Branch: b.Identity, Parent: b.Parent, Fork: b.Fork}
		c.set(last.Ref(), objects.ID{}, r.HeaderID)
	}
	return last.Serial, nil
}

// A storedRemoval is a removal with its ref's target.
type storedRemoval struct {
	removal
	target objects.ID
}

func (r storedRemoval) unset(c *change) { c.set(r.Ref(), r.target, objects.ID{}) }

// readRemovals returns a recording's removals, the oldest first. If pages of them are
// lost, it returns the rest with ErrCorrupt.
func readRemovals(ctx context.Context, g refs.Getter, root objects.ID, recording schema.Identity) (found []storedRemoval, failure error) {
	for ref, err := range refs.ListPastDamage(ctx, g, root, schema.RemovalsOf(recording)) {
		if err != nil {
			failure = err
		}
		r, ok := schema.ParseRemoval[Frame](ref.Name)
		if ok {
			found = append(found, storedRemoval{r, ref.ID})
		}
	}
	return found, failure
}

// followRemovals passes each fork of a removed branch to its nearest ancestor that is left.
func (t *tree) followRemovals(removals []storedRemoval) {
	t.removals = removals
	if len(removals) == 0 {
		return
	}
	removed := map[schema.Identity]removal{}
	for _, r := range removals {
		removed[r.Branch] = r.removal
	}
	for _, b := range t.branches {
		delete(removed, b.Identity) // a recovery has brought it back
	}
	for _, b := range t.branches {
		if b.passOn(removed) {
			t.passedOn = append(t.passedOn, b)
		}
	}
}

// passOn makes b a fork of its nearest ancestor that is left, and reports whether its parent was removed.
func (b *branch) passOn(removed map[schema.Identity]removal) bool {
	r, ok := followRemoval(removed, b.Parent)
	if !ok {
		return false
	}
	b.Parent, b.Fork = r.Parent, min(b.Fork, r.Fork)
	if b.Parent == b.Identity { // two copies of the store disagreed on which is the fork
		b.Parent, b.Fork = schema.Identity{}, 0
	}
	return true
}

// followRemoval returns the removal of a branch, with a Parent that was not removed. It
// shortens the removals on its way, so that a long line of them is followed once.
func followRemoval(removed map[schema.Identity]removal, id schema.Identity) (removal, bool) {
	var line []removal
	for {
		r, ok := removed[id]
		if !ok {
			break
		}
		delete(removed, id) // so that a circle ends
		line, id = append(line, r), r.Parent
	}
	if len(line) == 0 {
		return removal{}, false
	}
	fork := line[len(line)-1].Fork
	for _, r := range slices.Backward(line) {
		fork = min(fork, r.Fork)
		r.Parent, r.Fork = id, fork
		removed[r.Branch] = r
	}
	return removed[line[0].Branch], true
}

// forgetOldRemovals drops all but the latest removals of a recording, and stores the forks
// as they are read. That reads every branch, so it waits until there are at least as many
// removals to drop. Each removal thus pays for one branch at most.
func (s *Store) forgetOldRemovals(ctx context.Context, name string) error {
	err := s.update(ctx, objects.TxOptions{}, func(tx *objects.Tx, root objects.ID, c *change) error {
		r, err := findRecording(ctx, tx, root, name)
		if err != nil {
			return err
		}
		removals, err := readRemovals(ctx, tx, root, r.Identity)
		if err != nil {
			return err
		}
		old := removals[:max(0, len(removals)-s.removalsKept)]
		branches, err := countBranches(ctx, tx, root, schema.RecordingRef(name), len(old)+1)
		if err != nil || branches > len(old) {
			return err
		}
		t, err := readTree(ctx, tx, root, name)
		if err != nil || len(t.removals) < len(removals) {
			return err
		}
		for _, b := range t.passedOn {
			if err := b.put(ctx, tx, c); err != nil {
				return err
			}
		}
		for _, r := range old {
			r.unset(c)
		}
		return nil
	})
	if errors.Is(err, ErrNotFound) || backend.IsOverLimit(err) {
		return nil // the recording is gone, or a later removal tries again
	}
	return err
}

// undoRemovals forgets the removals of the branches that a sync brings back. Their
// forks stay where they were passed to, so it returns those to be stored.
func (t *tree) undoRemovals(c *change, present map[schema.Identity]*branch) (forks []*branch) {
	for _, r := range t.removals {
		if present[r.Branch] != nil {
			r.unset(c)
			forks = t.passedOn
		}
	}
	return forks
}
