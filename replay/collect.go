package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// CollectOptions say what a collection does.
type CollectOptions struct {
	// Cap, unless it is zero, is enforced this once in place of the store's own.
	// With NoCap nothing is thinned or evicted for space.
	Cap int64
	// Repack makes the store as small as it gets, which takes longer.
	Repack bool
	// DryRun changes nothing, and reports what would be done.
	DryRun bool
}

// A CollectReport says what a collection did.
type CollectReport struct {
	// Before and After are the store's size in bytes. In a dry run After is an
	// estimate, which leaves out what repacking would save.
	Before, After int64
	Actions       []Action
	// OverCap says that what is pinned, being written or cannot be rebuilt
	// exceeds the cap by itself.
	OverCap bool
}

// Collect frees what nothing reaches and then enforces the cap: it thins
// keyframes, then evicts idle recordings, then thins those being written, and
// stops as soon as the store fits. Recorders do the same as they write, so
// nobody has to call it. It is safe beside all other use, and on a full disk.
func (s *Store) Collect(ctx context.Context, o CollectOptions) (report CollectReport, err error) {
	b := s.budget()
	if o.Cap > 0 {
		b = budget.Of(o.Cap, s.backend)
	}
	g := sizeGoal{size: b.Cap, cap: b.Cap, evict: true}
	if o.Cap == NoCap {
		g = sizeGoal{}
	}
	report.Before, err = s.objects.Size(ctx)
	if err != nil {
		return report, err
	}
	if o.DryRun {
		return s.dryRun(ctx, g, b, report)
	}
	if err := s.sealAbandonedJournals(ctx); err != nil {
		return report, err
	}
	release, _, err := s.capPolicy.awaitCollectorLease(ctx, func() bool { return false })
	if err != nil {
		return report, err
	}
	defer release()
	report.Actions, err = s.collectAll(ctx, o.Repack)
	if err != nil {
		return report, err
	}
	// The reserve comes back after a full disk, and counts toward the cap.
	if err := s.objects.KeepReserve(ctx, b.Cap); err != nil {
		return report, err
	}
	if g.cap > 0 {
		outcome, err := s.capPolicy.enforce(ctx, g, true)
		report.Actions = append(report.Actions, outcome.actions...)
		if err != nil {
			return report, err
		}
	}
	report.After, err = s.objects.Size(ctx)
	if g.cap > 0 && report.After > g.cap {
		report.OverCap = true
		s.capPolicy.warnOverCap(report.After, g.cap)
	}
	return report, err
}

func (s *Store) budget() budget.Budget { return budget.Of(s.Cap(), s.backend) }

// collectAll removes all garbage, that of recordings with tiers of their own included.
func (s *Store) collectAll(ctx context.Context, repack bool) (actions []Action, err error) {
	var trees []*tree
	err = s.objects.Read(ctx, func(root objects.ID) (err error) {
		trees, err = readTrees(ctx, s.objects, root, "", nil)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot tell what is still in use, so nothing is collected: %w", err)
	}
	if err := s.dropLostEvictions(ctx); err != nil {
		return nil, err
	}
	for _, t := range trees {
		if t.Tiers != nil {
			_, err := s.capPolicy.thinToOwnTiers(ctx, t.name)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return nil, err
			}
		}
	}
	before, err := s.objects.Size(ctx)
	if err != nil {
		return nil, err
	}
	o := objects.CollectOptions{Repack: repack, Waste: 0.001, Skipped: func(err error) { s.warn("%v", err) }}
	if repack {
		o.Order = repackOrder(trees)
	}
	if err := s.objects.Collect(ctx, o); err != nil {
		return nil, err
	}
	after, err := s.objects.Size(ctx)
	if after < before {
		actions = append(actions, garbageAction(before-after))
	}
	return actions, err
}

func garbageAction(bytes int64) Action {
	return Action{Kind: ActionCollect, Bytes: bytes, Reason: "nothing reaches it, or it was stored twice"}
}

// repackOrder orders recordings by game and then by start state, and each one's
// branches parents first, so that related states come to share a pack.
func repackOrder(trees []*tree) []objects.ID {
	slices.SortStableFunc(trees, func(a, b *tree) int {
		return cmp.Or(cmp.Compare(a.header.Machine.Name, b.header.Machine.Name), cmp.Compare(a.header.Machine.ROMHash, b.header.Machine.ROMHash),
			bytes.Compare(a.header.start[:], b.header.start[:]), cmp.Compare(a.Created, b.Created))
	})
	var order []objects.ID
	for _, t := range trees {
		t.branches = parentsFirst(t.branches)
		order = append(order, t.objects()...)
	}
	return order
}

// parentsFirst returns branches in an order where none comes before its parent.
func parentsFirst(branches []*branch) []*branch {
	waiting := map[schema.Identity]*branch{}
	for _, b := range branches {
		waiting[b.Identity] = b
	}
	var order []*branch
	for _, b := range branches {
		start := len(order)
		for b = waiting[b.Identity]; b != nil; b = waiting[b.Parent] {
			delete(waiting, b.Identity)
			order = append(order, b)
		}
		slices.Reverse(order[start:])
	}
	return order
}

// dryRun plans a whole collection from estimates.
func (s *Store) dryRun(ctx context.Context, g sizeGoal, b budget.Budget, report CollectReport) (CollectReport, error) {
	reserve, err := s.backend.List(ctx, backend.Reserve)
	if err != nil {
		return report, err
	}
	size := report.Before
	for _, f := range reserve {
		size -= max(0, f.Size-b.Reserve())
	}
	err = s.objects.Read(ctx, func(root objects.ID) error {
		p, err := s.capPolicy.newPlanner(ctx, root, g, size)
		if err != nil {
			return err
		}
		report.Actions, report.After = nil, size-p.garbage
		if p.garbage > 0 {
			report.Actions = []Action{garbageAction(p.garbage)}
		}
		if g.cap == 0 {
			return nil
		}
		for _, stage := range p.stages() {
			plan, err := stage(ctx)
			if err != nil {
				return err
			}
			for _, action := range plan {
				if action.Keyframes > 0 || action.Kind == ActionEvict {
					report.Actions = append(report.Actions, action.Action)
				}
			}
		}
		report.After, report.OverCap = max(0, g.size+p.excess), p.excess > 0
		return nil
	})
	return report, err
}
