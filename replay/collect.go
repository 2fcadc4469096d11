package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/internal/storage/objectbridge"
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
	// DropDamaged deletes the journals that are kept because they are damaged, with
	// the frames that [Store.Fsck] reports as their cost. It also lets go of the damaged
	// packs of format 1 that a recovery has kept.
	DropDamaged bool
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
	// LeftOut is the damage that the collection met. It leaves damaged packs as
	// they are, and neither thins nor evicts a damaged recording.
	LeftOut LeftOut
}

// Collect frees what nothing reaches and then enforces the cap: it thins
// keyframes, then evicts idle recordings, then thins those being written, and
// stops as soon as the store fits. If what is protected cannot fit anyway, it
// leaves idle recordings as they are. Recorders do the same as they write, so
// nobody has to call it. It is safe beside all other use, and on a full disk.
// What it has thinned and evicted is durable on return.
//
// If damage hides what is still in use, it changes nothing and fails with ErrCorrupt.
func (s *Store) Collect(ctx context.Context, o CollectOptions) (report CollectReport, err error) {
	b := s.budget()
	if o.Cap > 0 {
		b = budget.Of(o.Cap, s.backend)
	}
	g := sizeGoal{size: b.Cap, most: b.Cap, cap: b.Cap, evict: true}
	if o.Cap == NoCap {
		g = sizeGoal{}
	}
	report.Before, err = s.objects.Size(ctx)
	if err != nil {
		return report, err
	}
	if err := objectbridge.OfStore(s.objects).Accounted(ctx); err != nil {
		return report, err
	}
	if !o.DryRun {
		if err := s.prepareToCollect(ctx); err != nil {
			return report, err
		}
	}
	if o.DropDamaged {
		report.Actions, err = s.dropDamaged(ctx, o.DryRun)
		if err != nil {
			return report, err
		}
	}
	if o.DryRun {
		return s.dryRun(ctx, g, b, report)
	}
	release, _, err := s.capPolicy.awaitCollectorLease(ctx, func() bool { return false })
	if err != nil {
		return report, err
	}
	defer release()
	collected, err := s.collectAll(ctx, o, &report.LeftOut)
	report.Actions = append(report.Actions, collected...)
	if err != nil {
		return report, err
	}
	// The reserve comes back after a full disk, and counts toward the cap.
	if err := objectbridge.OfStore(s.objects).KeepReserve(ctx, b.Cap); err != nil {
		return report, err
	}
	if g.cap > 0 {
		outcome, err := s.capPolicy.enforce(ctx, g, true)
		report.Actions = append(report.Actions, outcome.actions...)
		report.LeftOut.addNew(outcome.leftAlone)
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

func (s *Store) budget() budget.Budget {
	b := objectbridge.OfStore(s.objects).Budget()
	b.Outgrown = b.Outgrown || b.Cap > 0 && s.capPolicy.overrunLimit(b) > b.Cap+b.Cap/16
	return b
}

// prepareToCollect clears away lost records of evictions and removals, and seals the journals of
// dead writers.
func (s *Store) prepareToCollect(ctx context.Context) error {
	err := s.dropLostRecords(ctx)
	if err != nil && !errors.Is(err, ErrCorrupt) { // a lost page of names is reported later
		return err
	}
	j, err := s.listJournals(ctx)
	if err != nil || len(j) == 0 {
		return err
	}
	if err := s.requireCollectable(ctx); err != nil {
		return err
	}
	return s.sealAbandonedJournals(ctx)
}

// requireCollectable fails as a collection would, and rewrites no pack. It comes
// before each change that a collection which cannot be done must not make.
func (s *Store) requireCollectable(ctx context.Context) error {
	return s.objects.Collect(ctx, objects.CollectOptions{Until: math.MaxInt64})
}

// collectAll removes all garbage, that of recordings with tiers of their own
// included. It adds to damage what it has to leave alone.
func (s *Store) collectAll(ctx context.Context, asked CollectOptions, damage *LeftOut) (actions []Action, err error) {
	var trees []*tree
	err = s.objects.Read(ctx, func(root objects.ID) error {
		v, err := s.survey(ctx, s.objects, root, "")
		if err != nil {
			return err
		}
		trees, *damage = v.wholeTrees(), v.damage
		return lookAgain(v.damage)
	})
	if err := ignoreLookAgain(err); err != nil {
		return nil, err
	}
	tiered := filter(trees, func(t *tree) bool { return t.Tiers != nil })
	if len(tiered) > 0 {
		if err := s.requireCollectable(ctx); err != nil {
			return nil, err
		}
	}
	for _, t := range tiered {
		if _, err := s.capPolicy.thinToOwnTiers(ctx, t.name, damage); err != nil {
			return nil, err
		}
	}
	before, err := s.objects.Size(ctx)
	if err != nil {
		return nil, err
	}
	o := objects.CollectOptions{Repack: asked.Repack, DropKept: asked.DropDamaged, Waste: 0.001, Skipped: func(err error) {
		if damage.note(s, Name{}, err) != nil {
			s.warn("%v", err)
		}
	}}
	if asked.Repack {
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

// dryRun plans from estimates what a collection does after the actions in report.
func (s *Store) dryRun(ctx context.Context, g sizeGoal, b budget.Budget, report CollectReport) (CollectReport, error) {
	reserve, err := s.backend.List(ctx, backend.Reserve)
	if err != nil {
		return report, err
	}
	size, earlier := report.Before, slices.Clip(report.Actions)
	for _, action := range earlier {
		size -= action.Bytes
	}
	for _, f := range reserve {
		size -= max(0, f.Size-b.Reserve())
	}
	err = s.objects.Read(ctx, func(root objects.ID) error {
		p, err := s.capPolicy.newPlanner(ctx, root, g, size)
		if err != nil {
			return err
		}
		report.Actions, report.After = earlier, size-p.garbage
		if p.garbage > 0 {
			report.Actions = append(report.Actions, garbageAction(p.garbage))
		}
		report.LeftOut = p.damage
		if g.cap == 0 {
			return lookAgain(p.damage)
		}
		stages, err := p.stages(ctx)
		if err != nil {
			return err
		}
		for _, stage := range stages {
			plan, err := stage(ctx)
			if err != nil {
				return err
			}
			for _, action := range plan {
				report.Actions = append(report.Actions, action.Action)
			}
		}
		report.After, report.OverCap = max(0, p.size), p.size > g.size
		report.LeftOut = p.damage
		return lookAgain(p.damage)
	})
	return report, ignoreLookAgain(err)
}
