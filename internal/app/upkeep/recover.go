package upkeep

import (
	"context"

	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// A RecoverResult says what a store holds after its recovery, and what stays lost.
type RecoverResult struct {
	DryRun     bool      `json:"dry_run"`
	Recordings int       `json:"recordings"`
	Branches   int       `json:"branches"`
	Lost       []Problem `json:"lost"`
	// Thinned names the branches that have lost keyframes and no frame.
	Thinned []string `json:"thinned"`
}

// Recover makes the store usable again with all that is still in its files: see [replay.Recover].
func Recover(ctx context.Context, opener stores.Opener, dryRun bool) (RecoverResult, error) {
	at, err := opener.Location()
	if err != nil {
		return RecoverResult{}, err
	}
	meter := opener.Listener.Begin("reading", notify.Bytes)
	defer meter.Stop()
	report, err := replay.Recover(ctx, at, replay.RecoverOptions{Warn: opener.Listener.Warning, DryRun: dryRun, Progress: meter.Set})
	if err != nil {
		return RecoverResult{}, err
	}
	result := RecoverResult{dryRun, report.Recordings, report.Branches, condense(report.Lost), []string{}}
	for _, name := range report.Thinned {
		result.Thinned = append(result.Thinned, name.String())
	}
	return result, nil
}
