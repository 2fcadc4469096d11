package catalog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// A RemoveResult names what is gone.
type RemoveResult struct {
	Removed []string `json:"removed"`
	// Freed is nil if the space is left for gc.
	Freed *int64 `json:"freed"`
	// DryRun says that nothing is gone, and Removed is what would be.
	DryRun bool `json:"dry_run,omitempty"`
}

const (
	// reclaimPatience is how long Remove spends on giving the space back.
	reclaimPatience = 2 * time.Second
	// A collection reads every branch, so Remove leaves it to gc if manyBranches are left.
	manyBranches = 1000
)

// Remove durably removes recordings and branches, and gives their space back if
// that is quick. It goes on past a name that fails, so the result holds beside an error.
func Remove(ctx context.Context, s *replay.Store, names []replay.Name) (RemoveResult, error) {
	var result RemoveResult
	var failures []error
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		if err := s.Remove(ctx, name); err != nil {
			failures = append(failures, err)
			continue
		}
		result.Removed = append(result.Removed, name.String())
	}
	failures = append(failures, ctx.Err())
	if len(result.Removed) > 0 {
		result.Freed = reclaim(ctx, s)
	}
	return result, errors.Join(failures...)
}

// RemoveMatching removes in one commit what some names and patterns stand for, or with a
// condition those of its branches for which that holds. A pattern that matches nothing is an error.
func RemoveMatching(ctx context.Context, s *replay.Store, patterns []replay.Name, where string, dryRun bool) (RemoveResult, error) {
	var matched []replay.Listing
	var names []replay.Name
	for _, pattern := range patterns {
		listing, err := List(ctx, s, pattern)
		if err != nil {
			return RemoveResult{}, err
		}
		if pattern.Branch != "" || where != "" {
			matched = append(matched, listing...)
			continue
		}
		for _, l := range listing {
			names = append(names, replay.Name{Recording: l.Name})
		}
	}
	selected, err := query.Select(matched, query.Selection{Where: where})
	if err != nil {
		return RemoveResult{}, err
	}
	for _, b := range selected {
		names = append(names, b.Name)
	}
	result := RemoveResult{Removed: []string{}, DryRun: dryRun}
	for _, name := range names {
		result.Removed = append(result.Removed, name.String())
	}
	slices.Sort(result.Removed)
	result.Removed = slices.Compact(result.Removed)
	if dryRun || len(names) == 0 {
		return result, nil
	}
	if err := s.RemoveAll(ctx, names); err != nil {
		return RemoveResult{}, err
	}
	result.Freed = reclaim(ctx, s)
	return result, nil
}

// reclaim collects for a moment, and returns the bytes freed if it got through.
// Whatever stops it, gc will meet too, and say.
func reclaim(ctx context.Context, s *replay.Store) *int64 {
	ctx, cancel := context.WithTimeout(ctx, reclaimPatience)
	defer cancel()
	branches, err := replaybridge.OfStore(s).CountBranches(ctx, manyBranches)
	if err != nil || branches == manyBranches {
		return nil
	}
	report, err := s.Collect(ctx, replay.CollectOptions{Cap: replay.NoCap})
	if err != nil {
		return nil
	}
	return new(max(0, report.Before-report.After))
}
