package replay

import (
	"context"
	"errors"
	"time"
)

// A collector holds a lease, so that two do not do the same work. Safety does not
// rest on that, so one that has stalled is waited for only so long.
const (
	collectorLease = "collect"
	// waitingLease is held by a collector that needs that lease. Those who would
	// merely like it then keep out, or busy recorders could starve it.
	waitingLease      = "collect-waiting"
	collectorPatience = 10 * time.Second
	collectorPoll     = 10 * time.Millisecond
)

// tryCollectorLease takes the collector's lease if nobody has it or is waiting for it.
func (cp *capPolicy) tryCollectorLease(ctx context.Context) (release func(), got bool, err error) {
	if cp.store.live != nil {
		wanted, err := cp.store.live.Leased(ctx, waitingLease)
		if wanted || err != nil {
			return nil, false, err
		}
	}
	return cp.tryLease(ctx, collectorLease)
}

// awaitCollectorLease waits for the collector's lease, and reports whether it got it. It
// stops waiting once needless returns true, or its patience ends. Release is to
// be called either way.
func (cp *capPolicy) awaitCollectorLease(ctx context.Context, needless func() bool) (release func(), got bool, err error) {
	leave, inLine := func() {}, false
	for start, told := time.Now(), false; err == nil; {
		release, got, err = cp.tryLease(ctx, collectorLease)
		if got {
			leave()
			return release, true, nil
		}
		if err == nil && !inLine {
			leave, inLine, err = cp.tryLease(ctx, waitingLease)
		}
		if err != nil {
			break
		}
		if needless() || time.Since(start) > collectorPatience {
			return leave, false, nil
		}
		if !told && time.Since(start) > 2*time.Second {
			told = true
			cp.store.warn("waiting for another process to finish collecting in %s", cp.store.at)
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
func (cp *capPolicy) tryLease(ctx context.Context, name string) (release func(), got bool, err error) {
	if cp.store.live == nil {
		return func() {}, true, nil
	}
	release, err = cp.store.live.Lease(ctx, name)
	if err == nil {
		return release, true, nil
	}
	if errors.Is(err, ErrBusy) {
		err = nil
	}
	return func() {}, false, err
}
