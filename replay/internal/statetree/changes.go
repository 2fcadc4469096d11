package statetree

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// A Change is a piece or a node that one state has and an earlier one may lack. If one
// byte differs, the changes are the piece that holds it and the nodes above that.
type Change struct {
	part
	// Like is what the earlier state has in its place, or zero.
	Like objects.ID
	// shift is how far the bytes before it have moved since the earlier state.
	shift int
}

// ID returns the ID of the piece or node.
func (c Change) ID() objects.ID { return c.id }

// ChangesFrom returns what a large state has and before, which may be nil, lacks.
// Children come before their parents.
func (s *State) ChangesFrom(ctx context.Context, before *State) ([]Change, error) {
	root, err := decodeNode(s.nodes[s.ID], s.ID, 0)
	if err != nil {
		return nil, err
	}
	var like objects.ID
	if before != nil {
		like = before.ID
	}
	return changes(ctx, s, root.part, before, like)
}

// changes compares two trees a level at a time, and opens only the nodes that differ.
// What cannot be read of the earlier one counts as lacking.
func changes(ctx context.Context, g refs.Getter, root part, earlier refs.Getter, like objects.ID) ([]Change, error) {
	oldRoot, err := readEarlierRoot(ctx, earlier, like)
	if err != nil {
		return nil, err
	}
	var all []Change
	var opened []openedNode
	var old []part
	for level := max(root.level, oldRoot.level); level >= 0; level-- {
		if level == root.level {
			opened = []openedNode{{children: []part{root}}}
		}
		if level == oldRoot.level && level > 0 {
			old = []part{oldRoot}
		}
		changed, replaced := compareLevel(opened, old)
		all = append(all, changed...)
		if level == 0 {
			break
		}
		opened, old = nil, nil
		for _, c := range changed {
			n, err := readNode(ctx, g, c.part)
			if err != nil {
				return nil, err
			}
			opened = append(opened, openedNode{n.children, c.shift})
		}
		for _, p := range replaced {
			n, err := readNode(ctx, earlier, p)
			if err := unlessDamage(err); err != nil {
				return nil, err
			}
			old = append(old, n.children...)
		}
	}
	slices.SortFunc(all, func(a, b Change) int { return cmp.Or(a.end()-b.end(), a.level-b.level) })
	return all, nil
}

// readEarlierRoot returns the zero part unless a state is a tree with a sound root.
func readEarlierRoot(ctx context.Context, g refs.Getter, id objects.ID) (part, error) {
	if id.IsZero() {
		return part{}, nil
	}
	o, err := g.Get(ctx, id)
	if err != nil || len(o.Links) == 0 {
		return part{}, unlessDamage(err)
	}
	n, err := decodeNode(o, id, 0)
	return n.part, unlessDamage(err)
}

func unlessDamage(err error) error {
	if errors.Is(err, pack.ErrCorrupt) {
		return nil
	}
	return err
}

// An openedNode is the children of a Change, with its shift.
type openedNode struct {
	children []part
	shift    int
}

// compareLevel returns the children that are not among the old parts, and the old
// parts that are not among the children, each once.
func compareLevel(opened []openedNode, old []part) (changed []Change, replaced []part) {
	type identity struct {
		id   objects.ID
		size int
	}
	const several = -1
	oldOffsets := make(map[identity]int, len(old))
	for _, p := range old {
		key := identity{p.id, p.size}
		_, repeated := oldOffsets[key]
		oldOffsets[key] = p.offset
		if repeated {
			oldOffsets[key] = several
		}
	}
	seen := map[identity]bool{}
	for _, parent := range opened {
		shift := parent.shift
		for _, p := range parent.children {
			key := identity{p.id, p.size}
			oldOffset, shared := oldOffsets[key]
			if shared && oldOffset != several {
				shift = p.offset - oldOffset
			}
			if !shared && !seen[key] {
				changed = append(changed, Change{p, partAt(old, p.offset+p.size/2-shift).id, shift})
			}
			seen[key] = true
		}
	}
	for _, p := range old {
		key := identity{p.id, p.size}
		if !seen[key] {
			replaced = append(replaced, p)
		}
		seen[key] = true
	}
	return changed, replaced
}
