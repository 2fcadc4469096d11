package replay

import (
	"context"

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

// readTrees reads the named recording, or all of them if the name is empty. If
// damaged is set, it is told of each recording that cannot be read, which is
// then left out.
func readTrees(ctx context.Context, g refs.Getter, root objects.ID, name string, damaged func(name string, err error) error) ([]*tree, error) {
	v, err := surveyOf(ctx, g, root, name)
	if err != nil {
		return nil, err
	}
	for _, d := range v.damage {
		err := d.Err
		if damaged != nil && d.Name.Recording != "" {
			err = damaged(d.Name.Recording, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return v.wholeTrees(), nil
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
