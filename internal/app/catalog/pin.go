package catalog

import (
	"context"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
)

// A PinResult names recordings, and says whether they are now pinned.
type PinResult struct {
	Recordings []string `json:"recordings"`
	Pinned     bool     `json:"pinned"`
}

// CheckPinnable fails unless each name is that of a whole recording. It needs no store.
func CheckPinnable(names []replay.Name) error {
	for _, name := range names {
		if name.Branch != "" {
			return fault.Usagef("%s is a branch, and a pin holds a whole recording: name %s", name, name.Recording)
		}
	}
	return nil
}

// Pin durably pins or unpins recordings, and stops at the first that fails.
func Pin(ctx context.Context, s *replay.Store, names []replay.Name, pinned bool) (PinResult, error) {
	result := PinResult{Pinned: pinned}
	if err := CheckPinnable(names); err != nil {
		return result, err
	}
	for _, name := range names {
		if err := s.Pin(ctx, name.Recording, pinned); err != nil {
			return result, err
		}
		result.Recordings = append(result.Recordings, name.Recording)
	}
	return result, nil
}
