// Package transfer pushes recordings from the user's store to another, and pulls them back.
package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// A Result says what was copied. It comes with an error if some branches were
// refused, and has no Branches if the transfer failed as a whole.
type Result struct {
	Remote   string   `json:"remote"`
	Bytes    int64    `json:"bytes"`
	Branches []Branch `json:"branches"`
}

// A Branch is what became of one branch. From and To are its names at the two ends.
type Branch struct {
	From   string            `json:"from"`
	To     string            `json:"to"`
	Result replay.SyncResult `json:"result"`
	Frames replay.Frame      `json:"frames"`
	// Shared is the last frame that two futures have in common, if there are two.
	Shared *replay.Frame `json:"shared,omitempty"`
}

// Options say what to copy.
type Options struct {
	// Remote is the other store's address, or its name among the remotes.
	Remote string
	// Names are the recordings and branches to copy. None means all.
	Names []replay.Name
	// Thin leaves out the keyframes that can be rebuilt.
	Thin bool
}

// Push durably sends what the remote lacks, and makes that store if there is
// none. A branch that has another future there is refused.
func Push(ctx context.Context, opener stores.Opener, o Options) (Result, error) {
	local, err := opener.Open(ctx)
	if err != nil {
		return Result{}, err
	}
	defer local.Close()
	if err := requireNames(ctx, local, o.Names); err != nil {
		return Result{}, err
	}
	far, address, err := opener.OpenRemote(ctx, o.Remote, replay.Options{Create: true, Cap: replay.NoCap})
	if err != nil {
		return Result{}, err
	}
	defer far.Close()
	return copyBranches(ctx, far, local, replay.SyncOptions{Names: o.Names, Thin: o.Thin}, address, opener.Listener)
}

// Pull durably fetches what the user's store lacks, and makes that store if there
// is none. Where a branch has two futures, both are kept.
func Pull(ctx context.Context, opener stores.Opener, o Options) (Result, error) {
	far, address, err := opener.OpenRemote(ctx, o.Remote, replay.Options{})
	if err != nil {
		return Result{}, err
	}
	defer far.Close()
	local, err := opener.Open(ctx)
	if errors.Is(err, replay.ErrNoStore) {
		if err := requireNames(ctx, far, o.Names); err != nil {
			return Result{}, fmt.Errorf("%s: %w", address, err)
		}
		local, err = opener.Create(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	defer local.Close()
	result, err := copyBranches(ctx, local, far, replay.SyncOptions{Names: o.Names, Thin: o.Thin, KeepBoth: true}, address, opener.Listener)
	if errors.Is(err, replay.ErrCorrupt) {
		err = fault.Errorf(fault.Damaged, "nothing was pulled: %w; fsck --store %s checks the remote", err, address)
	}
	return result, err
}

// requireNames fails unless a store has all the names, so that a slip makes no store at the other end.
func requireNames(ctx context.Context, s *replay.Store, names []replay.Name) (err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		if names[i].Branch == "" {
			_, err = s.List(ctx, names[i].Recording)
		} else {
			_, err = s.History(ctx, names[i])
		}
	}
	return err
}

func copyBranches(ctx context.Context, dst, src *replay.Store, o replay.SyncOptions, address string, l notify.Listener) (Result, error) {
	meter := l.Begin("copying", notify.Bytes)
	defer meter.Stop()
	o.Progress = func(_ replay.Frame, bytes int64) { meter.Set(bytes, 0) }
	report, err := replay.Sync(ctx, dst, src, o)
	result := Result{address, report.Bytes, []Branch{}}
	for _, b := range report.Branches {
		row := Branch{From: b.From.String(), To: b.To.String(), Result: b.Result, Frames: b.Frames}
		if b.Result == replay.SyncKeptBoth || b.Result == replay.SyncDiverged {
			row.Shared = &b.Shared
		}
		result.Branches = append(result.Branches, row)
	}
	return result, err
}
