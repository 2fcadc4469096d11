package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
)

// A large keyframe is journaled as the pieces and nodes that the keyframe before it
// lacks, each a delta from the one that it replaces. So a journal holds no whole state,
// and its first keyframe stands on the last one of its branch, which is never thinned.

const (
	idSize = len(objects.ID{})
	// maxPartBytes is well over the size of any piece or node.
	maxPartBytes = 64 << 10
	// decodedBytes bounds the parts that a segment keeps decoded.
	decodedBytes = 16 << 20
)

// appendPart appends the form of a piece or node that deltas are taken of.
func appendPart(dst []byte, o pack.Object) []byte {
	dst = wire.AppendInt(dst, len(o.Links))
	for _, link := range o.Links {
		dst = append(dst, link[:]...)
	}
	return append(dst, o.Body...)
}

// parsePart undoes appendPart, and copies the body into buf.
func parsePart(data, buf []byte) (pack.Object, error) {
	r := wire.NewReader(data)
	o := pack.Object{Kind: schema.KindPiece}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		o.Kind, o.Links = schema.KindState, append(o.Links, readID(r))
	}
	o.Body = append(buf[:0], r.Rest()...)
	return o, r.Done()
}

func readID(r *wire.Reader) (id objects.ID) {
	copy(id[:], r.Take(idSize))
	return id
}

// appendTree appends the value of a fieldTree. Before may be nil.
func appendTree(ctx context.Context, dst []byte, state, before *statetree.State) ([]byte, error) {
	changes, err := state.ChangesFrom(ctx, before)
	if err != nil {
		return nil, err
	}
	var beforeID objects.ID
	if before != nil {
		beforeID = before.ID
	}
	dst = append(append(dst, state.ID[:]...), beforeID[:]...)
	var base, target, difference []byte
	for _, c := range changes {
		id := c.ID()
		o, err := state.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		base, target = base[:0], appendPart(target[:0], o)
		if !c.Like.IsZero() {
			like, err := before.Get(ctx, c.Like)
			if err != nil {
				return nil, err
			}
			base = appendPart(base, like)
		}
		difference = delta.Append(difference[:0], base, target)
		dst = wire.AppendBytes(append(append(dst, id[:]...), c.Like[:]...), difference)
	}
	return dst, nil
}

// A partDelta is one piece or node in a journal.
type partDelta struct {
	base  objects.ID // zero for none
	delta []byte
}

// treeParts are the pieces and nodes in one segment.
type treeParts struct {
	list  []partDelta
	first map[objects.ID]int // where each is in the list

	mu          sync.Mutex
	decoded     map[objects.ID][]byte
	decodedSize int
}

// addTree takes in the value of a fieldTree, and returns the keyframe's ID and that
// of the one before it.
func (t *treeParts) addTree(r *wire.Reader) (id, before objects.ID) {
	if t.first == nil {
		t.first, t.decoded = map[objects.ID]int{}, map[objects.ID][]byte{}
	}
	id, before = readID(r), readID(r)
	for r.More() {
		partID := readID(r)
		p := partDelta{readID(r), r.Bytes()}
		_, known := t.first[partID]
		if !known && r.Err() == nil {
			t.first[partID] = len(t.list)
			t.list = append(t.list, p)
		}
	}
	return id, before
}

// decode rebuilds one of the parts, from below where its chain leaves the segment.
func (t *treeParts) decode(ctx context.Context, id objects.ID, below statetree.Source) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var chain []partDelta
	base, limit := id, len(t.list)
	for t.decoded[base] == nil {
		i, ok := t.first[base]
		if !ok || i >= limit { // a part can come back after it was a base
			break
		}
		chain = append(chain, t.list[i])
		base, limit = t.list[i].base, i
	}
	data := t.decoded[base]
	if data == nil && !base.IsZero() {
		o, err := below.Get(ctx, base)
		if err != nil {
			return nil, err
		}
		data = appendPart(nil, o)
	}
	for _, p := range slices.Backward(chain) {
		var err error
		data, err = delta.Apply(nil, data, p.delta, maxPartBytes)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", pack.ErrCorrupt, err)
		}
	}
	t.keepDecoded(id, data, base)
	return data, nil
}

// keepDecoded keeps a part in place of its base, since the next keyframe needs only that.
func (t *treeParts) keepDecoded(id objects.ID, data []byte, base objects.ID) {
	t.decodedSize -= len(t.decoded[base])
	delete(t.decoded, base)
	if t.decodedSize > decodedBytes {
		clear(t.decoded)
		t.decodedSize = 0
	}
	t.decoded[id] = data
	t.decodedSize += len(data)
}

// Over returns a source with the objects of the segments' large keyframes, laid over
// those of their store. It is valid until more is read into the segments.
func Over[F ~int64](store statetree.Source, segments ...*Segment[F]) statetree.Source {
	for _, g := range segments {
		if len(g.parts.list) > 0 {
			store = overlay{g.File, &g.parts, store}
		}
	}
	return store
}

type overlay struct {
	file  string
	parts *treeParts
	below statetree.Source
}

func (v overlay) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	return v.GetInto(ctx, id, nil)
}

func (v overlay) GetInto(ctx context.Context, id objects.ID, buf []byte) (pack.Object, error) {
	_, has := v.parts.first[id]
	if !has {
		return v.below.GetInto(ctx, id, buf)
	}
	o, damage := v.rebuild(ctx, id, buf)
	if !errors.Is(damage, pack.ErrCorrupt) {
		return o, damage
	}
	// The journal may have been sealed, and what it stood on collected.
	o, err := v.below.GetInto(ctx, id, buf)
	if errors.Is(err, pack.ErrCorrupt) {
		err = fmt.Errorf("object %s in %s: %w", id, v.file, damage)
	}
	return o, err
}

func (v overlay) rebuild(ctx context.Context, id objects.ID, buf []byte) (pack.Object, error) {
	data, err := v.parts.decode(ctx, id, v.below)
	if err != nil {
		return pack.Object{}, err
	}
	o, err := parsePart(data, buf)
	if err != nil || o.ID() != id {
		return pack.Object{}, fmt.Errorf("%w: wrong hash", pack.ErrCorrupt)
	}
	return o, nil
}
