package statetree

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sort"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// maxLevel is enough for the largest state, in the smallest pieces and nodes.
const maxLevel = 7

// A part is a piece or a node, and the stretch of a state that it stands for.
type part struct {
	id           objects.ID
	level        int // 0 for a piece
	offset, size int
}

func (p part) end() int { return p.offset + p.size }

// partAt returns the one of some parts, which are in order, that has the byte at an
// offset. It returns the zero part if none does.
func partAt(parts []part, offset int) part {
	i := sort.Search(len(parts), func(i int) bool { return parts[i].end() > offset })
	if i == len(parts) || parts[i].offset > offset {
		return part{}
	}
	return parts[i]
}

// A node is a part above level 0, with what is directly below it.
type node struct {
	part
	children []part
}

func encodeNode(children []part) pack.Object {
	o := pack.Object{Kind: schema.KindState, Links: make([]objects.ID, len(children))}
	o.Body = binary.AppendUvarint(nil, uint64(children[0].level+1))
	for i, child := range children {
		o.Links[i] = child.id
		o.Body = binary.AppendUvarint(o.Body, uint64(child.size))
	}
	return o
}

// decodeNode decodes a node that starts at an offset. Only its last child may be
// under minPiece, so the size of a tree bounds the work of walking it.
func decodeNode(o pack.Object, id objects.ID, offset int) (node, error) {
	if err := schema.Expect(o, id, schema.KindState); err != nil {
		return node{}, err
	}
	r := wire.NewReader(o.Body)
	n := node{part: part{id: id, level: int(r.Int(maxLevel)), offset: offset}}
	if n.level == 0 || len(o.Links) == 0 || len(o.Links) > maxChildren {
		r.Fail(fmt.Errorf("it has level %d and %d links", n.level, len(o.Links)))
	}
	for i := 0; i < len(o.Links) && r.Err() == nil; i++ {
		size := int(r.Int(int64(pack.MaxBody - n.size)))
		if size == 0 || size < minPiece && i < len(o.Links)-1 || size > maxPiece && n.level == 1 {
			r.Fail(errors.New("the size of a child is out of bounds"))
		}
		n.children = append(n.children, part{o.Links[i], n.level - 1, n.end(), size})
		n.size += size
	}
	if err := r.Done(); err != nil {
		return node{}, fmt.Errorf("%w: node %s of a state: %w", pack.ErrCorrupt, id, err)
	}
	return n, nil
}

// readNode reads a node, and checks that it is what its parent says.
func readNode(ctx context.Context, g refs.Getter, p part) (node, error) {
	o, err := g.Get(ctx, p.id)
	if err != nil {
		return node{}, err
	}
	n, err := decodeNode(o, p.id, p.offset)
	if err == nil && n.part != p {
		return node{}, fmt.Errorf("%w: node %s of a state does not fit its parent", pack.ErrCorrupt, p.id)
	}
	return n, err
}

// checkPiece checks that a piece is what its parent says.
func checkPiece(o pack.Object, p part) error {
	if len(o.Body) != p.size {
		return fmt.Errorf("%w: piece %s of a state has %d bytes, and not %d", pack.ErrCorrupt, p.id, len(o.Body), p.size)
	}
	return schema.Expect(o, p.id, schema.KindPiece)
}
