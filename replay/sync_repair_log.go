package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/inputlog"
)

// mendLog mends the chunks from the last to the first, since each names the one
// before it. From them it makes their table again, which comes out as it was. If a
// chunk cannot be made again, the log is written anew from a source that has its frames.
func (m *mender) mendLog(ctx context.Context, h *History, r *role, link string) error {
	t := m.table(h, r)
	damage := m.restoreBelow(ctx, t, r, slot{ID: t.Root}, frametable.AnyLevel)
	if !errors.Is(damage, ErrCorrupt) {
		return damage
	}
	sources, err := m.sourceHistories(ctx, h)
	if err != nil {
		return err
	}
	var slots []slot
	var left damageSoFar
	for id, last := h.branch.Links[lastChunkRole.link], h.branch.End; last > 0; {
		c, err := m.mendChunk(ctx, t, id, last, sources)
		if err == nil {
			slots = append(slots, frametable.At(c.First, id))
			id, last = c.Before, c.First-1
			continue
		}
		if errors.Is(err, ErrCorrupt) && left.first == nil {
			done, err := m.rewriteLog(ctx, h, last, slots, sources)
			if done || err != nil {
				return err
			}
		}
		if err := left.pass(fmt.Errorf("the frames up to %d: %w", last, err)); err != nil {
			return err
		}
		// Only the table can lead past the hole.
		hole, _, err := t.Floor(ctx, last)
		if err != nil {
			return cmp.Or(left.pass(err), left.first)
		}
		before, _, err := t.Floor(ctx, hole.Frame-1)
		if err != nil {
			return cmp.Or(left.pass(err), left.first)
		}
		id, last = before.ID, hole.Frame-1
	}
	if left.first != nil {
		return left.first
	}
	root, err := m.putChunkTable(ctx, slots)
	if err == nil {
		h.branch.Link(link, root)
		m.mends++
	}
	return err
}

func (m *mender) putChunkTable(ctx context.Context, lastFirst []slot) (objects.ID, error) {
	slots := slices.Clone(lastFirst)
	slices.Reverse(slots)
	return table{}.Splice(ctx, m.tx, chunkRole.leafBits, 0, slots)
}

// mendChunk returns the chunk that has an ID, and that a branch uses up to the frame last.
// A source may hold the same frames in other chunks, from which it is then made again.
func (m *mender) mendChunk(ctx context.Context, chunks table, id objects.ID, last Frame, sources []*History) (*chunk, error) {
	c, damage := readChunk(ctx, m, id)
	if damage == nil && (last < c.First || last > c.Last()) {
		return nil, fmt.Errorf("%w: log chunk %s is out of its chain", ErrCorrupt, id)
	}
	if !errors.Is(damage, ErrCorrupt) {
		return c, damage
	}
	for _, source := range sources {
		if source.end < last {
			continue
		}
		starts, err := likelyStarts(ctx, chunks, source, last)
		if unlessDamage(err) != nil {
			return nil, err
		}
		for _, start := range starts {
			c, err := source.findChunk(ctx, id, start, last)
			if unlessDamage(err) != nil {
				return nil, err
			}
			if c != nil {
				return c, m.putAgain(ctx, c.Encode(), pack.Hint{})
			}
		}
	}
	return nil, damage
}

// likelyStarts returns empty chunks that begin as the lost one that holds a frame may
// have. The branch's table knows. If that is lost too, the source's excerpts are a guess.
func likelyStarts(ctx context.Context, chunks table, source *History, frame Frame) ([]*chunk, error) {
	lost, _, err := chunks.Floor(ctx, frame)
	var before slot
	if err == nil {
		before, _, err = chunks.Floor(ctx, lost.Frame-1)
	}
	if !errors.Is(err, ErrCorrupt) {
		return []*chunk{{Before: before.ID, First: lost.Frame}}, err
	}
	if source.branch.End == 0 {
		return []*chunk{{First: 1}}, nil
	}
	excerpts, err := readLastExcerpts(ctx, source.table(chunkRole), min(frame, source.branch.End))
	return convertAll(excerpts, func(e excerpt) *chunk { return &chunk{Before: e.chunk.Before, First: e.chunk.First} }), err
}

// findChunk adds h's rows to an empty chunk, and to those that follow when it is full,
// until one that holds a frame has an ID. It returns nil if none does.
func (h *History) findChunk(ctx context.Context, id objects.ID, c *chunk, holding Frame) (*chunk, error) {
	for frame := c.First; frame <= h.end; frame++ {
		if c.Full() && frame > holding {
			break
		}
		if c.Full() {
			c = &chunk{Before: c.Encode().ID(), First: frame}
		}
		row, err := h.row(ctx, frame)
		if err != nil {
			return nil, err
		}
		c.Add(row)
		if frame >= holding && c.Encode().ID() == id {
			return c, nil
		}
	}
	return nil, ctx.Err()
}

// rewriteLog writes h's log anew: up to the frame last from a source that is known
// to agree, and after it from the later chunks, which are sound. It is for a lost chunk
// that went on with a parent's frames, which no copy of the fork has.
func (m *mender) rewriteLog(ctx context.Context, h *History, last Frame, later []slot, sources []*History) (done bool, err error) {
	i := slices.IndexFunc(sources, func(source *History) bool { return agreeUpTo(h.branch, source.branch, last) })
	if i < 0 {
		return false, nil
	}
	root, err := m.putChunkTable(ctx, later)
	if err != nil {
		return false, err
	}
	own := m.dst.historyOf(m, h.recording, h.header, h.branch.clone())
	own.branch.Link(chunkRole.link, root)
	theirs := graft{store: m.dst, source: sources[i]}
	w := logWriter{tx: m.tx, branch: h.branch, row: func(ctx context.Context, frame Frame) (inputlog.Row, error) {
		if frame <= last {
			return theirs.row(ctx, frame)
		}
		return own.row(ctx, frame)
	}}
	if err := w.writeFrom(ctx, 1, h.branch.End); err != nil {
		return false, unlessDamage(err)
	}
	m.mends++
	return true, nil
}

// agreeUpTo reports whether two stores' branches are known, without their logs, to have
// the same entries up to a frame. They are one branch, and either it was forked no
// earlier than that, or neither has been written since it was copied.
func agreeUpTo(a, b *branch, frame Frame) bool {
	if a.Identity != b.Identity {
		return false
	}
	forkedAlike := a.Parent == b.Parent && a.Fork == b.Fork
	return forkedAlike && frame <= a.Fork || a.Written == b.Written && a.End == b.End
}
