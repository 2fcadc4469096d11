package ring

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// DefaultBudget is a Rewind's budget in bytes unless another is given.
const DefaultBudget = 32 << 20

const maxState = 1 << 30

// Each older state is a record in the history: the undo's length, the frame,
// the undo, and its length again, so that it can be found from either end.
const (
	lengthSize = 4
	headerSize = lengthSize + 8
)

// A Rewind is a stack of states that forgets the oldest to stay within a budget.
// It holds the newest whole, and each other one as its difference from the next.
// States may change length, but data that moves within them counts as changed.
//
// The budget covers all the buffers that the ring keeps. It takes memory as it
// fills, and once it is full and has seen its largest state and largest change,
// it allocates nothing. It is not safe for concurrent use.
//
// The package comment has a warning about snapshots on every frame.
type Rewind struct {
	budget  int
	count   int
	frame   int64  // of newest
	newest  []byte // with room for any state in the history
	scratch []byte // with room for any undo in the history
	history deque
}

// NewRewind returns a ring that keeps at most budget bytes, or [DefaultBudget]
// if budget is not positive.
func NewRewind(budget int) *Rewind {
	if budget <= 0 {
		budget = DefaultBudget
	}
	// A power of two, which the allocator does not round up.
	pageSize := 1 << min(max(bits.Len(uint(budget))-8, 8), 16)
	return &Rewind{budget: budget, history: deque{pageSize: pageSize}}
}

// Push copies a state onto the stack, and evicts the oldest to make room. The
// frame is a label that Pop gives back. A state that is larger than the budget,
// or than 1 GiB, is refused with [ErrTooLarge], and the ring is unchanged.
func (r *Rewind) Push(frame int64, state []byte) error {
	limit := min(r.budget, maxState)
	if len(state) > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(state), limit)
	}
	if r.count > 0 {
		r.scratch = appendUndo(r.scratch[:0], r.newest, state)
	}
	if len(state) > cap(r.newest) {
		// The slack spares a growing state a new buffer on every frame.
		r.newest = slices.Grow([]byte(nil), len(state)+len(state)/32)
		if cap(r.newest) > r.budget {
			r.newest = make([]byte, len(state))
		}
	}
	r.newest = append(r.newest[:0], state...)

	record := headerSize + len(r.scratch) + lengthSize
	fits := func() bool { return r.history.cost(r.history.pagesWith(record)) <= r.room() }
	for r.count > 1 && !fits() {
		r.evict()
	}
	if r.count > 0 && fits() {
		r.archive()
	} else {
		r.count = 0
		if r.room() < r.budget/16 {
			r.scratch = nil // it is too large to leave room for any history
		}
	}
	r.history.shed(r.room())
	r.frame = frame
	r.count++
	return nil
}

// room returns the part of the budget that is left for the history.
func (r *Rewind) room() int { return r.budget - cap(r.newest) - cap(r.scratch) }

// archive adds the undo in scratch to the history.
func (r *Rewind) archive() {
	var header [headerSize]byte
	binary.LittleEndian.PutUint32(header[:], uint32(len(r.scratch)))
	binary.LittleEndian.PutUint64(header[lengthSize:], uint64(r.frame))
	r.history.pushBack(header[:])
	r.history.pushBack(r.scratch)
	r.history.pushBack(header[:lengthSize])
}

func (r *Rewind) evict() {
	var length [lengthSize]byte
	r.history.peekFront(length[:])
	r.history.dropFront(headerSize + int(binary.LittleEndian.Uint32(length[:])) + lengthSize)
	r.count--
}

// Pop removes the newest state, appends it to dst, and returns the result and
// the state's frame. When there is none it returns dst and [ErrEmpty].
func (r *Rewind) Pop(dst []byte) (state []byte, frame int64, err error) {
	if r.count == 0 {
		return dst, 0, ErrEmpty
	}
	state, frame = append(dst, r.newest...), r.frame
	r.count--
	if r.count == 0 {
		return state, frame, nil
	}
	var header [headerSize]byte
	r.history.popBack(header[:lengthSize])
	r.scratch = r.scratch[:binary.LittleEndian.Uint32(header[:])]
	r.history.popBack(r.scratch)
	r.history.popBack(header[:])
	r.frame = int64(binary.LittleEndian.Uint64(header[lengthSize:]))
	r.newest = applyUndo(r.newest, r.scratch)
	return state, frame, nil
}

// Len returns the number of states that can be popped.
func (r *Rewind) Len() int { return r.count }

// Bytes returns how much of the budget the states take, with the buffers that
// serve them. It is 0 for an empty ring.
func (r *Rewind) Bytes() int {
	if r.count == 0 {
		return 0
	}
	return r.budget - r.room() + r.history.cost(r.history.used)
}

// Newest returns the frame that Pop would return, or false if the ring is empty.
func (r *Rewind) Newest() (frame int64, ok bool) {
	if r.count == 0 {
		return 0, false
	}
	return r.frame, true
}

// Oldest returns the frame that would be popped last, or false if the ring is empty.
func (r *Rewind) Oldest() (frame int64, ok bool) {
	if r.count <= 1 {
		return r.Newest()
	}
	var header [headerSize]byte
	r.history.peekFront(header[:])
	return int64(binary.LittleEndian.Uint64(header[lengthSize:])), true
}

// Clear drops every state. It keeps the memory.
func (r *Rewind) Clear() {
	r.count = 0
	r.history.dropFront(r.history.size)
}
