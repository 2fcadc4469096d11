package replay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// BranchInfo describes a branch.
type BranchInfo struct {
	Name Name
	// Frames is the branch's last frame.
	Frames Frame
	// Keyframes counts the start state, and those shared with ancestors.
	Keyframes int64
	// Parent is the branch that this one was forked from at ForkFrame. It is
	// empty if there is none in this store.
	Parent    string
	ForkFrame Frame
	// Live says that a recorder is writing to the branch.
	Live    bool
	Written time.Time
	Meta    map[string]string
}

// A Listing is a recording and its branches, sorted by name.
type Listing struct {
	RecordingInfo
	Branches []BranchInfo
}

// List returns the named recording, or every recording if the name is empty,
// sorted by name. From a list of all, one whose description is damaged is left
// out with a warning.
func (s *Store) List(ctx context.Context, recording string) ([]Listing, error) {
	if recording != "" {
		if err := schema.CheckName("recording", recording); err != nil {
			return nil, err
		}
	}
	var listings []Listing
	var damage []error
	err := s.readWithJournals(ctx, func(root objects.ID, j journals) error {
		var skipped []error
		trees, err := readTrees(ctx, s.objects, root, recording, func(_ string, err error) error {
			if recording != "" || !errors.Is(err, ErrCorrupt) {
				return err
			}
			skipped = append(skipped, err)
			return nil
		})
		listings = make([]Listing, len(trees))
		for i := 0; err == nil && i < len(trees); i++ {
			listings[i], err = s.listingOf(ctx, trees[i], j)
		}
		damage = nil
		if err != nil {
			return err
		}
		damage = skipped
		return errors.Join(damage...) // to look again if a collection took them
	})
	if err != nil && (damage == nil || !errors.Is(err, ErrCorrupt)) {
		return nil, err
	}
	for _, err := range damage {
		s.warn("a damaged recording is left out: %v", err)
	}
	return listings, nil
}

func (s *Store) listingOf(ctx context.Context, t *tree, j journals) (Listing, error) {
	names := map[schema.Identity]string{}
	for _, b := range t.branches {
		names[b.Identity] = b.name.Branch
	}
	l := Listing{RecordingInfo: t.info(t.header)}
	for _, b := range t.branches {
		h := s.historyOf(s.objects, t.recording, t.header, b)
		if err := h.overlay(ctx, j, nil); err != nil {
			return l, err
		}
		info := BranchInfo{
			Name: b.name, Frames: h.end, Keyframes: b.Keyframes, Parent: names[b.Parent], ForkFrame: b.Fork,
			Written: time.Unix(0, b.Written), Meta: h.Meta(), Live: h.live,
		}
		for _, err := range h.itemsFrom(ctx, keyframeRole, b.End+1) {
			if err != nil {
				return l, err
			}
			info.Keyframes++
		}
		l.Branches = append(l.Branches, info)
	}
	return l, nil
}

// Ancestry returns the named branch, its parent, and so on. It is empty if the
// recording has no such branch.
func (l Listing) Ancestry(branch string) []BranchInfo {
	var line []BranchInfo
	for seen := map[string]bool{}; !seen[branch]; {
		i, ok := slices.BinarySearchFunc(l.Branches, branch, func(b BranchInfo, name string) int { return strings.Compare(b.Name.Branch, name) })
		if !ok {
			break
		}
		seen[branch] = true
		line, branch = append(line, l.Branches[i]), l.Branches[i].Parent
	}
	return line
}

// Owner returns the branch, among the named one and its ancestors, on which a
// frame was recorded. A fork at frame 500 owns frame 501 and those after it.
// Frames of a removed ancestor pass to its heir.
func (l Listing) Owner(branch string, frame Frame) (owner BranchInfo, ok bool) {
	line := l.Ancestry(branch)
	if len(line) == 0 || frame < 0 || frame > line[0].Frames {
		return owner, false
	}
	for _, owner = range line {
		if frame > owner.ForkFrame {
			break
		}
	}
	return owner, true
}
