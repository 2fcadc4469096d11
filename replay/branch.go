package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A Run says who played a branch from a frame on, and with which seed.
type Run struct {
	// From is the frame at which the run began; its first entry is the next one.
	From Frame
	// Bot is a label. Nothing is ever started because of it.
	Bot     string
	Seed    uint64
	Options map[string]string
}

// A branch is a stored branch, with where it was found.
type branch struct {
	schema.Branch[Frame]
	name   Name
	object objects.ID // what the ref held when it was read; zero for a new branch
}

func (b *branch) clone() *branch { return &branch{b.Clone(), b.name, b.object} }

func readBranch(ctx context.Context, g refs.Getter, name Name, id objects.ID) (*branch, error) {
	b, err := schema.Read(ctx, g, id, schema.KindBranch, schema.DecodeBranch[Frame])
	if err != nil {
		return nil, fmt.Errorf("read branch %s: %w", name, err)
	}
	return &branch{*b, name, id}, nil
}

// findBranch returns the branch under root that a resolved name names.
func findBranch(ctx context.Context, g refs.Getter, root objects.ID, name Name) (*branch, error) {
	id, err := refs.Get(ctx, g, root, name.ref())
	if err != nil {
		return nil, err
	}
	if id.IsZero() {
		return nil, fmt.Errorf("branch %q: %w", name, ErrNotFound)
	}
	return readBranch(ctx, g, name, id)
}

// put stores the branch, and adds to c the move of its ref from what was read.
func (b *branch) put(ctx context.Context, tx *objects.Tx, c *change) error {
	id, err := tx.Put(ctx, b.Encode(), pack.Hint{})
	c.set(b.name.ref(), b.object, id)
	return err
}

// guard adds to c the condition that the branch is still as it was read.
func (b *branch) guard(c *change) { c.set(b.name.ref(), b.object, b.object) }
