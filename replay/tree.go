package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A tree is a recording with all of its branches, as one root has them: all that
// the refs "run/", "run/root" and "run/root-at-500-1" lead to.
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
		prefix = schema.RecordingRef(name)
	}
	var trees []*tree
	var skipped string
	headers := map[objects.ID]*header{}
	for ref, err := range refs.List(ctx, g, root, prefix) {
		if err != nil {
			return nil, err
		}
		recording, _, _ := strings.Cut(ref.Name, "/")
		if schema.IsStoreRef(ref.Name) || skipped != "" && recording == skipped {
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
	if headers[r.HeaderID] == nil {
		headers[r.HeaderID], err = r.readHeader(ctx, g)
		if err != nil {
			return trees, err
		}
	}
	return append(trees, &tree{recording: r, header: headers[r.HeaderID]}), nil
}

func readTree(ctx context.Context, g refs.Getter, root objects.ID, name string) (*tree, error) {
	if err := schema.CheckName("recording", name); err != nil {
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
		last = max(last, b.Written)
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

// unset adds to c the removal of the whole recording.
func (t *tree) unset(c *change) {
	t.recording.unset(c)
	for _, b := range t.branches {
		c.set(b.name.ref(), b.object, objects.ID{})
	}
}
