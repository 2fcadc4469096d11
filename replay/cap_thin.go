package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
)

func (t *tree) thinnable() bool { return !t.Pinned && !t.partial && t.header.rebuildable() }

// surplus returns the keyframes and saves that tiers keep in none of a
// recording's branches, oldest first. The start state is never among them, nor is
// a keyframe that a journal may stand on.
func (cp *capPolicy) surplus(ctx context.Context, g refs.Getter, t *tree, tiers Tiers) ([]slot, error) {
	var surplus []slot
	bases, err := cp.store.journalBases(ctx, g, t)
	if err != nil {
		return nil, err
	}
	for _, r := range thinnedRoles {
		keep, seen := maps.Clone(bases), map[objects.ID]bool{}
		for _, b := range t.branches {
			if err := tiers.choose(ctx, cp.store.table(g, b, r), b.End, t.header, keep); err != nil {
				return nil, err
			}
		}
		for _, b := range t.branches {
			err := cp.store.table(g, b, r).Leaves(ctx, seen, func(leaf []slot) {
				for _, k := range leaf {
					if !keep[k] {
						keep[k] = true // to list it once
						surplus = append(surplus, k)
					}
				}
			})
			if err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(surplus, func(a, b slot) int { return cmp.Compare(a.Frame, b.Frame) })
	return surplus, nil
}

// choose adds to keep the first slot in each of the tiers' stretches.
func (tiers Tiers) choose(ctx context.Context, t table, end Frame, h *header, keep map[slot]bool) error {
	for next, found := Frame(0), true; found; {
		found = false
		for k, err := range t.From(ctx, next) {
			if err != nil {
				return err
			}
			keep[k], found = true, true
			next = tiers.nextStretch(k.Frame, end, h)
			break
		}
	}
	return nil
}

// nextStretch returns the frame at which the stretch after a frame's begins.
func (tiers Tiers) nextStretch(frame, end Frame, h *header) Frame {
	next := Frame(2 * schema.LastFrame)
	for _, t := range tiers {
		var start Frame
		if t.Age > 0 {
			start = max(0, end-max(0, Frame(h.Machine.FrameRate.Frames(t.Age))))
			start -= start % t.Every
		}
		if frame >= start {
			return min(next, frame-frame%t.Every+t.Every)
		}
		next = min(next, start)
	}
	return next
}

// thin adds to c the removal of slots from all of a recording's branches.
func (cp *capPolicy) thin(ctx context.Context, tx *objects.Tx, c *change, t *tree, drop []slot) error {
	if len(drop) == 0 {
		return nil
	}
	// A fork that was made since drop was worked out may end at one of them.
	bases, err := cp.store.journalBases(ctx, tx, t)
	if err != nil {
		return err
	}
	v := frametable.NewSieve(slices.DeleteFunc(slices.Clone(drop), func(k slot) bool { return bases[k] }))
	t.guard(c) // against a pin
	for _, b := range t.branches {
		thinned := b.clone()
		for _, r := range thinnedRoles {
			root, err := v.Sift(ctx, tx, cp.store.table(tx, b, r))
			if err != nil {
				return err
			}
			if err := cp.store.setTable(ctx, tx, thinned, r, root); err != nil {
				return err
			}
		}
		if maps.Equal(thinned.Links, b.Links) {
			continue
		}
		if err := thinned.put(ctx, tx, c); err != nil {
			return err
		}
	}
	return nil
}

// thinToOwnTiers thins a recording that asked for tiers, if it is still there, and
// returns about how many bytes that left to collect. A damaged one it adds to damage.
func (cp *capPolicy) thinToOwnTiers(ctx context.Context, recording string, damage *LeftOut) (garbage int64, err error) {
	var found LeftOut
	err = cp.store.update(ctx, objects.TxOptions{Frees: true}, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		garbage, found = 0, nil
		r, err := findRecording(ctx, tx, root, recording)
		if err != nil || r.Tiers == nil {
			return err
		}
		t, err := readTree(ctx, tx, root, recording)
		if err != nil || !t.thinnable() {
			return err
		}
		drop, err := cp.surplus(ctx, tx, t, tiersOf(t.Tiers))
		if err != nil || len(drop) == 0 {
			return err
		}
		sound, err := cp.newDamageChecker().isSound(ctx, t, &found)
		if err != nil || !sound {
			return cmp.Or(err, lookAgain(found))
		}
		for _, k := range drop {
			info, _ := cp.store.objects.Stat(ctx, k.ID) // one that is lost frees nothing
			garbage += info.Stored
		}
		return cp.thin(ctx, tx, c, t, drop)
	})
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	*damage = append(*damage, found...)
	return garbage, damage.note(cp.store, Name{Recording: recording}, ignoreLookAgain(err))
}
