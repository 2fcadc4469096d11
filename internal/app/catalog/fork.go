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
	branch, err := BranchName(parent.Recording, name)
	if err != nil {
		return ForkResult{}, err
	}
	fork, err := at.Store.Fork(ctx, parent, at.Frame, branch)
	if err != nil {
		return ForkResult{}, err
	}
	return ForkResult{fork.Recording, fork.Branch, parent.Branch, at.Frame}, nil
}

// BranchName checks the name of a new branch in a recording, as [Fork] takes it, and returns
// its BRANCH. That is empty if name is nil.
func BranchName(recording string, name *string) (string, error) {
	if name == nil {
		return "", nil
	}
	parsed, err := replay.ParseName(recording + "/" + strings.TrimPrefix(*name, recording+"/"))
	return parsed.Branch, fault.Usage(err)
}
