package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// sealAll turns each of a writer's journals into packs as it grows, so that
// little is left to do when it ends. After a failure the journals stay as they
// are: readers lay them over the branch, and the next writer seals them.
func (s *Store) sealAll(ctx context.Context, w *journalWriter, sealed func()) {
	var err error
	for j := range w.opened {
		if err != nil {
			continue
		}
		if err = s.sealLive(ctx, w, j); err != nil {
			w.queue.fail(fmt.Errorf("seal its journal: %w", err))
		} else if !j.last {
			sealed()
		}
	}
}

func (s *Store) sealLive(ctx context.Context, w *journalWriter, j *liveJournal) error {
	_, ok := j.record(0)
	if !ok {
		return s.backend.Remove(ctx, j.file)
	}
	err := s.objects.Update(ctx, s.writing(w.name.Recording), func(tx *objects.Tx) error {
		g := segmentOf(j.file)
		for n := 0; ; n++ {
			record, ok := j.record(n)
			if !ok {
				break
			}
			stored := len(g.keyframes)
			if err := g.add(record); err != nil {
				return err
			}
			if err := g.putKeyframes(ctx, tx, stored); err != nil {
				return err
			}
		}
		return s.commit(ctx, tx, s.sealing(ctx, w.name, []*segment{g}))
	})
	if err != nil {
		return err
	}
	return s.backend.Remove(ctx, j.file)
}

// putKeyframes puts the segment's keyframes from the nth on.
func (g *segment) putKeyframes(ctx context.Context, tx *objects.Tx, n int) error {
	for ; n < len(g.keyframes); n++ {
		state, err := g.keyframe(n)
		if err != nil {
			return err
		}
		hint := pack.Hint{Spare: true}
		if n > 0 {
			hint.Like = []objects.ID{g.keyframes[n-1].id}
		}
		g.keyframes[n].id, err = tx.Put(ctx, pack.Object{Kind: kindState, Body: state}, hint)
		if err != nil {
			return err
		}
	}
	return nil
}

// sealing returns the edit that adds segments to their branch. Sealing twice
// does no harm.
func (s *Store) sealing(ctx context.Context, name Name, segments []*segment) edit {
	return func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		h, err := s.historyAt(ctx, tx, root, nil, name, nil)
		if err == nil && h.branch.identity.String() != segments[0].branch {
			err = fmt.Errorf("branch %q: %w", name, ErrNotFound)
		}
		if err != nil {
			return err
		}
		h.frozen = true
		h.tail, h.end = following(segments, h.branch.end)
		if len(h.tail) == 0 {
			return nil
		}
		b := h.branch.clone()
		b.meta, b.written = h.Meta(), s.after(b.written)
		if err := (graft{store: s, tx: tx, get: tx, source: h, cut: b.end, end: h.end}).onto(ctx, b); err != nil {
			return err
		}
		return b.put(ctx, tx, c)
	}
}

// recoverAll seals the journals of writers that have died. One that cannot be
// sealed for damage or for want of disk stays readable, and stops nothing else.
func (s *Store) recoverAll(ctx context.Context) error {
	j, err := s.listJournals(ctx)
	if err != nil {
		return err
	}
	for branch, segments := range j {
		live, err := s.isLive(ctx, j, branch)
		if err == nil && !live {
			err = s.recoverBranch(ctx, segments)
		}
		if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrDiskFull) {
			s.warn("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// recoverBranch seals and deletes the listed journals of one dead writer. Any
// number of processes may do so at once.
func (s *Store) recoverBranch(ctx context.Context, listed []*segment) error {
	var segments []*segment
	for i := range listed {
		// One that is gone has been sealed, with all before it.
		read, err := s.readSegments(ctx, listed[i:i+1], nil)
		if err != nil && !errors.Is(err, errSealed) {
			return err
		}
		segments = append(segments, read...)
	}
	i := slices.IndexFunc(segments, func(g *segment) bool { return g.name != Name{} })
	if i >= 0 {
		name := segments[i].name
		err := s.update(ctx, s.writing(name.Recording), s.sealing(ctx, name, segments))
		if err != nil && !errors.Is(err, ErrNotFound) { // the branch may have been removed
			return fmt.Errorf("seal the journal that a dead recorder left for %s: %w", name, err)
		}
	}
	for _, g := range segments {
		if g.damage != nil {
			s.warn("the frames after %d in a damaged journal are lost: %v", g.end(), g.damage)
		}
		if err := s.backend.Remove(ctx, g.file); err != nil {
			return err
		}
	}
	return nil
}
