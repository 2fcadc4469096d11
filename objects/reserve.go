package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
)

// The reserve is a file that only takes space, so that on a full disk there is
// some to give to the writes that free more.

// ErrNoReserve comes with the error for a full disk when too little of the reserve
// is left to remove or collect anything. Space must then be freed outside the store.
var ErrNoReserve = errors.New("the store's reserve is used up")

func (s storeBridge) KeepReserve(ctx context.Context, capBytes int64) error {
	err := s.keepReserve(ctx, budget.Of(capBytes, s.backend))
	if errors.Is(err, backend.ErrDiskFull) {
		return nil
	}
	return err
}

// keepReserve fails if the disk has no room for all the reserve of a budget. A
// store at its cap goes without until a collection has made room.
func (s *Store) keepReserve(ctx context.Context, b budget.Budget) error {
	if s.local == nil {
		return nil
	}
	err := s.local.SetReserve(ctx, b.Reserve(), s.budget().Packs())
	if backend.IsOverLimit(err) {
		return nil
	}
	return s.noteNoReserve(ctx, err)
}

// reserveFloor is the part of the reserve that only writes which free space may use.
func (s *Store) reserveFloor() int64 { return s.budget().Reserve() / 2 }

func (s *Store) reserveSize(ctx context.Context) (int64, error) {
	files, err := s.backend.List(ctx, backend.Reserve)
	for _, f := range files {
		if f.Name == backend.Reserve {
			return f.Size, err
		}
	}
	return 0, err
}

// noteNoReserve adds ErrNoReserve to the error for a full disk, if that is so.
func (s *Store) noteNoReserve(ctx context.Context, err error) error {
	if !errors.Is(err, backend.ErrDiskFull) {
		return err
	}
	size, sizeErr := s.reserveSize(ctx)
	if sizeErr == nil && size < s.reserveFloor()/4 {
		return fmt.Errorf("%w, and %w", err, ErrNoReserve)
	}
	return err
}

// withReserve runs a write. While the disk is too full for it, it gives up more of
// the reserve, down to floor bytes, and runs the write again. Afterwards it takes
// back all that is still free, whether or not the write succeeded.
func (s *Store) withReserve(ctx context.Context, floor int64, write func() error) error {
	err := write()
	if s.local == nil || !errors.Is(err, backend.ErrDiskFull) {
		return err
	}
	var before int64
	// Other programs can take what is given up, so an eighth is tried first. The
	// last try is for when another writer has refilled the reserve meanwhile.
	for _, parts := range []int64{8, 1, 1} {
		size, sizeErr := s.reserveSize(ctx)
		if sizeErr != nil || size <= floor {
			err = cmp.Or(sizeErr, err)
			break
		}
		before = max(before, size)
		err = s.local.SetReserve(ctx, max(floor, size-size/parts), 0)
		if err == nil {
			err = write()
		}
		if !errors.Is(err, backend.ErrDiskFull) {
			break
		}
	}
	if before > 0 {
		_ = s.local.SetReserve(context.WithoutCancel(ctx), before, 0) // the next ordinary write insists on the rest
	}
	return s.noteNoReserve(ctx, err)
}
