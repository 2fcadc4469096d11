package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// BranchInfo describes a branch.
type BranchInfo struct {
	Name Name
	// Identity is that of [History.Identity].
	Identity string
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
	// Totals sums up each of the branch's values.
	Totals map[string]Total
}

// A Listing is a recording and its branches, sorted by name.
type Listing struct {
	RecordingInfo
	Branches []BranchInfo
}

// List returns the named recording, or every recording if the name is empty,
// sorted by name. From a list of all, one with a damaged description is left out
// with a warning.
func (s *Store) List(ctx context.Context, recording string) ([]Listing, error) {
	listings, damage, err := s.ListPastDamage(ctx, recording)
	if err != nil {
		return nil, err
	}
	if recording != "" && len(damage) > 0 {
		return nil, damage[0]
	}
	damaged := map[string]bool{}
	for _, d := range damage {
		damaged[d.Name.Recording] = true
		s.warnOfDamage(fmt.Errorf("a damaged recording is left out: %w", d))
	}
	return slices.DeleteFunc(listings, func(l Listing) bool { return damaged[l.Name] }), nil
}

// ListPastDamage is [Store.List] for a caller that wants to know what is left out:
// the recordings and branches whose descriptions are damaged, and lost pages of names.
// A damaged branch hides no other. It reads no log, so only [Store.Fsck] can tell
// that the rest is whole.
func (s *Store) ListPastDamage(ctx context.Context, recording string) (listings []Listing, damage LeftOut, err error) {
	if recording != "" {
		if err := schema.CheckName("recording", recording); err != nil {
			return nil, nil, err
		}
	}
	ctx, ahead := s.forecast(ctx, nil)
	defer ahead.Stop()
	ahead.expectSurvey(objectbridge.OfStore(s.objects).LastRoot(), surveyPrefixes(recording)...)
	err = s.readWithJournals(ctx, func(root objects.ID, j journals) error {
		ahead.expectSurvey(root, surveyPrefixes(recording)...)
		v, err := s.survey(ctx, s.objects, root, recording)
		if err != nil {
			return err
		}
		listings, damage = make([]Listing, 0, len(v.trees)), v.damage
		for _, t := range v.trees {
			l, err := s.listingOf(ctx, t, j)
			if err != nil {
				return err
			}
			if len(l.Branches) > 0 || !t.partial {
				listings = append(listings, l)
			}
		}
		return lookAgain(damage)
	})
	if err := ignoreLookAgain(err); err != nil {
		return nil, nil, err
	}
	return listings, damage, nil
}

func (s storeBridge) CountBranches(ctx context.Context, limit int) (count int, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) error {
		count, err = countBranches(ctx, s.objects, root, "", limit)
		return err
	})
	return count, err
}

// countBranches counts the branches whose refs start with prefix, up to limit.
func countBranches(ctx context.Context, g refs.Getter, root objects.ID, prefix string, limit int) (count int, err error) {
	// The store's own refs, which start with a dot and may be many, are stepped over.
	for _, span := range []struct{ first, before string }{{"", "."}, {"/", ""}} {
		for ref, err := range refs.ListFrom(ctx, g, root, prefix, span.first) {
			if err != nil || count >= limit {
				return count, err
			}
			if span.before != "" && ref.Name >= span.before {
				break
			}
			if !strings.HasSuffix(ref.Name, "/") {
				count++
			}
		}
	}
	return count, nil
}

func (s *Store) listingOf(ctx context.Context, t *tree, j journals) (Listing, error) {
	names := map[schema.Identity]string{}
	for _, b := range t.branches {
		names[b.Identity] = b.name.Branch
	}
	l := Listing{RecordingInfo: t.info(t.header)}
	for _, b := range t.branches {
		info, err := s.historyOf(s.objects, t.recording, t.header, b).describe(ctx, j, names[b.Parent])
		if err != nil {
			return l, err
		}
		l.Branches = append(l.Branches, info)
	}
	return l, nil
}

// describe lays the journals over a History that has none yet, and sums it up.
func (h *History) describe(ctx context.Context, j journals, parent string) (BranchInfo, error) {
	if err := h.overlay(ctx, j, nil); err != nil {
		return BranchInfo{}, err
	}
	b := h.branch
	info := BranchInfo{
		Name: b.name, Identity: h.Identity(), Frames: h.end, Keyframes: b.Keyframes, Parent: parent, ForkFrame: b.Fork,
		Written: time.Unix(0, b.Written), Meta: h.Meta(), Totals: h.Totals(), Live: h.live,
	}
	for _, err := range h.itemsFrom(ctx, keyframeRole, b.End+1) {
		if err != nil {
			return info, err
		}
		info.Keyframes++
	}
	return info, nil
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
