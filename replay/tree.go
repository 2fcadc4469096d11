package replay

import (
	"context"
	"slices"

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
	removals []storedRemoval
	passedOn []*branch // those that are stored with a parent that was removed
	// partial says that damage hides some branches, or may. Only a [survey] has such trees.
	partial bool
}

// readTree reads a recording, and fails if any of its descriptions is damaged.
func readTree(ctx context.Context, g refs.Getter, root objects.ID, name string) (*tree, error) {
	if err := schema.CheckName("recording", name); err != nil {
		return nil, err
	}
	v, err := surveyOf(ctx, g, root, name)
	if err != nil {
		return nil, err
	}
	if len(v.damage) > 0 {
		return nil, v.damage[0].Err
	}
	return v.trees[0], nil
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
	t.unsetNames(c)
	for _, r := range t.removals {
		r.unset(c)
	}
}

// unsetNames adds to c the removal of the refs that hold the recording's name.
func (t *tree) unsetNames(c *change) {
	t.unsetOwnRefs(c)
	c.emptied = append(c.emptied, t.name)
	for _, b := range t.branches {
		c.set(b.name.ref(), b.object, objects.ID{})
	}
}

// readWholeTrees reads all the recordings that have no damaged description, and returns the
// damage to the others. It fails if a page of names is lost.
func readWholeTrees(ctx context.Context, g refs.Getter, root objects.ID) ([]*tree, LeftOut, error) {
	v, err := surveyOf(ctx, g, root, "")
	if err != nil {
		return nil, nil, err
	}
	for _, d := range v.damage {
		if d.Name.Recording == "" {
			return nil, nil, d.Err
		}
	}
	return v.wholeTrees(), v.damage, nil
}

func filter(trees []*tree, keep func(*tree) bool) []*tree {
	return slices.DeleteFunc(slices.Clone(trees), func(t *tree) bool { return !keep(t) })
}
