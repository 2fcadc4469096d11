// Package upkeep looks after a store as a whole: it measures the space that the
// store takes, frees what it can, checks for damage, and recovers from it.
package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// A UsageResult is a [replay.Usage] in bytes. Cap is nil if there is none.
type UsageResult struct {
	Bytes       int64            `json:"bytes"`
	Cap         *int64           `json:"cap"`
	Packs       int64            `json:"packs"`
	Journals    int64            `json:"journals"`
	Reserve     int64            `json:"reserve"`
	Shared      int64            `json:"shared"`
	Unreachable int64            `json:"unreachable"`
	Recordings  []RecordingUsage `json:"recordings"`
}

// A RecordingUsage is the space that one recording alone needs.
type RecordingUsage struct {
	Recording string `json:"recording"`
	Bytes     int64  `json:"bytes"`
}

// Usage says what takes the space. If the error is a [replay.LeftOut], the result
// lacks those recordings.
func Usage(ctx context.Context, s *replay.Store) (UsageResult, error) {
	u, err := s.Usage(ctx)
	if errors.Is(err, replay.ErrCorrupt) && u.Bytes > 0 {
		hidden := fmt.Errorf("cannot tell which recordings take the space: %w", err)
		u.LeftOut = append(u.LeftOut, &replay.DamageError{Store: s, Err: hidden})
	} else if err != nil {
		return UsageResult{}, err
	}
	result := UsageResult{u.Bytes, stores.CapOrNil(u.Cap), u.Packs, u.Journals, u.Reserve, u.Shared, u.Unreachable, []RecordingUsage{}}
	for _, r := range u.Recordings {
		result.Recordings = append(result.Recordings, RecordingUsage{r.Name, r.Bytes})
	}
	return result, u.LeftOut.Err()
}
