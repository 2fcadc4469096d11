package catalog

import (
	"context"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// A ForkResult names a new branch, and where it leaves its parent.
type ForkResult struct {
	Recording string       `json:"recording"`
	Branch    string       `json:"branch"`
	Parent    string       `json:"parent"`
	ForkFrame replay.Frame `json:"fork_frame"`
}

// Fork durably starts a branch at a moment. Its name is BRANCH or
// RECORDING/BRANCH, or nil for one like root-at-500-1.
func Fork(ctx context.Context, at spec.Moment, name *string) (ForkResult, error) {
	parent := at.History.Name()
	branch := ""
	if name != nil {
		branch = strings.TrimPrefix(*name, parent.Recording+"/")
		if _, err := replay.ParseName(parent.Recording + "/" + branch); err != nil {
			return ForkResult{}, fault.Usage(err)
		}
	}
	fork, err := at.Store.Fork(ctx, parent, at.Frame, branch)
	if err != nil {
		return ForkResult{}, err
	}
	return ForkResult{fork.Recording, fork.Branch, parent.Branch, at.Frame}, nil
}
