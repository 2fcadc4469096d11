// Package catalog lists, forks, renames, pins and removes the recordings and
// branches of a store. None of that needs a machine.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel/replay"
)

// A Branch is one row of a listing. Parent and ForkFrame are nil for a root.
type Branch struct {
	Recording string            `json:"recording"`
	Branch    string            `json:"branch"`
	Frames    replay.Frame      `json:"frames"`
	Keyframes int64             `json:"keyframes"`
	Parent    *string           `json:"parent"`
	ForkFrame *replay.Frame     `json:"fork_frame"`
	Pinned    bool              `json:"pinned"`
	Live      bool              `json:"live"`
	Meta      map[string]string `json:"meta"`
	Machine   string            `json:"machine"`
	Seconds   float64           `json:"seconds"`
	Written   time.Time         `json:"written"`
}

// A Listing is recordings, each with its branches.
type Listing []replay.Listing

// List returns the recording or the one branch that is named, or for the zero Name
// everything. If the error is a [replay.LeftOut], the listing has all the rest.
func List(ctx context.Context, s *replay.Store, only replay.Name) (Listing, error) {
	listing, damage, err := s.ListSound(ctx, only.Recording)
	if err != nil {
		return nil, err
	}
	if only.Branch == "" {
		return listing, damage.Err()
	}
	if len(listing) > 0 {
		recording := &listing[0]
		recording.Branches = slices.DeleteFunc(recording.Branches, func(b replay.BranchInfo) bool { return b.Name != only })
		if len(recording.Branches) > 0 {
			return listing, nil
		}
	}
	for _, d := range damage {
		if d.Name == only || d.Name.Branch == "" {
			return nil, d
		}
	}
	return nil, fmt.Errorf("branch %q: %w", only, replay.ErrNotFound)
}

// Branches returns a row for each branch, which is a listing's form in JSON.
func (listing Listing) Branches() []Branch {
	rows := []Branch{}
	for _, l := range listing {
		machine := l.Header.Machine
		for _, b := range l.Branches {
			row := Branch{
				Recording: l.Name, Branch: b.Name.Branch, Frames: b.Frames, Keyframes: b.Keyframes, Pinned: l.Pinned, Live: b.Live,
				Meta: b.Meta, Machine: machine.Name, Seconds: machine.FrameRate.Duration(int64(b.Frames)).Seconds(), Written: b.Written.UTC(),
			}
			if b.Parent != "" {
				row.Parent, row.ForkFrame = &b.Parent, &b.ForkFrame
			}
			if row.Meta == nil {
				row.Meta = map[string]string{}
			}
			rows = append(rows, row)
		}
	}
	return rows
}
