package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// sealAsWritten turns each of a writer's journals into packs as it grows, so that
// little is left to do when it ends. After a failure the journals stay as they
// are: readers lay them over the branch, and the next writer seals them.
func (s *Store) sealAsWritten(ctx context.Context, name Name, w *journal.Writer, sealed func()) {
	var err error
	for j := range w.Opened {
		if err != nil {
			continue
		}
		if err = s.sealFeed(ctx, name, j); err != nil {
			w.Queue.Fail(fmt.Errorf("seal its journal: %w", err))
		} else if !j.Last() {
			sealed()
		}
	}
}

func (s *Store) sealFeed(ctx context.Context, name Name, j *journal.Feed) error {
	_, ok := j.Record(0)
	if !ok {
		return s.backend.Remove(ctx, j.File)
	}
	err := s.objects.Update(ctx, s.capPolicy.writeOptions(name.Recording), func(tx *objects.Tx) error {
		g := journal.SegmentOf[Frame](j.File)
		for n := 0; ; n++ {
			record, ok := j.Record(n)
			if !ok {
				break
			}
			stored := len(g.Keyframes)
			if err := g.Add(record); err != nil {
				return err
			}
			if err := g.PutKeyframes(ctx, tx, stored); err != nil {
				return err
			}
		}
		return s.commit(ctx, tx, s.sealEdit(ctx, name, []*segment{g}))
	})
	if err != nil {
		return err
	}
	return s.backend.Remove(ctx, j.File)
}

// sealEdit returns the edit that adds segments to their branch. Sealing twice
// does no harm.
func (s *Store) sealEdit(ctx context.Context, name Name, segments []*segment) edit {
	return func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		h, err := s.historyAt(ctx, tx, root, nil, name, nil)
		if err == nil && h.branch.Identity.String() != segments[0].BranchID {
			err = fmt.Errorf("branch %q: %w", name, ErrNotFound)
		}
		if err != nil {
			return err
		}
		h.frozen = true
		h.tail, h.end = journal.Following(segments, h.branch.End)
		if len(h.tail) == 0 {
			return nil
		}
		b := h.branch.clone()
		b.Meta, b.Written = h.Meta(), s.timeAfter(b.Written)
		g := graft{store: s, tx: tx, get: tx, source: h, cut: b.End, end: h.end}
		if err := g.onto(ctx, b); err != nil {
			return err
		}
		return b.put(ctx, tx, c)
	}
}

// sealAbandonedJournals seals the journals of writers that have died. One that cannot be
// sealed for damage or for want of disk stays readable, and stops nothing else.
func (s *Store) sealAbandonedJournals(ctx context.Context) error {
	j, err := s.listJournals(ctx)
	if err != nil {
		return err
	}
	for _, segments := range j {
		live, err := s.isLive(ctx, segments)
		if err == nil && !live {
			err = s.sealAbandonedBranch(ctx, segments)
		}
		if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrDiskFull) {
			s.warn("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// sealAbandonedBranch seals and deletes the listed journals of one dead writer. Any
// number of processes may do so at once.
func (s *Store) sealAbandonedBranch(ctx context.Context, listed []*segment) error {
	var segments []*segment
	for i := range listed {
		// One that is gone has been sealed, with all before it.
		read, err := journal.Read(ctx, s.live, listed[i:i+1], nil)
		if err != nil && !errors.Is(err, journal.ErrSealed) {
			return err
		}
		segments = append(segments, read...)
	}
	i := slices.IndexFunc(segments, func(g *segment) bool { return g.Name != schema.Name{} })
	if i >= 0 {
		name := Name(segments[i].Name)
		err := s.update(ctx, s.capPolicy.writeOptions(name.Recording), s.sealEdit(ctx, name, segments))
		if err != nil && !errors.Is(err, ErrNotFound) { // the branch may have been removed
			return fmt.Errorf("seal the journal that a dead recorder left for %s: %w", name, err)
		}
	}
	for _, g := range segments {
		if g.Damage != nil {
			s.warn("the frames after %d in a damaged journal are lost: %v", g.End(), g.Damage)
		}
		if err := s.backend.Remove(ctx, g.File); err != nil {
			return err
		}
	}
	return nil
}
