package replay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// A journal is foreign if it has a branch's identity and another future of it. That
// happens when two copies of a store both went on from the branch, and their files were
// then mixed. Readers pass it over. A recovery, or else the next writer, renames it for
// the future that it belongs to, which is made as a fork if the store lacks it.

// withoutForeign returns the segments that may belong to h's branch, and the others.
func (h *History) withoutForeign(ctx context.Context, segments []*segment) (own, foreign []*segment, err error) {
	soFar := h.store.historyOf(h.get, h.recording, h.header, h.branch)
	soFar.excerpt = h.excerpt
	for _, g := range segments {
		isForeign := slices.ContainsFunc(foreign, func(before *segment) bool { return before.End() == g.Base() })
		if g.Base() <= soFar.end {
			agreed, err := soFar.agreesUpTo(ctx, g)
			if err != nil {
				return nil, nil, err
			}
			isForeign = agreed < min(g.End(), soFar.end)
		}
		if isForeign {
			foreign = append(foreign, g)
			continue
		}
		own = append(own, g)
		soFar.tail, soFar.end = journal.Following(own, h.branch.End)
	}
	return own, foreign, nil
}

// agreesUpTo returns the last frame up to which a segment has h's entries, of the frames
// that both have. It is less than the segment's base if that follows another entry.
// An entry that damage hides is taken to agree.
func (h *History) agreesUpTo(ctx context.Context, g *segment) (Frame, error) {
	last := min(g.End(), h.end)
	for frame := max(g.Base(), 1); frame <= last; frame++ {
		row, err := h.row(ctx, frame)
		if err != nil {
			return last, unlessDamage(err)
		}
		if !g.AgreesAt(frame, &row) {
			return frame - 1, nil
		}
	}
	return last, nil
}

func describeForeign(g *segment) error {
	return fmt.Errorf("%w: %s holds frames %d to %d of another future, from another copy of the store, which therefore %w",
		ErrCorrupt, g.File, g.Base()+1, g.End(), ErrNeedsRecovery)
}

// rehomeJournals gives the foreign journals of all idle branches to their own futures.
func (s *Store) rehomeJournals(ctx context.Context) error {
	j, err := s.listJournals(ctx)
	if err != nil {
		return err
	}
	for _, listed := range j {
		live, err := s.isLive(ctx, listed)
		if err != nil {
			return err
		}
		if live {
			continue
		}
		segments, err := journal.Read(ctx, s.live, listed, nil)
		if err == nil {
			_, err = s.rehomeStrays(ctx, segments)
		}
		if unlessDamage(err) != nil && !errors.Is(err, journal.ErrSealed) && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

// rehomeStrays looks for the futures of those segments of a branch that are foreign or
// follow a gap. It returns the segments that still have the branch's identity, but for
// foreign ones, which are set aside if no future takes them.
func (s *Store) rehomeStrays(ctx context.Context, segments []*segment) (own []*segment, err error) {
	var h *History
	var foreign []*segment
	err = s.objects.Read(ctx, func(root objects.ID) error {
		b, err := branchOfSegments(ctx, s.objects, root, segments)
		if err != nil {
			return err
		}
		h, err = s.historyAt(ctx, s.objects, root, nil, b.name, nil)
		if err != nil {
			return err
		}
		own, foreign, err = h.withoutForeign(ctx, segments)
		return err
	})
	if err != nil {
		return nil, err
	}
	_, end := journal.Following(own, h.branch.End)
	var homeless []*segment
	for _, g := range segments {
		isForeign := slices.Contains(foreign, g)
		if !isForeign && g.Base() <= end {
			continue
		}
		moved, err := s.rehome(ctx, h.branch, g)
		switch {
		case err != nil:
			return nil, err
		case moved:
			own = slices.DeleteFunc(own, func(other *segment) bool { return other == g })
		case isForeign:
			homeless = append(homeless, g)
		}
	}
	if len(homeless) == 0 {
		return own, nil
	}
	if err := s.requireAccounted(ctx, describeForeign(homeless[0]).Error()); err != nil {
		return nil, err
	}
	base := homeless[0].Base()
	loss := &journalLoss{Segments: homeless, From: base + 1, To: homeless[len(homeless)-1].End()}
	return own, s.setAside(ctx, h.branch.name, loss)
}

// rehome renames a journal of b for the future of b that it belongs to, and reports
// whether it follows on from any.
func (s *Store) rehome(ctx context.Context, b *branch, g *segment) (moved bool, err error) {
	if s.local == nil {
		return false, nil // the far side of a connection does this for itself
	}
	j, err := s.listJournals(ctx)
	if err != nil {
		return false, err
	}
	j[g.BranchID] = slices.DeleteFunc(j[g.BranchID], func(listed *segment) bool { return listed.File == g.File })
	var home *branch
	err = s.updateEvenIfFull(ctx, func(tx *objects.Tx, root objects.ID, c *change) error {
		home = nil
		h, agreed, err := s.nearestFuture(ctx, tx, root, j, b, g)
		if h == nil || err != nil {
			return err
		}
		if agreed == min(g.End(), h.end) && !h.live {
			home = h.branch
			return nil
		}
		name := b.name
		name.Branch, err = freeName(b.name.Branch, func(try string) (bool, error) {
			id, err := refs.Get(ctx, tx, root, Name{name.Recording, try}.ref())
			return !id.IsZero(), err
		})
		if err != nil {
			return err
		}
		home, err = s.forkOf(ctx, h, agreed, name)
		if err != nil {
			return err
		}
		home.Origin = b.Family()
		home.Authors.Begin(schema.NewAuthor(), 0) // the family has its maker already
		return s.putFork(ctx, tx, c, h, home)
	})
	if home == nil || err != nil {
		return false, err
	}
	if home.Identity == b.Identity {
		return false, nil
	}
	if err := s.local.Rename(ctx, g.File, g.NameFor(home.Identity)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("give a journal to %s: %w", home.name, err)
	}
	s.warn("frames %d to %d of %s were recorded in another copy of the store, and are now in %s", g.Base()+1, g.End(), b.name, home.name)
	return true, nil
}

// nearestFuture returns the branch of b's family that agrees longest with a segment, and up to
// which frame. Of equals it is the shortest. It returns nil if the segment follows on from none.
func (s *Store) nearestFuture(ctx context.Context, get refs.Getter, root objects.ID, j journals, b *branch, g *segment) (nearest *History, upTo Frame, err error) {
	t, err := readTree(ctx, get, root, b.name.Recording)
	if err != nil {
		return nil, 0, err
	}
	for _, future := range t.branches {
		if future.Family() != b.Family() {
			continue
		}
		h := s.historyOf(get, t.recording, t.header, future)
		if _, err := h.layJournals(ctx, j, nil); err != nil {
			return nil, 0, err
		}
		agreed, err := h.agreesUpTo(ctx, g)
		if err != nil {
			return nil, 0, err
		}
		if agreed >= g.Base() && (nearest == nil || agreed > upTo || agreed == upTo && h.end < nearest.end) {
			nearest, upTo = h, agreed
		}
	}
	return nearest, upTo, nil
}
