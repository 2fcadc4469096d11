package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/internal/storage/backend/overlay"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// RecoverOptions say how to recover a store.
type RecoverOptions struct {
	// Warn is as in [Options].
	Warn func(message string)
	// DryRun changes nothing, and reports what a recovery would give. It reads no journal.
	DryRun bool
	// Progress is told how many bytes of packs have been checked, and of how many.
	Progress func(done, total int64)
}

// A RecoverReport says what a store holds after its recovery.
type RecoverReport struct {
	Recordings, Branches int
	// Lost is what could not be brought back. A copy of the store may still have it.
	Lost []Problem
	// Thinned lists the branches that have lost keyframes and no frame.
	// [Store.Verify] can rebuild those.
	Thinned []Name
}

// Recover makes a store usable again after any of its files were lost, damaged,
// put back from an older copy or mixed with those of another copy. It rebuilds the
// manifest and the names from the packs, and takes in the commits that the manifest
// did not know. Where two copies went on differently from one branch, both futures
// are kept. A branch whose last frames are lost ends before them from then on.
//
// Recover reads every byte, deletes no file, and does no harm to a sound store.
// Its result is durable on return. If it is cut short, call it again.
func Recover(ctx context.Context, at objects.Location, o RecoverOptions) (report RecoverReport, err error) {
	if o.DryRun {
		at = overlay.Of(at)
	}
	s, opened, err := connect(ctx, at, Options{Warn: o.Warn})
	if err != nil {
		return report, err
	}
	options := s.objectOptions()
	if o.DryRun {
		options.Upgraded = nil
	}
	recovery, err := objects.Recover(ctx, opened, options, o.Progress)
	if err != nil {
		return report, err
	}
	s.objects = recovery.Store
	defer func() { err = errors.Join(err, s.Close()) }()

	found, err := s.salvageAndCommit(ctx, recovery)
	if err != nil {
		return report, fmt.Errorf("recover %s: %w", at, err)
	}
	if !o.DryRun {
		recovery.Incomplete = len(found.gaps)+len(found.unreadable)+len(found.report().Lost) > 0 || recovery.HasStrays()
		if err := recovery.Finish(ctx); err != nil {
			return report, fmt.Errorf("finish the recovery of %s: %w", at, err)
		}
		if err := s.rehomeJournals(ctx); err != nil {
			return report, fmt.Errorf("recover the journals of %s: %w", at, err)
		}
	}
	checked, err := s.checkLinks(ctx, recovery.Damage)
	report = found.report()
	report.Recordings, report.Branches = checked.Recordings, checked.Branches
	report.Lost = append(report.Lost, checked.Problems...)
	return report, err
}

// salvageAndCommit commits a root with all that can be salvaged, and starts again if
// another writer commits first.
func (s *Store) salvageAndCommit(ctx context.Context, recovery *objects.Recovery) (found *salvage, err error) {
	// Nothing can be collected to make room, and nothing is evicted for a recovery.
	options := objects.TxOptions{MakeRoom: func(context.Context, int64) (int64, error) { return 0, nil }}
	for range maxConflicts {
		err = s.objects.Update(ctx, options, func(tx *objects.Tx) error {
			return s.objects.Read(ctx, func(root objects.ID) error {
				found = newSalvage(s, tx, recovery)
				if err := found.gather(ctx, root); err != nil {
					return err
				}
				return found.commit(ctx, root)
			})
		})
		if !errors.Is(err, refs.ErrConflict) {
			break
		}
	}
	return found, err
}

// commit changes what the root at hand lacks, or builds the names afresh if a page of them is lost.
func (v *salvage) commit(ctx context.Context, seen objects.ID) error {
	wanted, err := v.refs(ctx)
	if err != nil {
		return err
	}
	base, had := objects.ID{}, map[string]objects.ID{}
	if own := v.lists[0]; len(own.gaps) == 0 {
		base = seen
		for _, ref := range own.refs {
			had[ref.Name] = ref.ID
		}
	}
	if base == seen && maps.Equal(had, wanted) {
		return nil
	}
	names := maps.Clone(wanted)
	maps.Copy(names, had)
	var updates []refs.Update
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if had[name] != wanted[name] {
			updates = append(updates, refs.Update{Name: name, Old: had[name], New: wanted[name]})
		}
	}
	next, err := refs.Apply(ctx, v.tx, base, updates...)
	if err != nil {
		return err
	}
	return v.tx.Commit(ctx, func(root objects.ID) (objects.ID, error) {
		if root != seen {
			return root, fmt.Errorf("the store was %w", refs.ErrConflict)
		}
		return next, nil
	})
}
