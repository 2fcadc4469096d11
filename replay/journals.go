package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/journal"
)

// listJournals returns the store's segments, unread. To miss no frame that is
// being sealed, list them before reading the branch.
func (s *Store) listJournals(ctx context.Context) (journals, error) {
	if s.live == nil {
		return nil, nil
	}
	found, err := journal.List[Frame](ctx, s.backend)
	if err != nil {
		return nil, fmt.Errorf("list the journals of %s: %w", s.at, err)
	}
	return found, nil
}

// isLive reports whether a recorder is writing to the branch whose segments these are.
func (s *Store) isLive(ctx context.Context, segments []*segment) (bool, error) {
	if len(segments) == 0 {
		return false, nil
	}
	return s.live.Leased(ctx, journal.BranchLease(segments[0].BranchID))
}

// readWithJournals calls read with a root and the journals from just before it,
// until no journal is sealed in between.
func (s *Store) readWithJournals(ctx context.Context, read func(objects.ID, journals) error) error {
	for range maxConflicts {
		j, err := s.listJournals(ctx)
		if err == nil {
			err = s.objects.Read(ctx, func(root objects.ID) error { return read(root, j) })
		}
		if !errors.Is(err, journal.ErrSealed) {
			return err
		}
	}
	return fmt.Errorf("%w: %s lists a journal that it does not have", ErrCorrupt, s.at)
}

// requireIdle fails with ErrBusy if any of the branches is being recorded, or,
// if sealed is asked for, has a journal at all. A commit that guards the
// branches is then safe, since a recorder changes its branch when it starts.
func (s *Store) requireIdle(ctx context.Context, sealed bool, branches ...*branch) error {
	j, err := s.listJournals(ctx)
	if err != nil {
		return err
	}
	for _, b := range branches {
		live, err := s.isLive(ctx, j.Of(b.Identity))
		switch {
		case err != nil:
			return err
		case live:
			return busyError(b.name)
		case sealed && len(j.Of(b.Identity)) > 0:
			return fmt.Errorf("%s has a journal that is not sealed yet, so it is %w; run gc and try again", b.name, ErrBusy)
		}
	}
	return nil
}
