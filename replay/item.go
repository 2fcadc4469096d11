package replay

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// A frameItem is an object that belongs to one frame, such as the keyframe at 30
// or a bot's save at 45. It is in a pack, or else it is the item at index in a segment.
type frameItem struct {
	frame   Frame
	id      objects.ID // may be zero for one that is only in a journal
	segment *segment
	index   int
}

// itemAtOrBefore returns the last item in a role at or before a frame.
func (h *History) itemAtOrBefore(ctx context.Context, r *role, frame Frame) (frameItem, bool, error) {
	for _, g := range slices.Backward(h.tail) {
		list := r.inJournal(g)
		i := sort.Search(len(list), func(i int) bool { return list[i].Frame > frame }) - 1
		if i >= 0 && list[i].Frame >= h.branch.End {
			return frameItem{list[i].Frame, list[i].ID, g, i}, true, nil
		}
	}
	s, ok, err := h.table(r).Floor(ctx, frame)
	return frameItem{frame: s.Frame, id: s.ID}, ok, err
}

// itemsFrom yields the items in a role at or after a frame. Its errors
// are those of [frametable.Table.From].
func (h *History) itemsFrom(ctx context.Context, r *role, frame Frame) iter.Seq2[frameItem, error] {
	return func(yield func(frameItem, error) bool) {
		tail, sealed := h.tail, h.branch.End
		if frame <= sealed {
			for s, err := range h.table(r).From(ctx, frame) {
				if err == nil && (s.Frame < frame || s.Frame > sealed) {
					err = fmt.Errorf("%w: a table of %s has frame %d out of place", ErrCorrupt, h.branch.name, s.Frame)
				}
				if err == nil && r.replaceable && s.Frame == sealed && hasItemAt(tail, r, sealed) {
					continue
				}
				if !yield(frameItem{frame: s.Frame, id: s.ID}, err) {
					return
				}
				if err == nil {
					frame = s.Frame + 1
				}
			}
		}
		for n, g := range tail {
			for i, j := range r.inJournal(g) {
				if j.Frame < max(frame, sealed) || r.replaceable && j.Frame == g.End() && hasItemAt(tail[n+1:], r, j.Frame) {
					continue
				}
				frame = j.Frame + 1
				if !yield(frameItem{j.Frame, j.ID, g, i}, nil) {
					return
				}
			}
		}
	}
}

// hasItemAt reports whether any of the segments has an item at a frame.
func hasItemAt(segments []*segment, r *role, frame Frame) bool {
	return slices.ContainsFunc(segments, func(g *segment) bool {
		return slices.ContainsFunc(r.inJournal(g), func(item journal.Item[Frame]) bool { return item.Frame == frame })
	})
}

// readSave returns a save's bytes, in buf's capacity if it can.
func (h *History) readSave(ctx context.Context, k frameItem, buf []byte) ([]byte, error) {
	if k.segment != nil {
		return append(buf[:0], k.segment.Saves[k.index].Data...), nil
	}
	o, err := h.store.objects.GetInto(ctx, k.id, buf[:0])
	if err != nil {
		return nil, err
	}
	return o.Body, schema.Expect(o, k.id, schema.KindBlob)
}
