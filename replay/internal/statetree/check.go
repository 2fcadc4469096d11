package statetree

import (
	"context"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// A Checker goes through all that a state stands on, and stops at the first error.
type Checker struct {
	// Nodes reads the nodes.
	Nodes refs.Getter
	// Piece checks one piece.
	Piece func(id objects.ID) error
	// Once runs the check of a node and all below it, unless it knows the result.
	// States share most of their nodes, so this makes the work follow what changed.
	Once func(id objects.ID, check func() error) error
}

// Check checks what is below a state's own object, which is nothing for a whole state.
func (c Checker) Check(ctx context.Context, id objects.ID, o pack.Object) error {
	if len(o.Links) == 0 {
		return nil
	}
	root, err := decodeNode(o, id, 0)
	if err != nil {
		return err
	}
	return c.checkBelow(ctx, root)
}

func (c Checker) checkBelow(ctx context.Context, n node) error {
	for _, p := range n.children {
		if err := c.checkPart(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (c Checker) checkPart(ctx context.Context, p part) error {
	if p.level == 0 {
		return c.Piece(p.id)
	}
	return c.Once(p.id, func() error {
		n, err := readNode(ctx, c.Nodes, p)
		if err != nil {
			return err
		}
		return c.checkBelow(ctx, n)
	})
}
