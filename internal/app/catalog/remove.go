package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/reel/reel/replay"
)

// A RemoveResult names what is gone.
type RemoveResult struct {
	Removed []string `json:"removed"`
	// Freed is nil if the space is left for gc.
	Freed *int64 `json:"freed"`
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

// reclaim collects for a moment, and returns the bytes freed if it got through.
// Whatever stops it, gc will meet too, and say.
func reclaim(ctx context.Context, s *replay.Store) *int64 {
	ctx, cancel := context.WithTimeout(ctx, reclaimPatience)
	defer cancel()
	branches, err := s.CountBranches(ctx, manyBranches)
	if err != nil || branches == manyBranches {
		return nil
	}
	report, err := s.Collect(ctx, replay.CollectOptions{Cap: replay.NoCap})
	if err != nil {
		return nil
	}
	return new(max(0, report.Before-report.After))
}
