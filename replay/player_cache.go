package replay

import (
	"bytes"
	"cmp"
	"slices"
)

const defaultCacheBytes = 64 << 20

// A snapshotCache holds snapshots that a Player passed, at most one in each stretch
// of spacing frames: with a spacing of 60, one from 60 to 119, one from 120 to 179, and so on.
type snapshotCache struct {
	budget, bytes   int64
	finest, spacing Frame
	states          []cachedState // sorted by frame
	// near is one more, from just before where a seek ended. It keeps stepping
	// back quick once the spacing has grown.
	near cachedState
}

type cachedState struct {
	frame Frame
	state []byte
}

func newSnapshotCache(o PlayOptions) snapshotCache {
	spacing := cmp.Or(max(o.CacheSpacing, 0), DefaultKeyframeEvery)
	return snapshotCache{budget: cmp.Or(o.CacheBytes, defaultCacheBytes), finest: spacing, spacing: spacing}
}

// search returns the index of the first state at or after a frame.
func (c *snapshotCache) search(frame Frame) int {
	i, _ := slices.BinarySearchFunc(c.states, frame, func(s cachedState, f Frame) int { return cmp.Compare(s.frame, f) })
	return i
}

// before returns the last state strictly before a frame.
func (c *snapshotCache) before(frame Frame) (last cachedState, ok bool) {
	i := c.search(frame)
	if i > 0 {
		last = c.states[i-1]
	}
	if last.frame < c.near.frame && c.near.frame < frame {
		last = c.near
	}
	return last, last.frame > 0
}

// wants reports whether a frame's stretch lacks a state, and the frame is a good
// one for it: the stretch's first, or one that the log marks.
func (c *snapshotCache) wants(frame Frame, marked bool) bool {
	if c.budget <= 0 || frame < c.spacing || !marked && frame%c.spacing != 0 {
		return false
	}
	i := c.search(frame - frame%c.spacing)
	return i == len(c.states) || c.states[i].frame/c.spacing != frame/c.spacing
}

// wantsNear reports whether a frame on the way to goal should become the near
// state. Taken says that its snapshot is taken anyway.
func (c *snapshotCache) wantsNear(frame, goal Frame, taken bool) bool {
	return c.spacing > c.finest && frame < goal && (taken || frame%c.finest == 0 && goal-frame <= c.finest)
}

// add keeps a state for its stretch if it is lasting, and otherwise as the near one.
func (c *snapshotCache) add(frame Frame, state []byte, lasting bool) {
	size := int64(len(state))
	switch {
	case lasting && size <= c.budget:
		c.states = slices.Insert(c.states, c.search(frame), cachedState{frame, bytes.Clone(state)})
	case !lasting && size <= c.budget/2:
		c.bytes -= int64(len(c.near.state))
		c.near = cachedState{frame, append(c.near.state[:0], state...)}
	default:
		return
	}
	c.bytes += size
	for c.bytes > c.budget {
		c.spacing *= 2
		stretch := Frame(0) // the start state serves the first
		c.states = slices.DeleteFunc(c.states, func(s cachedState) bool {
			if s.frame/c.spacing == stretch {
				c.bytes -= int64(len(s.state))
				return true
			}
			stretch = s.frame / c.spacing
			return false
		})
	}
}

// emptied returns a cache with the same options and no states.
func (c *snapshotCache) emptied() snapshotCache {
	return snapshotCache{budget: c.budget, finest: c.finest, spacing: c.finest}
}

// dropAfter forgets the states after a frame.
func (c *snapshotCache) dropAfter(frame Frame) {
	c.states = slices.Delete(c.states, c.search(frame+1), len(c.states))
	if c.near.frame > frame {
		c.near = cachedState{}
	}
	c.bytes = int64(len(c.near.state))
	for _, s := range c.states {
		c.bytes += int64(len(s.state))
	}
	if len(c.states) == 0 {
		c.spacing = c.finest
	}
}
