// Package transfer pushes recordings from the user's store to another, and pulls them back.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// A Result says what was copied. It comes with an error if some branches were
// refused or damaged, and has no Branches if the transfer failed as a whole.
type Result struct {
	Remote   string   `json:"remote"`
	Bytes    int64    `json:"bytes"`
	Branches []Branch `json:"branches"`
	// Conflicts are the keys of metadata that both sides had changed.
	Conflicts []Conflict `json:"conflicts,omitempty"`
}

// A Conflict is a key with the later value, which was kept, and the earlier. An empty
// value is a removal. Branch is the receiver's name for the branch.
type Conflict struct {
	Branch string `json:"branch"`
	Key    string `json:"key"`
	Kept   string `json:"kept"`
	Lost   string `json:"lost"`
}

// A Branch is what became of one branch. From and To are its names at the two ends.
type Branch struct {
	From   string            `json:"from"`
	To     string            `json:"to"`
	Result replay.SyncResult `json:"result"`
	Frames replay.Frame      `json:"frames"`
	// Shared is the last frame that two futures have in common, if there are two.
	Shared *replay.Frame `json:"shared,omitempty"`
	// Error is what is damaged, if that is the result.
	Error string `json:"error,omitempty"`
}

// Options say what to copy.
type Options struct {
	// Remote is the other store's address, or its name among the remotes.
	Remote string
	// Names are the recordings and branches to copy. None means all.
	Names []replay.Name
	// Thin leaves out the keyframes that can be rebuilt.
	Thin bool
	// Repair makes a pull replace what is damaged here with the remote's copy.
	Repair bool
	// Prune also removes at the receiver what the sender has removed.
	Prune bool
}

// Push durably sends what the remote lacks, and makes that store if there is
// none. A branch that has another future there is refused.
func Push(ctx context.Context, opener stores.Opener, o Options) (Result, error) {
	local, err := opener.Open(ctx)
	if err != nil {
		return Result{}, err
	}
	defer local.Close()
	// A name that is gone here may be one to prune, if there is a store to prune.
	missing := requireNames(ctx, local, o.Names)
	if missing != nil && (!o.Prune || !errors.Is(missing, replay.ErrNotFound)) {
		return Result{}, missing
	}
	far, address, err := opener.OpenRemote(ctx, o.Remote, replay.Options{Create: missing == nil, Cap: replay.NoCap})
	if missing != nil && errors.Is(err, replay.ErrNoStore) {
		return Result{}, missing
	}
	if err != nil {
		return Result{}, err
	}
	defer far.Close()
	result, err := copyBranches(ctx, far, local, replay.SyncOptions{Names: o.Names, Thin: o.Thin, Prune: o.Prune}, address, opener.Listener)
	return result, advise(err, far, address, opener.Chosen)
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
			return Result{}, fault.InStore(address, fmt.Errorf("%s: %w", address, err))
		}
		local, err = opener.Create(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	defer local.Close()
	options := replay.SyncOptions{Names: o.Names, Thin: o.Thin, KeepBoth: true, Repair: o.Repair, Prune: o.Prune}
	result, err := copyBranches(ctx, local, far, options, address, opener.Listener)
	if errors.Is(err, replay.ErrCorrupt) && len(result.Branches) == 0 {
		err = fmt.Errorf("nothing was pulled: %w", err)
	}
	return result, advise(err, far, address, opener.Chosen)
}

// advise adds to a transfer's error the way out for each store that is damaged. Far
// is the remote, at an address, and chosen is the user's --store.
func advise(err error, far *replay.Store, address, chosen string) error {
	var here, there error
	var all replay.LeftOut
	var one *replay.DamageError
	switch {
	case errors.As(err, &all):
		here = slices.DeleteFunc(slices.Clone(all), func(d *replay.DamageError) bool { return d.Store == far }).Err()
		there = slices.DeleteFunc(slices.Clone(all), func(d *replay.DamageError) bool { return d.Store != far }).Err()
	case errors.As(err, &one) && one.Store == far:
		there = err
	}
	switch {
	case there == nil:
		return fault.InStore(chosen, err)
	case here == nil:
		return fault.InStore(address, err)
	}
	return fault.Errorf(fault.Damaged, "%w; for this store, %s; for the remote, %s", err, fault.WayOut(chosen, here), fault.WayOut(address, there))
}

// requireNames fails unless a store has all the names, so that a slip makes no store at the other end.
func requireNames(ctx context.Context, s *replay.Store, names []replay.Name) (err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		if names[i].Branch == "" {
			_, err = s.List(ctx, names[i].Recording)
		} else {
			_, err = s.History(ctx, names[i])
		}
		if errors.Is(err, replay.ErrCorrupt) {
			err = nil // the transfer leaves it out, and says so
		}
	}
	return err
}

func copyBranches(ctx context.Context, dst, src *replay.Store, o replay.SyncOptions, address string, l notify.Listener) (Result, error) {
	meter := l.Begin("copying", notify.Bytes)
	defer meter.Stop()
	o.Progress = func(_ replay.Frame, bytes int64) { meter.Set(bytes, 0) }
	report, err := replay.Sync(ctx, dst, src, o)
	result := Result{Remote: address, Bytes: report.Bytes, Branches: []Branch{}}
	for _, c := range report.Conflicts {
		result.Conflicts = append(result.Conflicts, Conflict{c.Branch.String(), c.Key, c.Kept, c.Lost})
	}
	for _, b := range report.Branches {
		row := Branch{From: b.From.String(), To: b.To.String(), Result: b.Result, Frames: b.Frames}
		if b.Result == replay.SyncKeptBoth || b.Result == replay.SyncDiverged {
			row.Shared = &b.Shared
		}
		if b.Damage != nil {
			row.Error = b.Damage.Error()
		}
		result.Branches = append(result.Branches, row)
	}
	return result, err
}
