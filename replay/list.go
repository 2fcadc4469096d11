package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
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

// A tree is a recording with all of its branches, as one root has them.
type tree struct {
	*recording
	header   *header
	branches []*branch
}

// readTrees reads the named recording, or all of them if the name is empty. If
// damaged is set, it is told of each recording that cannot be read, which is
// then left out.
func readTrees(ctx context.Context, g refs.Getter, root objects.ID, name string, damaged func(name string, err error) error) ([]*tree, error) {
	prefix := ""
	if name != "" {
		prefix = recordingRef(name)
	}
	var trees []*tree
	var skipped string
	headers := map[objects.ID]*header{}
	for ref, err := range refs.List(ctx, g, root, prefix) {
		if err != nil {
			return nil, err
		}
		recording, _, _ := strings.Cut(ref.Name, "/")
		if isStoreRef(ref.Name) || skipped != "" && recording == skipped {
			continue
		}
		trees, err = addRef(ctx, g, trees, headers, ref)
		if err == nil {
			continue
		}
		if damaged != nil {
			err = damaged(recording, err)
		}
		if err != nil {
			return nil, err
		}
		skipped = recording
		trees = slices.DeleteFunc(trees, func(t *tree) bool { return t.name == recording })
	}
	if name != "" && len(trees) == 0 && skipped == "" {
		return nil, fmt.Errorf("recording %q: %w", name, ErrNotFound)
	}
	// As refs, "run-2/" comes before "run/".
	slices.SortFunc(trees, func(a, b *tree) int { return strings.Compare(a.name, b.name) })
	return trees, nil
}

// addRef adds the next recording, or a branch of the last one.
func addRef(ctx context.Context, g refs.Getter, trees []*tree, headers map[objects.ID]*header, ref refs.Ref) ([]*tree, error) {
	recording, isRecording := strings.CutSuffix(ref.Name, "/")
	name, err := ParseName(recording)
	if err != nil || isRecording != (name.Branch == "") || !isRecording && (len(trees) == 0 || trees[len(trees)-1].name != name.Recording) {
		return trees, fmt.Errorf("%w: the store holds the name %.160q, which is not that of a recording or of a branch in one", ErrCorrupt, ref.Name)
	}
	if !isRecording {
		b, err := readBranch(ctx, g, name, ref.ID)
		if err == nil {
			t := trees[len(trees)-1]
			t.branches = append(t.branches, b)
		}
		return trees, err
	}
	r, err := readRecording(ctx, g, recording, ref.ID)
	if err != nil {
		return trees, err
	}
	if headers[r.headerID] == nil {
		headers[r.headerID], err = r.readHeader(ctx, g)
		if err != nil {
			return trees, err
		}
	}
	return append(trees, &tree{recording: r, header: headers[r.headerID]}), nil
}

func readTree(ctx context.Context, g refs.Getter, root objects.ID, name string) (*tree, error) {
	if err := checkName("recording", name); err != nil {
		return nil, err
	}
	trees, err := readTrees(ctx, g, root, name, nil)
	if err != nil {
		return nil, err
	}
	return trees[0], nil
}

// written returns when any of the branches was last written to.
func (t *tree) written() (last int64) {
	for _, b := range t.branches {
		last = max(last, b.written)
	}
	return last
}

// objects returns the IDs that the recording's refs point to.
func (t *tree) objects() []objects.ID {
	ids := []objects.ID{t.object}
	for _, b := range t.branches {
		ids = append(ids, b.object)
	}
	return ids
}

// List returns the named recording, or every recording if the name is empty,
// sorted by name. From a list of all, one whose description is damaged is left
// out with a warning.
func (s *Store) List(ctx context.Context, recording string) ([]Listing, error) {
	if recording != "" {
		if err := checkName("recording", recording); err != nil {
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
			listings[i], err = s.describe(ctx, trees[i], j)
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

func (s *Store) describe(ctx context.Context, t *tree, j journals) (Listing, error) {
	names := map[identity]string{}
	for _, b := range t.branches {
		names[b.identity] = b.name.Branch
	}
	l := Listing{RecordingInfo: t.info(t.header)}
	for _, b := range t.branches {
		h := s.historyOf(s.objects, t.recording, t.header, b)
		if err := h.overlay(ctx, j, nil); err != nil {
			return l, err
		}
		info := BranchInfo{
			Name: b.name, Frames: h.end, Keyframes: b.keyframes, Parent: names[b.parent], ForkFrame: b.fork,
			Written: time.Unix(0, b.written), Meta: h.Meta(), Live: h.live,
		}
		for _, err := range h.from(ctx, linkKeyframes, b.end+1) {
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
