package replay

import (
	"bytes"
	"cmp"
	"slices"
)

const defaultCacheBytes = 64 << 20

// A cache holds snapshots that a Player passed, at most one in each stretch of
// spacing frames.
type cache struct {
	budget, bytes int64
	spacing       Frame
	states        []cachedState // sorted by frame
}

type cachedState struct {
	frame Frame
	state []byte
}

func newCache(o PlayOptions) cache {
	return cache{budget: cmp.Or(o.CacheBytes, defaultCacheBytes), spacing: cmp.Or(max(o.CacheSpacing, 0), DefaultKeyframeEvery)}
}

// search returns the index of the first state at or after a frame.
func (c *cache) search(frame Frame) int {
	i, _ := slices.BinarySearchFunc(c.states, frame, func(s cachedState, f Frame) int { return cmp.Compare(s.frame, f) })
	return i
}

// before returns the last state strictly before a frame.
func (c *cache) before(frame Frame) (cachedState, bool) {
	if i := c.search(frame); i > 0 {
		return c.states[i-1], true
	}
	return cachedState{}, false
}

// wants reports whether a frame's stretch lacks a state, and the frame is a good
// one for it: the stretch's first, or one that the log marks.
func (c *cache) wants(frame Frame, marked bool) bool {
	if c.budget <= 0 || frame < c.spacing || !marked && frame%c.spacing != 0 {
		return false
	}
	i := c.search(frame - frame%c.spacing)
	return i == len(c.states) || c.states[i].frame/c.spacing != frame/c.spacing
}

func (c *cache) add(frame Frame, state []byte) {
	if int64(len(state)) > c.budget {
		return
	}
	c.states = slices.Insert(c.states, c.search(frame), cachedState{frame, bytes.Clone(state)})
	c.bytes += int64(len(state))
	for c.bytes > c.budget {
		c.spacing *= 2
		c.bytes = 0
		stretch := Frame(0) // the start state serves the first
		c.states = slices.DeleteFunc(c.states, func(s cachedState) bool {
			if s.frame/c.spacing == stretch {
				return true
			}
			stretch = s.frame / c.spacing
			c.bytes += int64(len(s.state))
			return false
		})
	}
}
