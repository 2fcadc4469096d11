package catalog

import (
	"context"

	"github.com/reel/reel/replay"
)

// A MoveResult gives the old name and the new.
type MoveResult struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Move durably renames a recording, or a branch within its recording.
func Move(ctx context.Context, s *replay.Store, from, to replay.Name) (MoveResult, error) {
	if err := s.Move(ctx, from, to); err != nil {
		return MoveResult{}, err
	}
	return MoveResult{from.String(), to.String()}, nil
}
