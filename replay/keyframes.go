package replay

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// A kept is a keyframe or a bot's save, in a pack or in a journal.
type kept struct {
	frame   Frame
	id      objects.ID // zero for one that is only in a journal
	segment *segment
	index   int
}

func (g *segment) list(role string) []journaled {
	if role == linkSaves {
		return g.saves
	}
	return g.keyframes
}

// floor returns the last keyframe or save, by role, at or before a frame.
func (h *History) floor(ctx context.Context, role string, frame Frame) (kept, bool, error) {
	for _, g := range slices.Backward(h.tail) {
		list := g.list(role)
		i := sort.Search(len(list), func(i int) bool { return list[i].frame > frame }) - 1
		if i >= 0 && list[i].frame >= h.branch.end {
			return kept{list[i].frame, list[i].id, g, i}, true, nil
		}
	}
	s, ok, err := h.table(role).floor(ctx, frame)
	return kept{frame: s.frame, id: s.id}, ok, err
}

// from yields the keyframes or saves, by role, at or after a frame. Its errors
// are those of [table.from].
func (h *History) from(ctx context.Context, role string, frame Frame) iter.Seq2[kept, error] {
	return func(yield func(kept, error) bool) {
		tail, sealed := h.tail, h.branch.end
		if frame <= sealed {
			for s, err := range h.table(role).from(ctx, frame) {
				if err == nil && (s.frame < frame || s.frame > sealed) {
					err = fmt.Errorf("%w: a table of %s has frame %d out of place", ErrCorrupt, h.branch.name, s.frame)
				}
				if err == nil && role == linkSaves && s.frame == sealed && savesAt(tail, sealed) {
					continue
				}
				if !yield(kept{frame: s.frame, id: s.id}, err) {
					return
				}
				if err == nil {
					frame = s.frame + 1
				}
			}
		}
		for n, g := range tail {
			for i, j := range g.list(role) {
				if j.frame < max(frame, sealed) || role == linkSaves && j.frame == g.end() && savesAt(tail[n+1:], j.frame) {
					continue
				}
				frame = j.frame + 1
				if !yield(kept{j.frame, j.id, g, i}, nil) {
					return
				}
			}
		}
	}
}

// savesAt reports whether any of the segments has a save at a frame, which
// replaces those that were made there before.
func savesAt(segments []*segment, frame Frame) bool {
	return slices.ContainsFunc(segments, func(g *segment) bool {
		return slices.ContainsFunc(g.saves, func(s journaled) bool { return s.frame == frame })
	})
}

// body returns a keyframe's or a save's bytes, in buf's capacity if it can.
func (h *History) body(ctx context.Context, role string, k kept, buf []byte) ([]byte, error) {
	switch {
	case k.segment != nil && role == linkSaves:
		return append(buf[:0], k.segment.saves[k.index].data...), nil
	case k.segment != nil:
		state, err := k.segment.keyframe(k.index)
		return append(buf[:0], state...), err
	}
	o, err := h.store.objects.GetInto(ctx, k.id, buf[:0])
	if err != nil {
		return nil, err
	}
	return o.Body, expect(o, k.id, kindOf(role))
}

func kindOf(role string) pack.Kind {
	if role == linkSaves {
		return kindBlob
	}
	return kindState
}

// Keyframes yields the frames that have a keyframe, from a frame on.
func (h *History) Keyframes(ctx context.Context, from Frame) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		_, err := fresh(ctx, h, func() (struct{}, error) {
			for k, err := range h.from(ctx, linkKeyframes, from) {
				if err != nil || !yield(k.frame, nil) {
					return struct{}{}, err
				}
				from = k.frame + 1
			}
			return struct{}{}, nil
		})
		if err != nil {
			yield(0, err)
		}
	}
}

// State returns the keyframe at exactly a frame, or ErrNotFound.
func (h *History) State(ctx context.Context, frame Frame) ([]byte, error) {
	if frame < 0 || frame > h.end {
		return nil, h.outside(frame)
	}
	return fresh(ctx, h, func() ([]byte, error) {
		k, ok, err := h.floor(ctx, linkKeyframes, frame)
		switch {
		case err != nil:
			return nil, err
		case !ok:
			return nil, fmt.Errorf("%s has no keyframe at or before frame %d: %w", h.branch.name, frame, ErrNotFound)
		case k.frame != frame:
			return nil, fmt.Errorf("%s has no keyframe at frame %d, and the one before it is at %d: %w", h.branch.name, frame, k.frame, ErrNotFound)
		}
		return h.body(ctx, linkKeyframes, k, nil)
	})
}

// A Save is what was given to [Recorder.Save] at a frame.
type Save struct {
	Frame Frame
	Data  []byte
}

// SaveBefore returns the last save at or before a frame, or ErrNotFound.
func (h *History) SaveBefore(ctx context.Context, frame Frame) (Save, error) {
	return fresh(ctx, h, func() (Save, error) {
		k, ok, err := h.floor(ctx, linkSaves, frame)
		if err == nil && !ok {
			err = fmt.Errorf("a save in %s at or before frame %d: %w", h.branch.name, frame, ErrNotFound)
		}
		if err != nil {
			return Save{}, err
		}
		data, err := h.body(ctx, linkSaves, k, nil)
		return Save{k.frame, data}, err
	})
}
