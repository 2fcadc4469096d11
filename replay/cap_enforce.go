package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// An outcome is how far enforce got.
type outcome struct {
	actions []Action
	size    int64
	garbage int64 // within size, which could not be collected
	// hopeless says that what is protected cannot fit, whatever else goes.
	hopeless bool
	// leftAlone has the damaged recordings, which were neither thinned nor evicted.
	leftAlone LeftOut
}

// The parts of a pack that may stay garbage: see [objects.CollectOptions].
const (
	roughWaste = 0.25
	fineWaste  = 0.02
)

// enforce brings the store down to a goal, or as near as it may. Estimates are
// rough, so it goes in rounds: collect, weigh, apply the first remedy that has
// anything to give. Exactly plans no more than the excess in a round. If damage
// makes collecting impossible, it fails with ErrCorrupt before it gives anything up.
func (cp *capPolicy) enforce(ctx context.Context, g sizeGoal, exactly bool) (out outcome, err error) {
	// A pack with a little garbage is not copied before the plan is made, since
	// the plan may add more to it, and not at all for a cap that cannot be held.
	waste := roughWaste
	for conflicts := 0; conflicts < maxConflicts; {
		out.size, err = cp.store.objects.Size(ctx)
		if err != nil || out.size <= g.size {
			return out, err
		}
		o := objects.CollectOptions{Until: g.size, Waste: waste, Unfinished: g.evict}
		if exactly {
			o.Waste = 0
		}
		if err := cp.store.objects.Collect(ctx, o); err != nil {
			return out, err
		}
		if cp.store.budget().Bulk() > 0 { // each merge then frees a whole state
			if err := cp.store.objects.Merge(ctx, objects.FullMerge); err != nil {
				return out, err
			}
		}
		var plan []plannedAction
		plan, err = cp.planRound(ctx, g, exactly, &out)
		if err != nil || len(plan) == 0 && (exactly || out.hopeless || waste == fineWaste) {
			return out, err
		}
		if !out.hopeless {
			waste = fineWaste
		}
		if len(plan) == 0 {
			continue
		}
		err = cp.carryOut(ctx, plan)
		if errors.Is(err, refs.ErrConflict) || errors.Is(err, objects.ErrMissing) {
			conflicts++
			continue
		} else if err != nil {
			return out, err
		}
		for _, action := range plan {
			out.add(action.Action)
		}
	}
	return out, err
}

func (cp *capPolicy) planRound(ctx context.Context, g sizeGoal, exactly bool, out *outcome) (plan []plannedAction, err error) {
	err = cp.store.objects.Read(ctx, func(root objects.ID) (err error) {
		out.size, err = cp.store.objects.Size(ctx)
		if err != nil || out.size <= g.size {
			plan, out.garbage, out.hopeless = nil, 0, false
			return err
		}
		p, err := cp.newPlanner(ctx, root, g, out.size)
		if err != nil {
			return err
		}
		out.garbage = p.garbage
		plan, err = p.nextRound(ctx, exactly)
		if err != nil {
			return err
		}
		out.hopeless = p.hopeless
		out.leftAlone = p.damage
		return lookAgain(p.damage)
	})
	return plan, ignoreLookAgain(err)
}

// add notes an action, as part of the same one from an earlier round if there is one.
func (out *outcome) add(a Action) {
	for i, b := range slices.Backward(out.actions) {
		if b.Reason != a.Reason {
			break
		}
		if b.Recording == a.Recording {
			out.actions[i].Bytes += a.Bytes
			out.actions[i].Keyframes += a.Keyframes
			return
		}
	}
	out.actions = append(out.actions, a)
}

// carryOut commits a plan at once, unless a recording has changed since it was made.
func (cp *capPolicy) carryOut(ctx context.Context, plan []plannedAction) error {
	var evictions []Eviction
	err := cp.store.objects.Update(ctx, objects.TxOptions{Frees: true}, func(tx *objects.Tx) error {
		var c change
		evictions = nil
		evicted := map[schema.Identity]bool{}
		drop := map[*tree][]slot{}
		for _, action := range plan {
			drop[action.tree] = append(drop[action.tree], action.drop...)
		}
		for _, action := range plan {
			if action.Kind == ActionEvict {
				action.tree.unset(&c)
				evicted[action.tree.Identity] = true
				evictions = append(evictions, cp.store.evictionOf(action))
			} else if err := cp.thin(ctx, tx, &c, action.tree, drop[action.tree]); err != nil {
				return err
			}
			delete(drop, action.tree)
		}
		return tx.Commit(ctx, func(root objects.ID) (objects.ID, error) {
			c := change{updates: slices.Clone(c.updates), emptied: c.emptied}
			if err := noteEvictions(ctx, tx, root, &c, evictions); err != nil {
				return root, err
			}
			if err := forgetTombstones(ctx, tx, root, &c, evicted); err != nil {
				return root, err
			}
			return c.apply(ctx, tx, root)
		})
	})
	if err == nil && cp.store.options.Evicted != nil {
		for _, e := range evictions {
			cp.store.options.Evicted(e)
		}
	}
	return err
}
