package upkeep

import (
	"context"
	"time"

	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/replay"
)

// A CollectResult is the store's size in bytes before and after a collection, and what was done.
type CollectResult struct {
	Before  int64    `json:"before"`
	After   int64    `json:"after"`
	DryRun  bool     `json:"dry_run"`
	OverCap bool     `json:"over_cap"`
	Actions []Action `json:"actions"`
}

// An Action is one thing that a collection did, or in a dry run would do.
type Action struct {
	Kind      replay.ActionKind `json:"kind"`
	Recording string            `json:"recording,omitempty"`
	Keyframes int               `json:"keyframes,omitempty"`
	Bytes     int64             `json:"bytes"`
	Reason    string            `json:"reason"`
}

// An Eviction is a recording that was removed to keep the store under its cap.
type Eviction struct {
	Recording string    `json:"recording"`
	At        time.Time `json:"at"`
	Written   time.Time `json:"written"`
	Branches  int       `json:"branches"`
	Bytes     int64     `json:"bytes"`
}

// Collect frees what nothing needs, and enforces the cap. If the error is a
// [replay.LeftOut], the result holds for all the rest.
func Collect(ctx context.Context, s *replay.Store, o replay.CollectOptions, l notify.Listener) (CollectResult, error) {
	defer l.Begin("collecting", notify.Steps).Stop()
	report, err := s.Collect(ctx, o)
	if err != nil {
		return CollectResult{}, err
	}
	result := CollectResult{report.Before, report.After, o.DryRun, report.OverCap, []Action{}}
	for _, action := range report.Actions {
		result.Actions = append(result.Actions, Action(action))
	}
	return result, report.LeftOut.Err()
}

// Evictions lists the recordings that have been evicted.
func Evictions(ctx context.Context, s *replay.Store) ([]Eviction, error) {
	evictions, err := s.Evictions(ctx)
	if err != nil {
		return nil, err
	}
	result := []Eviction{}
	for _, e := range evictions {
		result = append(result, Eviction(e))
	}
	return result, nil
}
