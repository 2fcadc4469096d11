package catalog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// RemoveOptions say what to remove of all that some names stand for.
type RemoveOptions struct {
	// Where, if set, is a condition that a branch must meet.
	Where string
	// DryRun removes nothing, and warns of the branches that a recorder keeps from going.
	DryRun bool
}

// A RemoveResult names what is gone.
type RemoveResult struct {
	Removed []string `json:"removed"`
	// Freed is nil if the space is left for gc.
	Freed *int64 `json:"freed"`
	// DryRun says that nothing is gone, and Removed is what would be.
	DryRun bool `json:"dry_run"`
}

const (
	// reclaimPatience is how long Remove spends on giving the space back.
	reclaimPatience = 2 * time.Second
	// A collection reads every branch, so Remove leaves it to gc if manyBranches are left.
	manyBranches = 1000
)

// Remove durably removes the recordings and branches that some names and patterns stand for,
// and gives their space back if that is quick. With a pattern or a condition, all go or none.
// Otherwise it goes on past a name that fails, so the result holds beside an error.
func Remove(ctx context.Context, s *replay.Store, names []replay.Name, o RemoveOptions, l notify.Listener) (RemoveResult, error) {
	hasPattern := slices.ContainsFunc(names, func(name replay.Name) bool { return isPattern(ctx, s, name) })
	if !hasPattern && o == (RemoveOptions{}) {
		return removeEach(ctx, s, names)
	}
	names, live, err := findRemovable(ctx, s, names, o.Where)
	if err != nil {
		return RemoveResult{}, err
	}
	result := RemoveResult{Removed: sortedNames(names), DryRun: o.DryRun}
	switch {
	case o.DryRun:
		for _, name := range sortedNames(live) {
			l.Warnf("%s is being recorded, and rm refuses it until that ends", name)
		}
	case len(names) > 0:
		if err := s.RemoveAll(ctx, names); err != nil {
			return RemoveResult{}, err
		}
		result.Freed = reclaim(ctx, s)
	}
	return result, nil
}

func removeEach(ctx context.Context, s *replay.Store, names []replay.Name) (RemoveResult, error) {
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

// findRemovable returns what some names and patterns stand for, or with a condition those of
// its branches for which that holds. Live are the branches among it that are being recorded.
// A pattern that matches nothing is an error.
func findRemovable(ctx context.Context, s *replay.Store, patterns []replay.Name, where string) (names, live []replay.Name, _ error) {
	var matched []replay.Listing
	for _, pattern := range patterns {
		listing, err := List(ctx, s, pattern)
		switch {
		case errors.Is(err, replay.ErrCorrupt) && where == "" && !isPattern(ctx, s, pattern):
			names = append(names, pattern) // removing is a way out of damage
		case err != nil:
			return nil, nil, err
		case pattern.Branch != "" || where != "":
			matched = append(matched, listing...)
		default:
			for _, l := range listing {
				names = append(names, replay.Name{Recording: l.Name})
				for _, b := range l.Branches {
					if b.Live {
						live = append(live, b.Name)
					}
				}
			}
		}
	}
	selected, err := query.Select(matched, query.Selection{Where: where})
	for _, b := range selected {
		names = append(names, b.Name)
		if b.Live {
			live = append(live, b.Name)
		}
	}
	return names, live, err
}

// sortedNames returns each name once.
func sortedNames(names []replay.Name) []string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = name.String()
	}
	slices.Sort(texts)
	return slices.Compact(texts)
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
