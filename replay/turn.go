package replay

import (
	"context"
	"errors"
	"time"

	"github.com/reel/reel/internal/storage/backend"
)

// Collectors take turns, so as not to do the same work twice. Safety does not
// rest on that, so one that has stalled is waited for only so long.
const (
	collectorLease = "collect"
	// waitingLease is held by a collector that needs its turn. Those who would
	// merely like one then keep out, or busy recorders could starve it.
	waitingLease      = "collect-waiting"
	collectorPatience = 10 * time.Second
	collectorPoll     = 10 * time.Millisecond
)

// tryCollector takes the turn to collect if nobody has it or is waiting for it.
func (s *Store) tryCollector(ctx context.Context) (release func(), got bool, err error) {
	live, ok := s.backend.(backend.Live)
	if ok {
		wanted, err := live.Leased(ctx, waitingLease)
		if wanted || err != nil {
			return nil, false, err
		}
	}
	return s.tryLease(ctx, collectorLease)
}

// awaitCollector waits for the turn to collect, and reports whether it got it. It
// stops waiting once needless returns true, or its patience ends. Release is to
// be called either way.
func (s *Store) awaitCollector(ctx context.Context, needless func() bool) (release func(), got bool, err error) {
	leave, inLine := func() {}, false
	for start, told := time.Now(), false; err == nil; {
		release, got, err = s.tryLease(ctx, collectorLease)
		if got {
			leave()
			return release, true, nil
		}
		if err == nil && !inLine {
			leave, inLine, err = s.tryLease(ctx, waitingLease)
		}
		if err != nil {
			break
		}
		if needless() || time.Since(start) > collectorPatience {
			return leave, false, nil
		}
		if !told && time.Since(start) > 2*time.Second {
			told = true
			s.warn("waiting for another process to finish collecting in %s", s.at)
		}
		select {
		case <-time.After(collectorPoll):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	leave()
	return nil, false, err
}

// tryLease takes a lease if it is free, or if the backend has none. Release is never nil.
func (s *Store) tryLease(ctx context.Context, name string) (release func(), got bool, err error) {
	live, ok := s.backend.(backend.Live)
	if !ok {
		return func() {}, true, nil
	}
	release, err = live.Lease(ctx, name)
	if err == nil {
		return release, true, nil
	}
	if errors.Is(err, ErrBusy) {
		err = nil
	}
	return func() {}, false, err
}
