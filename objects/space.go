package objects

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/pack"
)

const (
	// DefaultCap is the cap of a new store, in bytes.
	DefaultCap = 1 << 30
	// NoCap stands for the cap of a store that may grow without limit.
	NoCap = -1
)

// packObjects bounds a pack, beside its size, since a writer takes a few hundred
// bytes of memory for each object however small.
const packObjects = 64 << 10

// A cutter says when to cut the packs of one transaction or rewrite. A cut costs a
// whole state, since deltas do not cross packs, so it weighs the states that go in.
type cutter struct {
	state   int64        // the most that one object took when stored alone
	weighed *pack.Writer // the last pack of which an object was weighed
}

// isFull reports whether to cut a pack to which o has just been added. Most is a
// size at which to cut it whatever that costs.
func (c *cutter) isFull(w *pack.Writer, o pack.Object, b budget.Budget, most int64) bool {
	reached := func() bool { return w.Len() >= packObjects || w.Reaches(min(most, b.Cut(c.state))) }
	full := reached()
	size := int64(len(o.Body))
	matters := b.Cap > 0 && size > max(c.state, b.Cap/128)
	// States may grow from a blank start, so the last of a pack is weighed as well as the first.
	if !matters || !full && c.weighed == w {
		return full
	}
	c.state, c.weighed = max(c.state, storedAlone(o)), w
	return full && reached()
}

// storedAlone returns the size of a pack that holds only o's body, or 0 if there can be none.
func storedAlone(o pack.Object) int64 {
	w := pack.NewWriter(pack.WriterOptions{})
	if _, err := w.Add(pack.Object{Kind: o.Kind, Body: o.Body}, pack.Hint{}); err != nil {
		return 0
	}
	data, _ := w.Finish() // nil after an error
	return int64(len(data))
}

// noteState widens the margins under the cap for keyframes of this stored size,
// which is 0 for those that are too small to weigh.
func (s *Store) noteState(size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.largestState = max(s.largestState, size, 1)
}

// Cap returns the store's cap in bytes, or NoCap, as of the last read or write.
func (s *Store) Cap() int64 {
	if c := s.view().cap; c > 0 {
		return c
	}
	return NoCap
}

// SetCap durably changes the cap. It removes nothing, and works on a full disk.
func (s *Store) SetCap(ctx context.Context, bytes int64) error {
	if bytes <= 0 && bytes != NoCap {
		return fmt.Errorf("a cap must be more than 0 bytes, not %d", bytes)
	}
	err := s.withReserve(ctx, s.reserveFloor(), func() error {
		return s.swap(ctx, func(_ *view, next *manifest) error {
			next.cap = max(bytes, 0)
			return nil
		})
	})
	if err == nil {
		_ = storeBridge{s}.KeepReserve(ctx, bytes) // the next ordinary write insists on it
	}
	return err
}

// Size returns all the bytes that the store's files take.
func (s *Store) Size(ctx context.Context) (int64, error) {
	files, err := s.backend.List(ctx, "")
	return backend.TotalSize(files), err
}

func (s storeBridge) Budget() budget.Budget { return s.budget() }

func (s *Store) budget() budget.Budget {
	v := s.view()
	b := budget.Of(v.cap, s.backend)
	b.Manifest, b.Stored = int64(len(v.file)), v.packBytes
	b.Outgrown = b.Cap > 0 && b.Stored > b.Collector()
	s.mu.Lock()
	defer s.mu.Unlock()
	b.State = s.largestState
	return b
}

func outOfRoom(err error) bool {
	return backend.IsOverLimit(err) || errors.Is(err, backend.ErrDiskFull)
}
