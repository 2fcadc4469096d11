package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// An outcome is how far enforce got.
type outcome struct {
	actions []Action
	size    int64
	garbage int64 // within size, which could not be collected
	// leftAlone has the damaged recordings, which were neither thinned nor evicted.
	leftAlone LeftOut
}

// enforce brings the store down to a goal, or as near as it may. Estimates are
// rough, so it goes in rounds: collect, weigh, apply the first remedy that has
// anything to give. Exactly plans no more than the excess in a round. If damage
// makes collecting impossible, it fails with ErrCorrupt before it gives anything up.
func (cp *capPolicy) enforce(ctx context.Context, g sizeGoal, exactly bool) (out outcome, err error) {
	for conflicts := 0; conflicts < maxConflicts; {
		out.size, err = cp.store.objects.Size(ctx)
		if err != nil || out.size <= g.size {
			return out, err
		}
		o := objects.CollectOptions{Until: g.size, Waste: 0.02, Unfinished: g.evict}
		if exactly {
			o.Waste = 0
		}
		if err := cp.store.objects.Collect(ctx, o); err != nil {
			return out, err
		}
		var plan []plannedAction
		plan, err = cp.planRound(ctx, g, exactly, &out)
		if err != nil || len(plan) == 0 {
			return out, err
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
			plan, out.garbage = nil, 0
			return err
		}
		p, err := cp.newPlanner(ctx, root, g, out.size)
		if err != nil {
			return err
		}
		out.garbage = p.garbage
		if p.excess > 0 {
			// A little more than the excess saves a round for each last few bytes.
			p.excess += g.cap / 256
			if !exactly {
				p.excess += g.cap / 64
			}
		}
		for _, stage := range p.stages() {
			plan, err = stage(ctx)
			if err != nil || len(plan) > 0 {
				break
			}
		}
		if err != nil {
			return err
		}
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
		for _, action := range plan {
			if action.Kind == ActionEvict {
				action.tree.unset(&c)
				evictions = append(evictions, cp.store.evictionOf(action))
			} else if err := cp.thin(ctx, tx, &c, action.tree, action.drop); err != nil {
				return err
			}
		}
		return tx.Commit(ctx, func(root objects.ID) (objects.ID, error) {
			c := change{updates: slices.Clone(c.updates), emptied: c.emptied}
			if err := noteEvictions(ctx, tx, root, &c, evictions); err != nil {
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
