package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// maxConflicts bounds how often a change is worked out again because another
// writer moved one of its refs first.
const maxConflicts = 200

// An edit works out a change to the refs under root, putting the objects it needs.
type edit func(tx *objects.Tx, root objects.ID, c *change) error

// A change is what one commit does to the refs. Renaming a branch is a change of
// two updates: the old name from its ID to none, and the new name from none to that ID.
type change struct {
	updates []refs.Update
	// emptied names recordings of which no branch may be left afterwards.
	emptied []string
	// rechecks fail with refs.ErrConflict if a later root than the edit saw has
	// gained something that matters, under a name that the edit cannot know.
	rechecks []func(root objects.ID) error
}

func (c *change) set(ref string, old, to objects.ID) {
	c.updates = append(c.updates, refs.Update{Name: ref, Old: old, New: to})
}

// coalesce makes one update of those that set a ref in turn, as a removal and then a
// newcomer of that name do. A guard on such a ref is part of the first of them.
func (c *change) coalesce() {
	places := map[string]int{}
	var updates []refs.Update
	for _, u := range c.updates {
		i, again := places[u.Name]
		if !again {
			places[u.Name], updates = len(updates), append(updates, u)
		} else if u.Old != u.New {
			updates[i].New = u.New
		}
	}
	c.updates = updates
}

// update commits one edit in a transaction of its own.
func (s *Store) update(ctx context.Context, o objects.TxOptions, e edit) error {
	return s.objects.Update(ctx, o, func(tx *objects.Tx) error { return s.commit(ctx, tx, e) })
}

// commit works an edit out against the latest root and commits it, as often as
// other writers make that necessary. A change without updates commits nothing.
func (s *Store) commit(ctx context.Context, tx *objects.Tx, e edit) error {
	for try := 0; ; try++ {
		var c change
		var seen objects.ID
		err := s.objects.Read(ctx, func(root objects.ID) error {
			c, seen = change{}, root
			return e(tx, root, &c)
		})
		if err == nil && len(c.updates) > 0 {
			err = c.commit(ctx, tx, seen, s.local != nil && len(c.updates) >= largeChange)
		}
		if !errors.Is(err, refs.ErrConflict) || try == maxConflicts {
			return err
		}
	}
}

// largeChange is the number of updates from which a change counts as large.
const largeChange = 64

// commit commits a change that was worked out against the root seen.
//
// A large change's pack is written before the lock is taken. With early, the pages of names are made
// in time for that pack, where a link takes a byte and not 32, and are used if the root has not moved.
// Across a network they are better in a small pack of their own, which is read in one piece.
func (c *change) commit(ctx context.Context, tx *objects.Tx, seen objects.ID, early bool) error {
	var next objects.ID
	prepared := false
	if early {
		var err error
		next, err = c.apply(ctx, tx, seen)
		prepared = err == nil // otherwise the try under the lock has the last word
	}
	return tx.Commit(ctx, func(root objects.ID) (objects.ID, error) {
		if prepared && root == seen {
			return next, nil
		}
		for i := 0; root != seen && i < len(c.rechecks); i++ {
			if err := c.rechecks[i](root); err != nil {
				return root, err
			}
		}
		return c.apply(ctx, tx, root)
	})
}

func (c *change) apply(ctx context.Context, tx *objects.Tx, root objects.ID) (objects.ID, error) {
	root, err := refs.Apply(ctx, tx, root, c.updates...)
	if err != nil {
		return root, err
	}
	for _, recording := range c.emptied {
		if err := requireNone(ctx, tx, root, schema.RecordingRef(recording)); err != nil {
			return root, err
		}
	}
	return root, nil
}

// requireNone fails with refs.ErrConflict if any ref starts with prefix.
func requireNone(ctx context.Context, g refs.Getter, root objects.ID, prefix string) error {
	for ref, err := range refs.List(ctx, g, root, prefix) {
		if err == nil {
			err = fmt.Errorf("%q was %w", ref.Name, refs.ErrConflict)
		}
		return err
	}
	return nil
}

// updateEvenIfFull commits a small change that must work at the cap and on a full disk.
func (s *Store) updateEvenIfFull(ctx context.Context, e edit) error {
	return s.update(ctx, objects.TxOptions{Urgent: true}, e)
}

// updateToFree is updateEvenIfFull for a change that leads to free space, and so
// may use all of the reserve.
func (s *Store) updateToFree(ctx context.Context, e edit) error {
	return s.update(ctx, objects.TxOptions{Frees: true}, e)
}

// requireFree fails with ErrExists if a ref is in use.
func requireFree(ctx context.Context, g refs.Getter, root objects.ID, ref, what string) error {
	id, err := refs.Get(ctx, g, root, ref)
	if err == nil && !id.IsZero() {
		err = fmt.Errorf("%s %w", what, ErrExists)
	}
	return err
}

// commitFrom commits a change that is worked out from a branch as it then is, with the
// frames in its journals. The History is frozen.
func (s *Store) commitFrom(ctx context.Context, tx *objects.Tx, name Name, work func(h *History, root objects.ID, c *change) error) error {
	for try := 0; ; try++ {
		j, err := s.listJournals(ctx)
		if err != nil {
			return err
		}
		err = s.commit(ctx, tx, func(tx *objects.Tx, root objects.ID, c *change) error {
			h, err := s.historyAt(ctx, tx, root, j, name, nil)
			if err != nil {
				return err
			}
			h.frozen = true
			return work(h, root, c)
		})
		if !errors.Is(err, journal.ErrSealed) || try == maxConflicts {
			return err
		}
	}
}
