package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// Remove durably removes a branch, or the whole recording if Branch is empty or
// it has no other. Forks outlive their parent, and pass to their grandparent. The
// space comes back with the next collection. Remove works on a full disk and on a
// damaged recording, and fails with ErrBusy while a recorder is writing. Damaged
// journals that were kept for the branches go with them. The store remembers the
// removal for [SyncOptions.Prune].
func (s *Store) Remove(ctx context.Context, name Name) error { return s.RemoveAll(ctx, []Name{name}) }

// RemoveAll is [Store.Remove] for many names, in one commit. If it fails, it removes nothing.
func (s *Store) RemoveAll(ctx context.Context, names []Name) error {
	wanted := doomed{}
	for _, name := range names {
		if _, err := name.resolve(); err != nil {
			return err
		}
		if wanted[name.Recording] == nil {
			wanted[name.Recording] = map[string]bool{}
			if err := s.settleBatches(ctx, name.Recording); err != nil {
				return err
			}
		}
		wanted[name.Recording][name.Branch] = true
	}
	if slices.ContainsFunc(names, func(name Name) bool { return name.Branch != "" }) {
		// Each removal adds a pack. Merging comes first, to leave what this one frees to a collection.
		s.capPolicy.warnIfTidyFailed(ctx, s.capPolicy.mergeAndEnforce(ctx, sizeGoal{}, noTrigger, objects.QuickMerge))
	}
	left, err := s.commitRemoval(ctx, wanted, true)
	if len(left.tombstones) > 0 && (errors.Is(err, ErrDiskFull) || backend.IsOverLimit(err)) {
		left, err = s.commitRemoval(ctx, wanted, false)
		if err == nil {
			s.warn("there was no room to note that %s was removed, so a sync that prunes leaves its copies", names[0])
		}
	}
	if err != nil {
		return err
	}
	for _, recording := range left.manyRemovals {
		s.capPolicy.warnIfTidyFailed(ctx, s.forgetOldRemovals(ctx, recording))
	}
	return nil
}

// doomed holds the names of branches to remove, by their recording. An empty one stands for all.
type doomed map[string]map[string]bool

// remains are what a removal leaves behind. That of a damaged description leaves none.
type remains struct {
	tombstones []tombstone
	// manyRemovals names the recordings that are due to forget old [removal]s.
	manyRemovals []string
}

func (s *Store) commitRemoval(ctx context.Context, wanted doomed, withTombstones bool) (left remains, err error) {
	err = s.updateToFree(ctx, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		left = remains{}
		for _, recording := range slices.Sorted(maps.Keys(wanted)) {
			var more remains
			if wanted[recording][""] {
				more, err = s.removeRecording(ctx, tx, root, c, Name{Recording: recording})
			} else {
				more, err = s.removeBranches(ctx, tx, root, c, recording, wanted[recording])
			}
			if err != nil {
				return err
			}
			left = remains{append(left.tombstones, more.tombstones...), append(left.manyRemovals, more.manyRemovals...)}
		}
		if !withTombstones {
			return nil
		}
		return s.addTombstones(ctx, tx, root, c, left.tombstones)
	})
	return left, err
}

// removeRecording removes a recording that is named itself, or by its only branch.
func (s *Store) removeRecording(ctx context.Context, tx *objects.Tx, root objects.ID, c *change, name Name) (left remains, err error) {
	t, err := readTree(ctx, tx, root, name.Recording)
	if errors.Is(err, ErrCorrupt) {
		return left, s.removeDamaged(ctx, tx, root, c, name.Recording)
	}
	if err != nil {
		return left, err
	}
	t.unset(c)
	if err := s.prepareRemoval(ctx, t.branches...); err != nil {
		return left, err
	}
	left.tombstones, err = s.tombstonesOf(ctx, tx, t.recording, name.Branch == "", t.branches...)
	return left, err
}

func (s *Store) removeBranches(ctx context.Context, tx *objects.Tx, root objects.ID, c *change, recording string, names map[string]bool) (left remains, err error) {
	var gone []*branch
	var branchErr error
	for _, branchName := range slices.Sorted(maps.Keys(names)) {
		name := Name{recording, branchName}
		b, err := findBranch(ctx, tx, root, name)
		if errors.Is(err, ErrCorrupt) && len(names) == 1 {
			return left, s.removeDamagedBranch(ctx, tx, root, c, name)
		}
		gone, branchErr = append(gone, b), cmp.Or(branchErr, err)
	}
	r, err := findRecording(ctx, tx, root, recording)
	if err == nil {
		_, err = r.readHeader(ctx, tx) // which the removal links to
	}
	if err := cmp.Or(err, branchErr); err != nil {
		return left, err
	}
	other, err := findOtherBranch(ctx, tx, root, recording, names)
	if err != nil {
		return left, err
	}
	if other == nil {
		return s.removeRecording(ctx, tx, root, c, gone[0].name)
	}
	other.guard(c) // so that two removals cannot leave an empty recording
	for _, b := range gone {
		c.set(b.name.ref(), b.object, objects.ID{})
	}
	serial, err := noteRemovals(ctx, tx, root, c, r, gone)
	if serial%int64(s.removalsKept) < int64(len(gone)) {
		left.manyRemovals = []string{recording}
	}
	if err == nil {
		err = s.prepareRemoval(ctx, gone...)
	}
	if err == nil {
		left.tombstones, err = s.tombstonesOf(ctx, tx, r, false, gone...)
	}
	return left, err
}

// findOtherBranch returns the first sound branch of a recording but the named ones, or
// nil if it has no other. If all the others are damaged, it fails with ErrCorrupt.
func findOtherBranch(ctx context.Context, g refs.Getter, root objects.ID, recording string, names map[string]bool) (*branch, error) {
	var damage error
	prefix := schema.RecordingRef(recording)
	for ref, err := range refs.List(ctx, g, root, prefix) {
		if err != nil {
			return nil, err
		}
		if ref.Name == prefix || names[ref.Name[len(prefix):]] {
			continue
		}
		b, err := readBranch(ctx, g, Name{recording, ref.Name[len(prefix):]}, ref.ID)
		if !errors.Is(err, ErrCorrupt) {
			return b, err
		}
		damage = err
	}
	return nil, damage
}

// prepareRemoval is the last step of an edit that removes branches at the user's wish.
func (s *Store) prepareRemoval(ctx context.Context, branches ...*branch) error {
	if err := s.requireIdle(ctx, false, branches...); err != nil {
		return err
	}
	return s.dropAsideOf(ctx, branches...)
}

// removeDamaged removes a recording by its refs alone.
func (s *Store) removeDamaged(ctx context.Context, tx *objects.Tx, root objects.ID, c *change, recording string) error {
	var own objects.ID
	var readable []*branch
	for ref, err := range refs.List(ctx, tx, root, schema.RecordingRef(recording)) {
		if err != nil {
			return err
		}
		c.set(ref.Name, ref.ID, objects.ID{})
		branch := ref.Name[len(schema.RecordingRef(recording)):]
		if branch == "" {
			own = ref.ID
			continue
		}
		b, err := readBranch(ctx, tx, Name{recording, branch}, ref.ID)
		if err == nil {
			readable = append(readable, b)
		}
	}
	var unread error // a page that may hold the recording's second ref
	for ref, err := range refs.ListPastDamage(ctx, tx, root, schema.IdentityRefs) {
		if err != nil {
			unread = err
		} else if ref.ID == own {
			c.set(ref.Name, ref.ID, objects.ID{})
			identity, _, _ := strings.Cut(ref.Name[len(schema.IdentityRefs):], "/")
			removals, err := readRemovals(ctx, tx, root, schema.ParseIdentity(identity))
			for _, r := range removals {
				r.unset(c)
			}
			unread = unlessDamage(err)
			break
		}
	}
	if unread != nil {
		return unread
	}
	c.emptied = []string{recording}
	return s.prepareRemoval(ctx, readable...)
}

// removeDamagedBranch removes a branch that cannot be read. Its forks are left
// without a parent.
func (s *Store) removeDamagedBranch(ctx context.Context, tx *objects.Tx, root objects.ID, c *change, name Name) error {
	id, err := refs.Get(ctx, tx, root, name.ref())
	if err != nil {
		return err
	}
	for other, err := range refs.List(ctx, tx, root, schema.RecordingRef(name.Recording)) {
		if err != nil {
			return err
		}
		if other.Name != name.ref() && other.Name != schema.RecordingRef(name.Recording) {
			c.set(name.ref(), id, objects.ID{})
			c.set(other.Name, other.ID, other.ID) // so that a branch is left
			return nil
		}
	}
	return s.removeDamaged(ctx, tx, root, c, name.Recording)
}
