package replay

import (
	"context"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/inputlog"
)

// log grafts the table of chunks. Where it can, it leaves the frames up to the branch's
// fork in the chunks that they are in, so that a fork costs its own frames (see
// [excerpt]). Otherwise it joins the last excerpts, as a straight recording would have them.
func (g graft) log(ctx context.Context, b *branch, r *role) error {
	unchanged := g.cut == b.End && g.end == b.End
	if g.source.header.NoLog || unchanged && !b.object.IsZero() {
		return nil
	}
	w := logWriter{tx: g.tx, branch: b, chunks: g.store.table(g.get, b, r), row: g.row}
	stretch := inputlog.StretchStart(g.cut + 1)
	if g.cut < stretch {
		return w.writeFrom(ctx, stretch, g.end)
	}
	// A stretch is joined when it is complete, and one without a fork in it always is.
	if b.Fork >= stretch && inputlog.StretchStart(g.end+1) == stretch {
		if unchanged {
			return nil
		}
		done, err := g.endWithExcerpt(ctx, w)
		if done || err != nil {
			return err
		}
	}
	first, err := g.firstToJoin(ctx, w.chunks)
	if err != nil {
		return err
	}
	return w.writeFrom(ctx, first, g.end)
}

// endWithExcerpt puts the frames after the cut in the branch's own last excerpt, or in a
// new one. It does nothing if that would make too many excerpts, or a full chunk.
func (g graft) endWithExcerpt(ctx context.Context, w logWriter) (done bool, err error) {
	if g.end == g.cut {
		return true, w.writeFrom(ctx, g.cut+1, g.end)
	}
	last, _, err := w.chunks.Floor(ctx, g.cut)
	if err != nil {
		return false, err
	}
	first := last.Frame
	if first <= w.branch.Fork {
		first = g.cut + 1
		room, err := g.hasRoomForExcerpt(ctx, w.chunks)
		if !room || err != nil {
			return false, err
		}
	}
	before, _, err := w.chunks.Floor(ctx, first-1)
	if err != nil {
		return false, err
	}
	c, err := w.fill(ctx, before.ID, first, g.end)
	if err != nil || c.Full() {
		return false, err
	}
	added, err := w.put(ctx, c)
	if err != nil {
		return false, err
	}
	return true, w.link(ctx, first-1, []slot{added}, added.ID)
}

// hasRoomForExcerpt reports whether another excerpt may follow the cut. It reads chunks
// only if the stretch has many, since some may then be full ones of large entries.
func (g graft) hasRoomForExcerpt(ctx context.Context, chunks table) (bool, error) {
	slots := 0
	for s, err := range chunks.From(ctx, inputlog.StretchStart(g.cut)) {
		if err != nil {
			return false, err
		}
		if s.Frame > g.cut {
			break
		}
		slots++
	}
	if slots < maxLastExcerpts {
		return true, nil
	}
	excerpts, err := readLastExcerpts(ctx, chunks, g.cut)
	return len(excerpts) < maxLastExcerpts, unlessDamage(err)
}

// firstToJoin returns the first frame of the last excerpts at the cut. It leaves out a
// damaged one and those before it, so that the branch can still grow.
func (g graft) firstToJoin(ctx context.Context, chunks table) (Frame, error) {
	last, _, err := chunks.Floor(ctx, g.cut)
	if err != nil || last.Frame == inputlog.StretchStart(g.cut) {
		return last.Frame, err
	}
	excerpts, err := readLastExcerpts(ctx, chunks, g.cut)
	if len(excerpts) == 0 {
		return max(last.Frame, 1), unlessDamage(err) // the source may have it
	}
	return excerpts[0].chunk.First, unlessDamage(err)
}

// row returns one of the source's rows. From another store it takes in nothing that cannot be read.
func (g graft) row(ctx context.Context, frame Frame) (inputlog.Row, error) {
	row, err := g.source.row(ctx, frame)
	if err == nil && g.source.store != g.store {
		_, err = decodeRow(&row, frame)
	}
	return row, err
}

// A logWriter replaces the end of a branch's log.
type logWriter struct {
	tx     *objects.Tx
	branch *branch
	chunks table // the branch's, as it was
	row    func(context.Context, Frame) (inputlog.Row, error)
}

// writeFrom keeps the log before first, and writes the frames from there to end,
// if there are any, in chunks that are full but for the last.
func (w logWriter) writeFrom(ctx context.Context, first, end Frame) error {
	last, _, err := w.chunks.Floor(ctx, first-1)
	if err != nil {
		return err
	}
	var added []slot
	for frame := first; frame <= end; {
		c, err := w.fill(ctx, last.ID, frame, end)
		if err != nil {
			return err
		}
		last, err = w.put(ctx, c)
		if err != nil {
			return err
		}
		added, frame = append(added, last), c.Last()+1
	}
	return w.link(ctx, first-1, added, last.ID)
}

// fill returns a chunk from first to end, or to where it is full.
func (w logWriter) fill(ctx context.Context, before objects.ID, first, end Frame) (*chunk, error) {
	c := &chunk{Before: before, First: first}
	for frame := first; frame <= end && !c.Full(); frame++ {
		row, err := w.row(ctx, frame)
		if err != nil {
			return nil, err
		}
		c.Add(row)
	}
	return c, nil
}

// put stores a chunk unless the branch has it, and returns its slot.
func (w logWriter) put(ctx context.Context, c *chunk) (slot, error) {
	o := c.Encode()
	s := frametable.At(c.First, o.ID())
	had, _, err := w.chunks.Floor(ctx, c.First)
	if had == s {
		return s, nil
	}
	if unlessDamage(err) != nil { // a damaged page past the cut is not needed
		return s, err
	}
	_, err = w.tx.Put(ctx, o, pack.Hint{ID: s.ID})
	return s, err
}

// link gives the branch its slots up to a frame, and then the added ones.
func (w logWriter) link(ctx context.Context, keep Frame, added []slot, last objects.ID) error {
	root := w.chunks.Root
	if len(added) > 0 || last != w.branch.Links[lastChunkRole.link] {
		var err error
		root, err = w.chunks.Splice(ctx, w.tx, chunkRole.leafBits, keep, added)
		if err != nil {
			return err
		}
	}
	w.branch.Link(chunkRole.link, root)
	w.branch.Link(lastChunkRole.link, last)
	return nil
}
