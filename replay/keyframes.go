package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// Keyframes yields the frames that have a keyframe, from a frame on.
func (h *History) Keyframes(ctx context.Context, from Frame) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		_, err := retryIfCollected(ctx, h, func() (struct{}, error) {
			for k, err := range h.itemsFrom(ctx, keyframeRole, from) {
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
	return retryIfCollected(ctx, h, func() ([]byte, error) {
		k, ok, err := h.itemAtOrBefore(ctx, keyframeRole, frame)
		switch {
		case err != nil:
			return nil, err
		case !ok:
			return nil, fmt.Errorf("%s has no keyframe at or before frame %d: %w", h.branch.name, frame, ErrNotFound)
		case k.frame != frame:
			return nil, fmt.Errorf("%s has no keyframe at frame %d, and the one before it is at %d: %w", h.branch.name, frame, k.frame, ErrNotFound)
		}
		return h.readKeyframe(ctx, k, nil)
	})
}

// A Save is what was given to [Recorder.Save] at a frame.
type Save struct {
	Frame Frame
	Data  []byte
}

// SaveBefore returns the last save at or before a frame, or ErrNotFound.
func (h *History) SaveBefore(ctx context.Context, frame Frame) (Save, error) {
	return retryIfCollected(ctx, h, func() (Save, error) {
		k, ok, err := h.itemAtOrBefore(ctx, saveRole, frame)
		if err == nil && !ok {
			err = fmt.Errorf("a save in %s at or before frame %d: %w", h.branch.name, frame, ErrNotFound)
		}
		if err != nil {
			return Save{}, err
		}
		data, err := h.readSave(ctx, k, nil)
		return Save{k.frame, data}, err
	})
}

// StateBefore returns the last keyframe at or before a frame, and the frame that it is of.
// It passes over damaged ones, back to the start state.
func (h *History) StateBefore(ctx context.Context, frame Frame) (at Frame, state []byte, err error) {
	if frame < 0 || frame > h.end {
		return 0, nil, h.outside(frame)
	}
	for {
		k, err := retryIfCollected(ctx, h, func() (frameItem, error) {
			k, err := h.keyframeOrStart(ctx, frame)
			if err == nil {
				state, err = h.readKeyframe(ctx, k, nil)
			}
			return k, err
		})
		if !errors.Is(err, ErrCorrupt) || k.frame == 0 {
			return k.frame, state, err
		}
		frame = k.frame - 1
	}
}

// keyframeOrStart returns the last keyframe at or before a frame, or else the start state.
// That of frame 0 is found even if the table is damaged.
func (h *History) keyframeOrStart(ctx context.Context, frame Frame) (frameItem, error) {
	k, ok, err := h.itemAtOrBefore(ctx, keyframeRole, frame)
	if frame == 0 || err == nil && !ok {
		return frameItem{id: h.header.start}, nil
	}
	return k, err
}
