// Package emu says what reel needs from a deterministic machine: an emulator,
// a game or a physics world.
//
// [Machine] is all that is required, and it never gains a method. The other
// interfaces are optional, and are found by type assertion. No machine is
// expected to be safe for concurrent use.
package emu

import "image"

// A Machine advances one frame at a time, and gives the same frames whenever
// it is given the same state and the same inputs. Inputs and snapshots are
// opaque bytes of any length, and a snapshot's length may change.
type Machine interface {
	// Step runs one frame with input held. It must not keep input.
	Step(input []byte) error
	// Snapshot appends the machine's whole state to dst and returns the result.
	Snapshot(dst []byte) ([]byte, error)
	// Restore returns the machine to a snapshot. It must not keep or change state.
	Restore(state []byte) error
}

// A Region is a named piece of a machine's RAM.
type Region struct {
	Name string
	// Address is where the region starts on the machine's bus.
	Address uint64
	// Data is the memory itself, not a copy: writing to it changes the machine.
	Data []byte
}

// Memory is a machine whose RAM can be read and written.
type Memory interface {
	// RAM returns the same names and sizes in the same order every time. The
	// result is valid until the next call that changes the machine.
	RAM() []Region
}

// A Display is a machine with a picture.
type Display interface {
	// Picture returns what the last Step drew, and opaque black before the
	// first. The image is valid until the next call on the machine.
	Picture() *image.RGBA
}

// A Mode is how a picture is meant to be shown.
type Mode struct {
	// Aspect is the screen's width over its height, or 0 if pixels are square.
	Aspect float64
	// FrameRate is that of [Info], unless the machine has changed it.
	FrameRate Rate
}

// A Screen is a [Display] whose pixels may not be square, or whose frame rate may change.
type Screen interface {
	// Mode returns that of the last Step.
	Mode() Mode
}

// A Speaker is a machine with sound.
type Speaker interface {
	// Sound returns the last Step's samples, left and right interleaved, and
	// how many such pairs make a second. The samples are valid until the next
	// call on the machine.
	Sound() (samples []int16, rate float64)
}

// A Lagger is a machine that may be able to tell whether its game read the pads.
type Lagger interface {
	// Lagged reports whether the last Step went by without a read, if that is known.
	Lagged() (lagged, known bool)
}

// A Sampler is a machine that may be able to make up inputs for itself. The probe and
// the random bot use those where a machine takes no pad inputs.
type Sampler interface {
	// SampleInput returns an input that follows from the seed alone, or false if it
	// can make none. The caller may keep the result.
	SampleInput(seed uint64) (input []byte, ok bool)
}

// A Checksummer is a machine that sums up its own state. Its sum is used for
// the per-frame check in place of a hash of RAM or of the picture.
type Checksummer interface {
	Checksum() uint64
}

// A Restarter is a machine that keeps traces of its past which Restore does
// not remove. It is restarted before it is restored to frame 0.
type Restarter interface {
	// Restart makes the machine what it was when it was made. It is cheap on
	// a machine that has not been used.
	Restart() error
}

// An Adapter is a machine that can run its game in more than one way. It is
// shown the Info of each recording before it plays it.
type Adapter interface {
	// Adapt makes the machine the one that was recorded, which may restart it.
	// If the recording is of another machine or game, it does nothing.
	Adapt(recorded Info) error
}

// A Fallible is a machine in which methods that return no error, such as RAM and Picture,
// can fail all the same. Its Step and Snapshot return that error until the next Restore.
type Fallible interface {
	// Err returns the first such error, if there has been one.
	Err() error
}

// Err returns the error of a [Fallible] machine. Ask before relying on what was read of it.
func Err(m Machine) error {
	if f, ok := m.(Fallible); ok {
		return f.Err()
	}
	return nil
}
