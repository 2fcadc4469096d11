package objects

import (
	"context"
	"fmt"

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

// isFull reports whether a pack under construction should be cut.
func isFull(w *pack.Writer, size int64) bool { return w.Reaches(size) || w.Len() >= packObjects }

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
		_ = s.KeepReserve(ctx, bytes) // the next ordinary write insists on it
	}
	return err
}

// Size returns all the bytes that the store's files take.
func (s *Store) Size(ctx context.Context) (int64, error) {
	files, err := s.backend.List(ctx, "")
	var size int64
	for _, f := range files {
		size += f.Size
	}
	return size, err
}

func (s *Store) budget() budget.Budget { return budget.Of(s.view().cap, s.backend) }
