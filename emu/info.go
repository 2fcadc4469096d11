package emu

import (
	"math"
	"time"
)

// Info is what a machine says of itself. It goes into a recording's header.
type Info struct {
	// Name identifies the kind of machine, such as "arena" or "libretro/mgba".
	Name    string
	Version string
	// System is the console that is emulated, such as "NES", if there is one.
	System string
	// Options are the settings that were chosen, where they may change a run.
	Options map[string]string
	// ROMHash identifies the game, as "sha256:" and hexadecimal digits.
	ROMHash string
	// InputFormat names the encoding of inputs, such as "pad".
	InputFormat string
	// Buttons names the pad buttons that the machine has, and Players says how
	// many pads.
	Buttons []string
	Players int
	// FrameRate is 60 frames a second when it is zero. A recording's times go by
	// it, even where a [Screen] leaves it.
	FrameRate Rate
	// SnapshotDisturbs says that taking a snapshot may change what follows.
	// Every replay then takes the snapshots that the recording took, and no others.
	SnapshotDisturbs bool
	// Inexact says that the machine is known not to replay exactly. Its
	// keyframes are then never thinned, left out of a transfer or rebuilt.
	Inexact bool
	// StartOnly says that the machine has no true snapshot but that of its start.
	// Its recordings have no other keyframe, so every seek replays from frame 0.
	StartOnly bool
}

// A Describer is a machine that can say what it is.
type Describer interface {
	Info() Info
}

// Describe returns m's Info, or the zero Info if m is not a [Describer].
func Describe(m Machine) Info {
	if d, ok := m.(Describer); ok {
		return d.Info()
	}
	return Info{}
}

// A Rate is Num/Den frames a second. The zero Rate stands for 60.
type Rate struct{ Num, Den uint32 }

// PerSecond returns the number of frames in a second.
func (r Rate) PerSecond() float64 {
	if r.Num == 0 || r.Den == 0 {
		return 60
	}
	return float64(r.Num) / float64(r.Den)
}

// Duration returns how long that many frames take.
func (r Rate) Duration(frames int64) time.Duration {
	return time.Duration(math.Round(float64(frames) / r.PerSecond() * float64(time.Second)))
}

// Frames returns the number of frames nearest to d.
func (r Rate) Frames(d time.Duration) int64 {
	return int64(math.Round(d.Seconds() * r.PerSecond()))
}
