package objects

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/pack"
)

const (
	// A merge waits for this many packs. Across a network it waits for more,
	// since every byte comes down and goes up again.
	localMergeCount  = 4
	busyMergeCount   = 16
	remoteMergeCount = 24
	// A merge takes the syncs of a commit and one more. So while the packs come to
	// less than tinyMergeBytes, it waits for tinyMergeCount of them.
	tinyMergeCount = 10
	tinyMergeBytes = 256 << 10
	// quickMergeBytes bounds a QuickMerge, until overdue times as many packs are waiting.
	quickMergeBytes = 512 << 10
	overdue         = 2
	// A LeanMerge reads at most this share of the store, or leanMergeBytes.
	leanMergeShare = 64
	leanMergeBytes = 1 << 20
	// A merge drops garbage too, if marking the store takes about as long as
	// the merge: when it is tiny, or not many times what is merged.
	cheapMarkObjects = 1000
	cheapMarkRatio   = 16
	// A busy writer's objects are mostly small and have links, so they are slow to mark.
	busyMarkRatio = 2
)

// A MergeEffort says how much a merge may cost.
type MergeEffort int

const (
	// FullMerge makes packs of up to a sixteenth of the cap.
	FullMerge MergeEffort = iota
	// QuickMerge is for a caller who is waiting. It puts off all that would take
	// more than a moment, until that is overdue.
	QuickMerge
	// LeanMerge is for a writer that runs for days. Packs are built in memory, so
	// it keeps them to a small share of the store.
	LeanMerge
)

// Merge joins small packs until their sizes grow geometrically, so that a store
// has few packs and each byte is rewritten only a few times. It is cheap when
// there is nothing to do, and safe beside all other work. In a folder it also
// gives twins to the packs of an older format.
func (s *Store) Merge(ctx context.Context, effort MergeEffort) error {
	_, err := s.retry(ctx, leisurelyTries, func(v *view) error {
		packs := s.mergeable(ctx, v, effort)
		if len(packs) == 0 || v.recovering {
			return nil
		}
		// Beside commits that the manifest does not know, nothing is known to be garbage.
		err := s.removeDebris(ctx)
		keepAll := errors.Is(err, ErrNeedsRecovery)
		if err != nil && !keepAll {
			return err
		}
		for ; len(packs) > 0; packs = s.mergeable(ctx, v, effort) {
			var m *marks
			var err error
			if !keepAll {
				m, err = s.markIfCheap(ctx, v, packs, effort)
			}
			if err != nil {
				return err
			}
			err = s.rewrite(ctx, v, m, packs, false, nil)
			if damaged, markErr := s.noteDamage(ctx, err); markErr != nil {
				return markErr
			} else if backend.IsOverLimit(err) {
				return nil // a collection will make room
			} else if damaged == "" && err != nil {
				return err
			}
			v = s.view()
			if len(s.mergeable(ctx, v, effort)) >= len(packs) {
				break // no progress, or others write as fast as this merges
			}
		}
		return nil
	})
	if err != nil || s.local == nil {
		return err
	}
	return s.addTwins(ctx, false)
}

// mergeable returns the packs to merge next, if any.
func (s *Store) mergeable(ctx context.Context, v *view, effort MergeEffort) []packInfo {
	bulky := bulkyPacks(v.packs, s.budget())
	if len(bulky) > 1 {
		return bulky
	}
	least, limit := remoteMergeCount, s.budget().Pack()
	if s.local != nil {
		least = localMergeCount
	}
	if effort == objectbridge.BusyMerge {
		least = busyMergeCount
	}
	if effort == LeanMerge {
		limit = min(limit, max(leanMergeBytes, total(v.packs).size/leanMergeShare))
	}
	packs := smallest(v.packs, limit)
	if effort == objectbridge.PatientMerge && len(packs) < remoteMergeCount {
		effort = QuickMerge
	}
	if effort == QuickMerge && len(packs) >= overdue*least {
		packs = smallest(withoutBulk(ctx, v), limit)
	}
	if effort == QuickMerge && len(packs) < overdue*least {
		packs = smallest(v.packs, min(limit, quickMergeBytes))
	}
	if total(packs).size < min(tinyMergeBytes, limit/4) {
		least = max(least, tinyMergeCount)
	}
	if len(packs) < least {
		return nil
	}
	return packs
}

// bulkyPacks returns packs to merge where one state is large for the cap. Such
// packs are too large to merge by their size, but most of each is a whole state, and
// merged they need only one: 610 kB and 650 kB, with states of 600 kB, make 660 kB.
func bulkyPacks(packs []packInfo, b budget.Budget) []packInfo {
	if b.Bulk() == 0 {
		return nil
	}
	room := b.Pack()
	if b.Outgrown {
		room = b.Cut(b.State) - b.State
	}
	changes := func(p packInfo) int64 { return max(0, p.bytes()-b.State) }
	packs = slices.DeleteFunc(slices.Clone(packs), func(p packInfo) bool {
		return p.size < b.State*3/4 || changes(p) > room*3/4 || p.objects > packObjects/2 || p.damaged || p.held()
	})
	slices.SortStableFunc(packs, func(p, q packInfo) int { return cmp.Compare(changes(p), changes(q)) })
	for i, p := range packs {
		room -= changes(p)
		if room < 0 {
			return packs[:i]
		}
	}
	return packs
}

// withoutBulk leaves out the large packs of spare objects that a LeanMerge left.
// Those hold states, which may decode to a thousand times their stored size,
// so no caller should wait for them however overdue they are.
func withoutBulk(ctx context.Context, v *view) (packs []packInfo) {
	for i, p := range v.packs {
		if p.size > quickMergeBytes/2 {
			if r, err := v.handles[i].open(ctx); err == nil {
				if typical, err := r.Stat(r.Len() / 2); err == nil && typical.Spare {
					continue
				}
			}
		}
		packs = append(packs, p)
	}
	return packs
}

// smallest returns the smallest packs, up to the last one that is no larger
// than those before it together, and within a limit in all. Their twins count,
// since those need room under the cap too.
func smallest(packs []packInfo, limit int64) []packInfo {
	packs = slices.DeleteFunc(slices.Clone(packs), func(p packInfo) bool {
		return p.bytes() > limit/2 || p.objects > packObjects/2 || p.damaged || p.held()
	})
	slices.SortStableFunc(packs, func(p, q packInfo) int { return cmp.Compare(p.bytes(), q.bytes()) })
	count, sum := 0, int64(0)
	for i, p := range packs {
		if sum+p.bytes() > limit {
			break
		}
		if p.bytes() <= sum {
			count = i + 1
		}
		sum += p.bytes()
	}
	return packs[:count]
}

// markIfCheap returns nil if the merge should keep every object.
func (s *Store) markIfCheap(ctx context.Context, v *view, merging []packInfo, effort MergeEffort) (*marks, error) {
	all, merged, ratio := total(v.packs), total(merging), int64(cheapMarkRatio)
	if effort == objectbridge.BusyMerge {
		ratio = busyMarkRatio
	}
	cheap := all.objects <= cheapMarkObjects || all.size <= ratio*merged.size
	if s.local == nil || !cheap {
		return nil, nil
	}
	m, err := markAll(ctx, v)
	if errors.Is(err, pack.ErrCorrupt) {
		return nil, nil
	}
	return m, err
}
