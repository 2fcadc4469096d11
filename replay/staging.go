package replay

import (
	"context"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/statetree"
)

// maxStaged is the most frames that a staging takes: 77 hours at 60 a second.
const maxStaged = 1 << 24

// A staging gathers frames that a branch is to get whole or not at all, as those of an edit
// or a clip. It has no journal. Its keyframes go straight into one transaction, and its
// entries wait in memory, so nothing is left if that never commits. It can be a Recorder's queue.
type staging struct {
	ctx       context.Context
	store     *Store
	tx        *objects.Tx
	base, end Frame
	fields    wire.Fields // as a journal has them
	keyframes []slot
	last      *statetree.State // of the keyframes
}

func (s *Store) newStaging(ctx context.Context, tx *objects.Tx, base Frame) *staging {
	return &staging{ctx: ctx, store: s, tx: tx, base: base, end: base}
}

// Push adds a field and, unless it is nil, the keyframe of the last entry.
func (g *staging) Push(tag wire.Tag, value, keyframe []byte) error {
	g.fields.Raw(tag, value)
	if tag == journal.FieldEntry {
		g.end++
	}
	if keyframe == nil {
		return nil
	}
	var like objects.ID
	if g.last != nil {
		like = g.last.ID
	}
	g.last = statetree.Split(keyframe, g.last)
	g.keyframes = append(g.keyframes, frametable.At(g.end, g.last.ID))
	return g.store.stateWriter(g.tx, keyframeRole.spare).Put(g.ctx, g.last, like)
}

// Buffer returns memory for a snapshot.
func (*staging) Buffer() []byte { return []byte{} }

// Flush, Close and Failure have nothing to wait for or to tell, as Push does its own work.
func (*staging) Flush() error   { return nil }
func (*staging) Close()         {}
func (*staging) Failure() error { return nil }

// onto cuts b at the staging's base, and gives it the frames.
func (g *staging) onto(ctx context.Context, r *recording, head *header, b *branch) error {
	s, frames := g.store, journal.NewSegment(g.base)
	if err := frames.Add(g.fields); err != nil {
		return err
	}
	// The source leaves out the stored saves, since a fork's parent may have later ones.
	source := s.historyOf(g.tx, r, head, b.clone())
	source.branch.End, source.tail, source.end = g.base, []*segment{frames}, g.end
	source.branch.Link(saveRole.link, objects.ID{})
	if err := (graft{store: s, tx: g.tx, get: g.tx, source: source, cut: g.base, end: g.end}).onto(ctx, b); err != nil {
		return err
	}
	root, err := s.table(g.tx, b, keyframeRole).Splice(ctx, g.tx, keyframeRole.leafBits, g.base, g.keyframes)
	if err != nil {
		return err
	}
	return s.setTable(ctx, g.tx, b, keyframeRole, root)
}
