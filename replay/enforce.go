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
}

// enforce brings the store down to a goal, or as near as it may. Estimates are
// rough, so it goes in rounds: collect, weigh, apply the first remedy that has
// anything to give. Exactly plans no more than the excess in a round.
func (s *Store) enforce(ctx context.Context, g goal, exactly bool) (out outcome, err error) {
	for conflicts := 0; conflicts < maxConflicts; {
		out.size, err = s.objects.Size(ctx)
		if err != nil || out.size <= g.size {
			return out, err
		}
		o := objects.CollectOptions{Until: g.size, Waste: 0.02, Unfinished: g.evict}
		if exactly {
			o.Waste = 0
		}
		if err := s.objects.Collect(ctx, o); err != nil {
			return out, err
		}
		var steps []step
		steps, err = s.planRound(ctx, g, exactly, &out)
		if err != nil || len(steps) == 0 {
			return out, err
		}
		err = s.carryOut(ctx, steps)
		if errors.Is(err, refs.ErrConflict) || errors.Is(err, objects.ErrMissing) {
			conflicts++
			continue
		} else if err != nil {
			return out, err
		}
		for _, st := range steps {
			out.add(st.Action)
		}
	}
	return out, err
}

func (s *Store) planRound(ctx context.Context, g goal, exactly bool, out *outcome) (steps []step, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) (err error) {
		out.size, err = s.objects.Size(ctx)
		if err != nil || out.size <= g.size {
			steps, out.garbage = nil, 0
			return err
		}
		p, err := s.newPlanner(ctx, root, g, out.size)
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
			steps, err = stage(ctx)
			if err != nil || len(steps) > 0 {
				break
			}
		}
		return err
	})
	return steps, err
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

// carryOut commits steps at once, unless a recording has changed since they were planned.
func (s *Store) carryOut(ctx context.Context, steps []step) error {
	var evictions []Eviction
	err := s.objects.Update(ctx, objects.TxOptions{Frees: true}, func(tx *objects.Tx) error {
		var c change
		evictions = nil
		for _, st := range steps {
			if st.Kind == ActionEvict {
				st.tree.unset(&c)
				evictions = append(evictions, s.evictionOf(st))
			} else if err := s.thin(ctx, tx, &c, st.tree, st.drop); err != nil {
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
	if err == nil && s.options.Evicted != nil {
		for _, e := range evictions {
			s.options.Evicted(e)
		}
	}
	return err
}
