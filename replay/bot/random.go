package bot

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
)

// Random returns a bot that mashes the first pad as a person might. It uses only
// the machine's buttons, and never resets. What it holds depends on the seed and
// the frame alone, so it needs no rebuild. On a machine without buttons that is an
// [emu.Sampler], it takes a new input of that on each frame.
func Random() Bot { return &random{} }

type random struct {
	buttons pad.Buttons
	console bool // its games have menus
	input   []byte
	sampler emu.Sampler // set for a machine without buttons
}

func (*random) Name() string { return "random" }

func (r *random) Start(_ context.Context, s Setup) (_ Traits, err error) {
	r.buttons, err = pad.Named(s.Machine.Buttons...)
	if r.buttons == 0 && s.sampler != nil {
		_, samples := s.sampler.SampleInput(0)
		if samples {
			r.sampler = s.sampler
		}
	}
	if err == nil && r.buttons == 0 && r.sampler == nil {
		err = errors.New("the machine has no pad buttons")
	}
	r.console = s.Machine.System != ""
	return Traits{Stateless: true}, err
}

func (r *random) Tick(_ context.Context, t *Turn) (Action, error) {
	if r.sampler != nil {
		input, _ := r.sampler.SampleInput(dice(t.Seed).roll(0, t.Frame)) // the step reports a failure
		return Action{Input: input}, nil
	}
	held := dice(t.Seed).mash(t.Frame)
	switch tap, tapping := dice(t.Seed).tap(t.Frame); {
	case !tapping || !r.console:
	case tap != pad.Start && r.buttons&pad.Y != 0:
		held = tap | held&(pad.B|pad.Y) // on such pads these two accept and fire
	default:
		held = tap
	}
	var in pad.Input
	in.Pads[0] = held & r.buttons
	r.input = in.Append(r.input[:0])
	return Action{Input: r.input}, nil
}

// dice give numbers that depend on a seed and on what they are rolled for, and on no roll before.
type dice uint64

func (d dice) roll(purpose uint64, n replay.Frame) uint64 {
	var key [16]byte
	binary.LittleEndian.PutUint64(key[:], purpose)
	binary.LittleEndian.PutUint64(key[8:], uint64(n))
	return xxh3.HashSeed(key[:], uint64(d))
}

// held returns a roll that stays the same for an uneven stretch of frames. The
// stretches average mean frames, and are longer than a quarter of that.
func (d dice) held(purpose uint64, frame, mean replay.Frame) uint64 {
	n := frame / mean
	starts := replay.Frame(d.roll(^purpose, n) % uint64(mean*3/4))
	if frame%mean < starts {
		n--
	}
	return d.roll(purpose, n)
}

// directions lean to the right, where most games go.
var directions = [...]pad.Buttons{
	0, 0, pad.Up, pad.Up, pad.Down, pad.Down, pad.Left, pad.Left, pad.Left,
	pad.Right, pad.Right, pad.Right, pad.Right, pad.Right,
	pad.Up | pad.Left, pad.Up | pad.Right, pad.Down | pad.Left, pad.Down | pad.Right,
}

// habits say how long each button stays up or down, and how often it is down.
var habits = [...]struct {
	button  pad.Buttons
	mean    replay.Frame
	percent uint64
}{
	{pad.A, 12, 40}, {pad.B, 20, 30}, {pad.X, 16, 15}, {pad.Y, 20, 30},
	{pad.L, 16, 6}, {pad.R, 16, 6}, {pad.L2, 16, 4}, {pad.R2, 16, 4}, {pad.L3, 16, 2}, {pad.R3, 16, 2},
}

// Mashing gets nowhere in menus, where B and the directions undo what A does. So
// on a console each period opens with plain taps. Start comes twice, so that the
// second press ends any pause that the first began.
var taps = [...]pad.Buttons{pad.Start, pad.A, pad.Start, pad.A, pad.A, pad.A, pad.A, pad.A}

const (
	period    = 600
	tapFrames = 30
	tapHeld   = 6
	// All the taps are made in the first few periods and now and then later, and
	// otherwise just the first three.
	openingPeriods, longEvery, shortTaps = 4, 6, 3
	// A menu may take one press of a pair and leave the game paused, so one time in
	// this many a press is left out.
	loneEvery = 12
)

// tap returns the tap at a frame, or false if it is a time for play.
func (d dice) tap(frame replay.Frame) (pad.Buttons, bool) {
	n, slot := frame/period, frame%period/tapFrames
	if slot >= replay.Frame(len(taps)) || slot >= shortTaps && n >= openingPeriods && n%longEvery != 0 {
		return 0, false
	}
	at := frame%tapFrames - replay.Frame(d.roll(uint64(pad.Start), frame/tapFrames)%(tapFrames-2*tapHeld))
	lone := slot == 0 && n%loneEvery == loneEvery-1
	if lone || at < 0 || at >= tapHeld {
		return 0, true
	}
	return taps[slot], true
}

func (d dice) mash(frame replay.Frame) pad.Buttons {
	buttons := directions[d.held(0, frame, 28)%uint64(len(directions))]
	for _, h := range habits {
		if d.held(uint64(h.button), frame, h.mean)%100 < h.percent {
			buttons |= h.button
		}
	}
	return buttons
}
