package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/journal"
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
			if err := g.PutKeyframes(ctx, s.stateWriter(tx, keyframeRole.spare), stored); err != nil {
				return err
			}
		}
		return s.commit(ctx, tx, func(tx *objects.Tx, root objects.ID, c *change) error {
			if _, err := findUnmoved(ctx, tx, root, name, g.BranchID, g.Base()); err != nil {
				return err
			}
			return s.sealEdit(ctx, name, []*segment{g})(tx, root, c)
		})
	})
	j.Done(err == nil)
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
		b := h.noted()
		b.Written = s.timeAfter(b.Written)
		g := graft{store: s, tx: tx, get: tx, source: h, cut: b.End, end: h.end}
		warned := false
		// A large keyframe is lost with the one in a pack that it stands on.
		g.skipped = func(branch Name, r *role, frame Frame, err error) {
			if !warned {
				s.warn("%s goes without %s at frame %d, and any later one that has the same damage; verify --repair rebuilds them: %v", branch, r.what, frame, err)
			}
			warned = true
		}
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
		if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrDiskFull) || errors.Is(err, errJournalKept) {
			s.warn("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// sealAbandonedBranch seals and deletes the listed journals of one dead writer, and
// sets aside those that cannot be sealed whole. Any number of processes may do so at once.
func (s *Store) sealAbandonedBranch(ctx context.Context, listed []*segment) error {
	var segments []*segment
	for i := range listed {
		// One that is gone has been sealed or set aside.
		read, err := journal.Read(ctx, s.live, listed[i:i+1], nil)
		if err != nil && !errors.Is(err, journal.ErrSealed) {
			return err
		}
		segments = append(segments, read...)
	}
	_, named := nameIn(segments)
	if !named && journal.LossAfter(segments, 0) == nil {
		return s.removeJournals(ctx, segments) // nothing was ever written to the branch
	}
	own, err := s.rehomeStrays(ctx, segments)
	if err == nil && len(own) < len(segments) {
		return s.sealAbandonedBranch(ctx, own)
	}
	var b *branch
	var loss *journalLoss
	if err == nil {
		b, loss, err = s.sealSegments(ctx, segments)
	}
	if errors.Is(err, journal.ErrSealed) {
		return s.sealAbandonedBranch(ctx, segments) // with fewer, as one has gone
	}
	if errors.Is(err, ErrNotFound) {
		if err := s.requireDebris(ctx, segments); err != nil {
			return err
		}
		return s.removeJournals(ctx, segments)
	}
	if err != nil {
		return fmt.Errorf("seal the journal that a dead recorder left for %s: %w", writtenFor(segments), err)
	}
	if loss == nil {
		return s.removeJournals(ctx, segments)
	}
	if slices.ContainsFunc(loss.Segments, func(g *segment) bool { return g.Base() >= loss.From }) {
		// If the gap comes from an old manifest, recovery closes it.
		if err := s.requireAccounted(ctx, fmt.Sprintf("%s lacks %s, since a journal does not follow on from its end", b.name, loss.Cost())); err != nil {
			return err
		}
	}
	if err := s.setAside(ctx, b.name, loss); err != nil {
		return err
	}
	return s.removeJournals(ctx, slices.DeleteFunc(segments, func(g *segment) bool { return slices.Contains(loss.Segments, g) }))
}

// sealSegments adds to their branch as much of a dead writer's segments as follows on
// from its end. It returns the branch as it was, and what is left over, if anything.
func (s *Store) sealSegments(ctx context.Context, segments []*segment) (b *branch, loss *journalLoss, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) (err error) {
		b, err = branchOfSegments(ctx, s.objects, root, segments)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	err = s.update(ctx, s.capPolicy.writeOptions(b.name.Recording), func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		b, err = branchOfSegments(ctx, tx, root, segments)
		if err != nil {
			return err
		}
		// Another process may have sealed some, or set them aside and resumed the
		// branch. If all are listed after the root was read, the root has none of that.
		j, err := s.listJournals(ctx)
		if err != nil {
			return err
		}
		for _, g := range segments {
			if !slices.ContainsFunc(j.Of(b.Identity), func(listed *segment) bool { return listed.File == g.File }) {
				return journal.ErrSealed
			}
		}
		tail, end := journal.Following(segments, b.End)
		loss = journal.LossAfter(segments, end)
		if !slices.ContainsFunc(tail, func(g *segment) bool { return g.Name.Recording != "" }) {
			return nil
		}
		return s.sealEdit(ctx, b.name, tail)(tx, root, c)
	})
	return b, loss, err
}

// branchOfSegments finds a branch by its identity. The name in its segments is
// tried first, since that needs no search.
func branchOfSegments(ctx context.Context, g refs.Getter, root objects.ID, segments []*segment) (*branch, error) {
	id := segments[0].BranchID
	name, named := nameIn(segments)
	if named {
		b, err := findBranch(ctx, g, root, name)
		if err == nil && b.Identity.String() == id {
			return b, nil
		}
	}
	trees, damage, err := readWholeTrees(ctx, g, root)
	if err != nil {
		return nil, err
	}
	for _, t := range trees {
		for _, b := range t.branches {
			if b.Identity.String() == id {
				return b, nil
			}
		}
	}
	if len(damage) > 0 { // it may be one of those that cannot be read
		return nil, damage[0].Err
	}
	return nil, fmt.Errorf("the branch of %s: %w", segments[0].File, ErrNotFound)
}

func (s *Store) removeJournals(ctx context.Context, segments []*segment) error {
	for _, g := range segments {
		if err := s.backend.Remove(ctx, g.File); err != nil {
			return err
		}
	}
	return nil
}
