package ring

import (
	"fmt"
	"math"
)

// DefaultFrames is the size of a Rollback's window unless another is given.
const DefaultFrames = 8

// A Rollback holds whole states by frame number, within a window that ends at
// the highest frame ever saved. Once each slot has held the largest state, it
// allocates only for errors. It is not safe for concurrent use.
//
// The package comment has a warning about snapshots on every frame.
type Rollback struct {
	slots []slot
	floor int64 // the first frame of the window
}

type slot struct {
	frame int64
	held  bool
	state []byte
}

// NewRollback returns a ring for the last n frames, or for [DefaultFrames] if
// n is not positive.
func NewRollback(n int) *Rollback {
	if n <= 0 {
		n = DefaultFrames
	}
	return &Rollback{slots: make([]slot, n), floor: math.MinInt64}
}

func (r *Rollback) slot(frame int64) *slot {
	n := int64(len(r.slots))
	return &r.slots[(frame%n+n)%n]
}

// Save copies the state of a frame, and makes that frame the newest: any later
// ones came from a past that is being replaced, and are dropped. A frame before
// the window is refused with [ErrTooOld], and the ring is unchanged.
func (r *Rollback) Save(frame int64, state []byte) error {
	if frame < r.floor {
		return fmt.Errorf("%w: frame %d, and the window starts at %d", ErrTooOld, frame, r.floor)
	}
	first := frame - int64(len(r.slots)-1)
	if first <= frame { // unless it wrapped
		r.floor = max(r.floor, first)
	}
	for i := range r.slots {
		s := &r.slots[i]
		if s.frame > frame || s.frame < r.floor {
			s.held = false
		}
	}
	s := r.slot(frame)
	s.frame, s.held, s.state = frame, true, append(s.state[:0], state...)
	return nil
}

// Restore returns the state of a frame, or [ErrEvicted] or [ErrNotSaved]. The
// bytes are the ring's own: do not change them, or keep them past the next Save.
func (r *Rollback) Restore(frame int64) ([]byte, error) {
	switch {
	case frame < r.floor:
		return nil, fmt.Errorf("%w: frame %d, and the window starts at %d", ErrEvicted, frame, r.floor)
	case !r.Has(frame):
		return nil, fmt.Errorf("%w: frame %d", ErrNotSaved, frame)
	}
	state := r.slot(frame).state
	return state[:len(state):len(state)], nil
}

// Has reports whether a frame can be restored.
func (r *Rollback) Has(frame int64) bool {
	s := r.slot(frame)
	return s.held && s.frame == frame
}

// Oldest returns the first frame that can be restored, or false if none can.
func (r *Rollback) Oldest() (frame int64, ok bool) {
	for _, s := range r.slots {
		if s.held && (!ok || s.frame < frame) {
			frame, ok = s.frame, true
		}
	}
	return frame, ok
}

// Newest returns the last frame that can be restored, or false if none can.
func (r *Rollback) Newest() (frame int64, ok bool) {
	for _, s := range r.slots {
		if s.held && (!ok || s.frame > frame) {
			frame, ok = s.frame, true
		}
	}
	return frame, ok
}

// Clear drops every frame and the window, so that any frame can be saved next.
// It keeps the memory.
func (r *Rollback) Clear() {
	r.floor = math.MinInt64
	for i := range r.slots {
		r.slots[i].held = false
	}
}
