package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/statetree"
)

// repair replays a branch from its start, and stores again each keyframe that
// was recorded and is now missing or damaged.
func (v *verifier) repair(ctx context.Context, h *History) error {
	s, name := h.store, h.branch.name
	if h.header.Machine.Inexact {
		return fmt.Errorf("cannot rebuild the keyframes of %s: %s does not replay exactly", name, h.header.Machine.Name)
	}
	if err := s.sealAbandonedJournals(ctx); err != nil {
		return err
	}
	// Room is made as for a transfer: a cache is no reason to evict a recording.
	options := objects.TxOptions{MakeRoom: s.capPolicy.makeRoomWithoutEvicting(name.Recording, "the repair", nil)}
	err := s.update(ctx, options, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		h, err := s.historyAt(ctx, tx, root, nil, name, nil)
		if err != nil {
			return err
		}
		h.frozen = true
		if err := s.requireIdle(ctx, true, h.branch); err != nil {
			return err
		}
		return v.rebuild(ctx, tx, c, h)
	})
	if err != nil || v.report.Rebuilt == 0 {
		return err
	}
	if v.replaced {
		// The damaged copies are garbage now, and fsck is not content until they go.
		s.capPolicy.warnIfTidyFailed(ctx, s.objects.Collect(ctx, objects.CollectOptions{}))
	}
	s.capPolicy.warnIfTidyFailed(ctx, s.capPolicy.mergeAndEnforce(ctx, sizeGoal{beingWritten: name.Recording}, noTrigger, objects.FullMerge))
	return nil
}

func (v *verifier) rebuild(ctx context.Context, tx *objects.Tx, c *change, h *History) error {
	v.report, v.done = VerifyReport{Frames: h.end}, 0
	keyframes, damaged := map[Frame]objects.ID{0: h.header.start}, map[Frame]bool{}
	var buf []byte
	for k, err := range h.itemsFrom(ctx, keyframeRole, 1) {
		if err == nil {
			buf, err = h.readKeyframe(ctx, k, buf)
		}
		if errors.Is(err, ErrCorrupt) {
			damaged[k.frame] = true
			continue
		}
		if err != nil {
			return err
		}
		keyframes[k.frame] = k.id
	}
	v.replaced = len(damaged) > 0
	like := h.header.start
	err := v.play(ctx, h, 0, h.end, func(frame Frame, state []byte) (err error) {
		_, ok := keyframes[frame]
		if !ok {
			rebuilt := statetree.Split(state, nil)
			err = h.store.stateWriter(tx, keyframeRole.spare).Put(ctx, rebuilt, like)
			keyframes[frame], like = rebuilt.ID, rebuilt.ID
			v.report.Rebuilt++
		}
		delete(damaged, frame)
		return err
	})
	delete(damaged, 0)
	v.report.Damaged = slices.Sorted(maps.Keys(damaged))
	if err != nil || v.report.DivergedAt != 0 || v.report.Rebuilt == 0 {
		// Snapshots from a machine that went astray are not to be trusted.
		v.report.Rebuilt = 0
		return err
	}
	root, err := keyframeRole.putTable(ctx, tx, keyframes)
	if err != nil {
		return err
	}
	b := h.branch.clone()
	if err := h.store.setTable(ctx, tx, b, keyframeRole, root); err != nil {
		return err
	}
	return b.put(ctx, tx, c)
}
