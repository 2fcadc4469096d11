package libretro

import (
	"errors"
	"sync/atomic"
	"time"
)

// ErrCoreFailed says that a core crashed, tried to end the process, or hung.
// The machine then runs again only after a Restore or a Restart, on a new copy
// of the core. The memory of the old one is never freed.
var ErrCoreFailed = errors.New("the core failed")

// A coreFailure is an ErrCoreFailed that says what happened.
type coreFailure string

func (f coreFailure) Error() string { return "the core " + string(f) }
func (coreFailure) Unwrap() error   { return ErrCoreFailed }

const (
	defaultPatience = 30 * time.Second
	shortPatience   = 2 * time.Second
)

var hurried atomic.Bool

func hurry() { hurried.Store(true) }

// A watched is a core, as seen from another goroutine than the one that calls it.
type watched interface {
	// callUnderWay returns a number that differs for each call, or 0 between calls.
	callUnderWay() uint64
	failed() bool
	// giveUp makes the core fail, and the call under way return.
	giveUp(waited time.Duration)
}

// watch gives up each call that outlasts patience, or whose core has crashed on
// another thread. It counts ticks, so that a suspended process is not taken for a hung core.
func watch(c watched, patience time.Duration) (stop func()) {
	const tick = 250 * time.Millisecond
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		var last uint64
		var waited time.Duration
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			call := c.callUnderWay()
			if call == 0 || call != last {
				last, waited = call, 0
				continue
			}
			waited += tick
			if c.failed() || waited >= patience || hurried.Load() && waited >= shortPatience {
				c.giveUp(waited)
			}
		}
	}()
	return func() { done <- struct{}{} }
}
