package replay

import (
	"context"
	"errors"
	"sync"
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
	// collectorNotice is how long a wait for another process lasts before it is warned of.
	collectorNotice = 2 * time.Second
	collectorPoll   = 10 * time.Millisecond
)

// tryCollectorLease takes the collector's lease if nobody has it or is waiting for it.
func (cp *capPolicy) tryCollectorLease(ctx context.Context) (release func(), got bool, err error) {
	if cp.store.live != nil {
		wanted, err := cp.store.live.Leased(ctx, waitingLease)
		if wanted || err != nil {
			return nil, false, err
		}
	}
	return cp.takeCollectorLease(ctx)
}

// awaitCollectorLease waits for the collector's lease, and reports whether it got it. It
// stops waiting once needless returns true, or its patience ends. Release is to
// be called either way.
func (cp *capPolicy) awaitCollectorLease(ctx context.Context, needless func() bool) (release func(), got bool, err error) {
	leave, inLine := func() {}, false
	start, told := time.Now(), false
	heldElsewhereSince := start
	for err == nil {
		release, got, err = cp.takeCollectorLease(ctx)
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
		if collectors.has(cp.store.at.String()) {
			heldElsewhereSince = time.Now()
		}
		if !told && time.Since(heldElsewhereSince) > collectorNotice {
			told = true
			cp.store.warn("waiting for another process to finish collecting in %s", cp.store.at)
		}
		err = sleep(ctx, collectorPoll)
	}
	leave()
	return nil, false, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// takeCollectorLease takes the collector's lease if it is free, and notes that this process has it.
func (cp *capPolicy) takeCollectorLease(ctx context.Context) (release func(), got bool, err error) {
	unlock, got, err := cp.tryLease(ctx, collectorLease)
	if !got {
		return unlock, false, err
	}
	location := cp.store.at.String()
	collectors.add(location, 1)
	return func() {
		unlock()
		collectors.add(location, -1)
	}, true, nil
}

// collectors counts the collector's leases that this process holds, through any Store.
var collectors = leaseCount{byLocation: map[string]int{}}

type leaseCount struct {
	mu         sync.Mutex
	byLocation map[string]int
}

func (c *leaseCount) add(location string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byLocation[location] += n
	if c.byLocation[location] == 0 {
		delete(c.byLocation, location)
	}
}

func (c *leaseCount) has(location string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byLocation[location] > 0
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
