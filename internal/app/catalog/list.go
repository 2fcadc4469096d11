// Package catalog lists, forks, marks, renames, pins and removes the recordings and
// branches of a store, and reads their attachments. None of that needs a machine.
package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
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
	// Totals has the sum of each value.
	Totals map[string]float64 `json:"totals"`
	Last   map[string]float64 `json:"last,omitempty"`
	Min    map[string]float64 `json:"min,omitempty"`
	Max    map[string]float64 `json:"max,omitempty"`
	// Key is what the branch was sorted by.
	Key any `json:"key,omitempty"`
}

// A Listing is recordings, each with its branches.
type Listing []replay.Listing

// List returns the recordings or the branches that a name or a pattern stands for, or for the
// zero Name everything. If the error is a [replay.LeftOut], the listing has all the rest.
func List(ctx context.Context, s *replay.Store, only replay.Name) (Listing, error) {
	listing, damage, err := listRecordings(ctx, s, only.Recording)
	if err != nil {
		return nil, err
	}
	if only.Branch != "" {
		listing = keepBranches(listing, damage, only.Branch)
	}
	if only.Branch == "" || isPattern(ctx, s, only) {
		if only.Recording != "" && len(listing) == 0 && len(damage) == 0 {
			return nil, fmt.Errorf("anything that matches %q: %w", only, replay.ErrNotFound)
		}
		return listing, damage.Err()
	}
	if len(listing) > 0 {
		return listing, nil
	}
	for _, d := range damage {
		if d.Name == only || d.Name.Branch == "" {
			return nil, d
		}
	}
	return nil, fmt.Errorf("branch %q: %w", only, replay.ErrNotFound)
}

// Rows returns a row for each branch, which is a listing's form in JSON.
func Rows(branches []query.Selected) []Branch {
	rows := make([]Branch, len(branches))
	for i, b := range branches {
		machine := b.Recording.Header.Machine
		row := Branch{
			Recording: b.Name.Recording, Branch: b.Name.Branch, Frames: b.Frames, Keyframes: b.Keyframes, Pinned: b.Recording.Pinned, Live: b.Live,
			Meta: b.Meta, Machine: machine.Name, Seconds: machine.FrameRate.Duration(int64(b.Frames)).Seconds(), Written: b.Written.UTC(),
			Totals: map[string]float64{}, Key: b.Key,
		}
		if b.Parent != "" {
			row.Parent, row.ForkFrame = &b.Parent, &b.ForkFrame
		}
		if row.Meta == nil {
			row.Meta = map[string]string{}
		}
		if len(b.Totals) > 0 {
			row.Last, row.Min, row.Max = map[string]float64{}, map[string]float64{}, map[string]float64{}
		}
		for name, t := range b.Totals {
			row.Totals[name], row.Last[name], row.Min[name], row.Max[name] = t.Sum, t.Last, t.Min, t.Max
		}
		rows[i] = row
	}
	return rows
}
