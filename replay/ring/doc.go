// Package ring keeps a machine's recent states in memory: [Rewind] for playing
// backwards, and [Rollback] for running the last few frames again. Both take
// bytes, know nothing of machines, and need no store.
//
// Taking a snapshot changes the run on some emulator cores, bsnes among them.
// On those, a run that feeds a ring on every frame differs from one that does
// not, and peers must take their snapshots on the same frames. The command
// "replay-probe probe" tests a machine for this.
package ring

import "errors"

// The errors that the rings return or wrap.
var (
	// ErrEmpty reports a Pop from a Rewind that holds nothing.
	ErrEmpty = errors.New("the ring is empty")
	// ErrTooLarge reports a state that does not fit a Rewind's budget by itself.
	ErrTooLarge = errors.New("the state is too large")
	// ErrEvicted reports a Restore of a frame that is older than a Rollback's window.
	ErrEvicted = errors.New("the frame was evicted")
	// ErrNotSaved reports a Restore of any other frame that a Rollback lacks: it
	// was never saved, or an earlier frame was saved after it.
	ErrNotSaved = errors.New("the frame is not saved")
	// ErrTooOld reports a Save of a frame that is older than a Rollback's window.
	ErrTooOld = errors.New("the frame is too old to save")
)
