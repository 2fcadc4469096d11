package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/journal"
)

// A journal that is damaged, or that a gap cuts off from its branch, holds frames
// that cannot be sealed. The next writer sets it aside. From then on only Fsck and
// Usage see it, and it stays until the user lets it go.

// describeLoss words a loss, and what becomes of the journal.
func describeLoss(l *journalLoss) error {
	return fmt.Errorf("its journal is damaged, which costs %s (%w); it is kept until gc --drop-damaged", l.Cost(), l.Cause())
}

// setAside takes the journals of a loss out of use.
func (s *Store) setAside(ctx context.Context, name Name, l *journalLoss) error {
	if s.local == nil && s.keeper != nil {
		s.warn("%s: %v", name, describeLoss(l))
		return s.keeper.Keep(ctx, 0)
	}
	if s.local == nil {
		return fmt.Errorf("%s: %w", name, describeLoss(l))
	}
	for _, g := range l.Segments {
		if err := s.local.Rename(ctx, g.File, g.AsideName(l.From-1)); err != nil {
			return fmt.Errorf("set aside a damaged journal of %s: %w", name, err)
		}
	}
	s.warn("%s: %v", name, describeLoss(l))
	return nil
}

// listAside returns the journals that were set aside, unread.
func (s *Store) listAside(ctx context.Context) (journals, error) {
	if s.live == nil {
		return nil, nil
	}
	found, err := journal.ListAside[Frame](ctx, s.backend)
	if err != nil {
		return nil, fmt.Errorf("list the journals of %s: %w", s.at, err)
	}
	return found, nil
}

// dropAsideOf deletes the journals that were set aside for branches that are about to
// be removed. It comes before the commit, so that a crash leaves none without its branch.
func (s *Store) dropAsideOf(ctx context.Context, branches ...*branch) error {
	aside, err := s.listAside(ctx)
	if err != nil {
		return err
	}
	for _, b := range branches {
		if err := s.removeJournals(ctx, aside.Of(b.Identity)); err != nil {
			return err
		}
	}
	return nil
}

// dropDamaged deletes all the journals that were set aside, or says that it would.
func (s *Store) dropDamaged(ctx context.Context, dryRun bool) (actions []Action, err error) {
	if s.live == nil {
		return nil, nil
	}
	files, err := s.backend.List(ctx, backend.Journals)
	if err != nil {
		return nil, err
	}
	unsealed := map[string]bool{}
	if dryRun { // a real run has set these aside by now
		unsealed, err = s.damagedUnsealed(ctx)
		if err != nil {
			return nil, err
		}
	}
	for _, f := range files {
		if journal.AsideOf[Frame](f.Name) == nil && !unsealed[f.Name] {
			continue
		}
		if !dryRun {
			if err := s.backend.Remove(ctx, f.Name); err != nil {
				return actions, err
			}
		}
		actions = append(actions, Action{Kind: ActionCollect, Bytes: f.Size, Reason: "the damaged journal " + f.Name + " is let go"})
	}
	return actions, nil
}

// damagedUnsealed returns the files that the next writer would set aside.
func (s *Store) damagedUnsealed(ctx context.Context) (files map[string]bool, err error) {
	err = s.readWithJournals(ctx, func(root objects.ID, j journals) error {
		files = map[string]bool{}
		trees, _, err := readWholeTrees(ctx, s.objects, root)
		if err != nil {
			return err
		}
		for _, t := range trees {
			for _, b := range t.branches {
				h := s.historyOf(s.objects, t.recording, t.header, b)
				left, err := h.layJournals(ctx, j, nil)
				if err != nil {
					return err
				}
				if left.loss == nil || h.live {
					continue
				}
				for _, g := range left.loss.Segments {
					files[g.File] = true
				}
			}
		}
		return nil
	})
	return files, err
}

// checkJournals reports what a branch has lost of its journals, now and earlier.
func (f *inspection) checkJournals(ctx context.Context, h *History, j journals) (problems []Problem, err error) {
	id := h.branch.Identity
	f.branchIDs[id.String()] = true
	left, err := f.store.historyOf(h.get, h.recording, h.header, h.branch).layJournals(ctx, j, nil)
	if err != nil {
		return nil, err
	}
	aside, err := journal.Read(ctx, f.store.live, f.aside.Of(id), nil)
	if err != nil {
		return nil, err
	}
	losses := journal.LossesAside(aside)
	if left.loss != nil {
		losses = append(losses, left.loss)
	}
	problems = convertAll(losses, journalProblem)
	for _, g := range left.foreign {
		problems = append(problems, Problem{File: g.File, What: "its journal", Err: describeForeign(g)})
	}
	return problems, nil
}

func journalProblem(l *journalLoss) Problem {
	p := Problem{File: l.Segments[0].File, What: "its journal", Err: describeLoss(l)}
	if l.To >= l.From {
		p.Lost, p.From, p.To = true, l.From, l.To
	}
	return p
}

// checkStrayJournals reports the journals that belong to none of the branches that
// were checked, but for those that a removal has left for the next writer to delete.
func (f *inspection) checkStrayJournals(ctx context.Context, j journals) error {
	for _, id := range slices.Sorted(maps.Keys(f.aside)) {
		if f.branchIDs[id] {
			continue
		}
		segments, err := journal.Read(ctx, f.store.live, f.aside[id], nil)
		if err != nil {
			return err
		}
		for _, l := range journal.LossesAside(segments) {
			f.Problems = append(f.Problems, Problem{File: l.Segments[0].File, Err: fmt.Errorf("%s is gone, and %w", writtenFor(segments), describeLoss(l))})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(j)) {
		live, err := f.store.isLive(ctx, j[id])
		if err != nil {
			return err
		}
		if live || f.branchIDs[id] {
			continue
		}
		segments, err := journal.Read(ctx, f.store.live, j[id], nil)
		if err != nil {
			return err
		}
		err = f.store.requireDebris(ctx, segments)
		if errors.Is(err, errJournalKept) {
			f.Problems = append(f.Problems, Problem{File: segments[0].File, Err: err})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// errJournalKept means that a journal stays as it is, since recovery may give it a use.
var errJournalKept = errors.New("the journal is kept")

// requireDebris returns nil if the segments of a branch that the store does not
// have can go: they hold nothing, or the branch is known to have been removed.
func (s *Store) requireDebris(ctx context.Context, segments []*segment) error {
	if !slices.ContainsFunc(segments, (*segment).HoldsFrames) {
		return nil
	}
	loss := journal.LossAfter(segments, segments[0].Base())
	return s.requireAccounted(ctx, fmt.Sprintf("%s holds %s of %s, which the store does not list", segments[0].File, loss.Cost(), writtenFor(segments)))
}

// requireAccounted fails with errJournalKept if the manifest may be an old copy, or a
// damaged pack may hide branches. What says which journal that matters to.
func (s *Store) requireAccounted(ctx context.Context, what string) error {
	err := objectbridge.OfStore(s.objects).Accounted(ctx)
	if err == nil && objectbridge.OfStore(s.objects).HasKeptPacks() {
		return fmt.Errorf("%s; %w as long as a damaged pack is", what, errJournalKept)
	}
	if errors.Is(err, objects.ErrNeedsRecovery) {
		return fmt.Errorf("%s; %w, because %w", what, errJournalKept, err)
	}
	return err
}

// nameIn returns the name that a branch had when its segments were written, unless
// damage hides it.
func nameIn(segments []*segment) (name Name, ok bool) {
	for _, g := range segments {
		if g.Name.Recording != "" {
			return Name(g.Name), true
		}
	}
	return Name{}, false
}

// writtenFor names the branch of segments in a message.
func writtenFor(segments []*segment) string {
	name, ok := nameIn(segments)
	if !ok {
		return "a branch"
	}
	return name.String()
}
