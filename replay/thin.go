package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// thinnedRoles are the tables that thinning applies to.
var thinnedRoles = []string{linkKeyframes, linkSaves}

func (t *tree) thinnable() bool { return !t.pinned && t.header.rebuildable() }

// surplus returns the keyframes and saves that tiers keep in none of a
// recording's branches, oldest first. The start state is never among them.
func (s *Store) surplus(ctx context.Context, g refs.Getter, t *tree, tiers Tiers) ([]slot, error) {
	var surplus []slot
	for _, role := range thinnedRoles {
		keep, seen := map[slot]bool{}, map[objects.ID]bool{}
		for _, b := range t.branches {
			if err := tiers.choose(ctx, s.table(g, b, role), b.end, t.header, keep); err != nil {
				return nil, err
			}
		}
		for _, b := range t.branches {
			err := s.table(g, b, role).leaves(ctx, seen, func(leaf []slot) {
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
	slices.SortStableFunc(surplus, func(a, b slot) int { return cmp.Compare(a.frame, b.frame) })
	return surplus, nil
}

// choose adds to keep the first slot in each of the tiers' stretches.
func (tiers Tiers) choose(ctx context.Context, t table, end Frame, h *header, keep map[slot]bool) error {
	for next, found := Frame(0), true; found; {
		found = false
		for k, err := range t.from(ctx, next) {
			if err != nil {
				return err
			}
			keep[k], found = true, true
			next = tiers.nextStretch(k.frame, end, h)
			break
		}
	}
	return nil
}

// nextStretch returns the frame at which the stretch after a frame's begins.
func (tiers Tiers) nextStretch(frame, end Frame, h *header) Frame {
	next := Frame(2 * lastFrame)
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
func (s *Store) thin(ctx context.Context, tx *objects.Tx, c *change, t *tree, drop []slot) error {
	if len(drop) == 0 {
		return nil
	}
	v := sieve{drop: map[slot]bool{}, done: map[objects.ID]slot{}}
	for _, k := range drop {
		v.drop[k] = true
	}
	t.guard(c) // against a pin
	for _, b := range t.branches {
		keyframes, err := v.sift(ctx, tx, s.table(tx, b, linkKeyframes))
		if err != nil {
			return err
		}
		saves, err := v.sift(ctx, tx, s.table(tx, b, linkSaves))
		if err != nil {
			return err
		}
		if keyframes == b.links[linkKeyframes] && saves == b.links[linkSaves] {
			continue
		}
		b = b.clone()
		b.link(linkSaves, saves)
		if err := s.setKeyframes(ctx, tx, b, keyframes); err != nil {
			return err
		}
		if err := b.put(ctx, tx, c); err != nil {
			return err
		}
	}
	return nil
}

// thinToOwnTiers thins a recording that asked for tiers, and returns about how
// many bytes that left to collect.
func (s *Store) thinToOwnTiers(ctx context.Context, recording string) (garbage int64, err error) {
	err = s.update(ctx, objects.TxOptions{Frees: true}, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		r, err := findRecording(ctx, tx, root, recording)
		if err != nil || r.tiers == nil {
			return err
		}
		t, err := readTree(ctx, tx, root, recording)
		if err != nil || !t.thinnable() {
			return err
		}
		drop, err := s.surplus(ctx, tx, t, t.tiers)
		garbage = 0
		if err != nil {
			return err
		}
		for _, k := range drop {
			info, _ := s.objects.Stat(ctx, k.id) // one that is lost frees nothing
			garbage += info.Stored
		}
		return s.thin(ctx, tx, c, t, drop)
	})
	return garbage, err
}
