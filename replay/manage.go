package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// Move durably renames a recording, if both Branches are empty, or a branch
// within its recording. Stores that have synced still know it for the same one.
func (s *Store) Move(ctx context.Context, from, to Name) error {
	for _, name := range []Name{from, to} {
		if _, err := name.resolve(); err != nil {
			return err
		}
	}
	if (from.Branch == "") != (to.Branch == "") || from.Branch != "" && from.Recording != to.Recording {
		return fmt.Errorf("%w: cannot move %s to %s: a recording can be renamed, or a branch within its recording", ErrBadName, from, to)
	}
	if err := s.settleBatches(ctx, from.Recording); err != nil {
		return err
	}
	// A journal names its branch in messages, so none is left under the old name.
	if err := s.sealAbandonedJournals(ctx); err != nil {
		return err
	}
	return s.updateEvenIfFull(ctx, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		t, err := readTree(ctx, tx, root, from.Recording)
		if err != nil {
			return err
		}
		if err := requireFree(ctx, tx, root, to.ref(), fmt.Sprintf("%q", to)); err != nil {
			return err
		}
		if from.Branch != "" {
			b, err := findBranch(ctx, tx, root, from)
			if err != nil {
				return err
			}
			c.set(from.ref(), b.object, objects.ID{})
			c.set(to.ref(), objects.ID{}, b.object)
			return s.requireIdle(ctx, true, b)
		}
		t.unsetNames(c)
		c.set(schema.RecordingRef(to.Recording), objects.ID{}, t.object)
		c.set(schema.IdentityRef(t.Identity)+to.Recording, objects.ID{}, t.object)
		for _, b := range t.branches {
			c.set(Name{to.Recording, b.name.Branch}.ref(), objects.ID{}, b.object)
		}
		return s.requireIdle(ctx, true, t.branches...)
	})
}

// Pin durably says whether a recording is protected from thinning and eviction.
func (s *Store) Pin(ctx context.Context, recording string, pinned bool) error {
	return s.updateEvenIfFull(ctx, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		r, err := findRecording(ctx, tx, root, recording)
		if err != nil || r.Pinned == pinned {
			return err
		}
		r.Pinned = pinned
		return r.put(ctx, tx, c)
	})
}
