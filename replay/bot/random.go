package bot

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
)

// Random returns a bot that mashes the first pad as a person might. It uses only
// the machine's buttons, and never resets. What it holds depends on the seed and
// the frame alone, so it needs no rebuild.
func Random() Bot { return &random{} }

type random struct {
	buttons pad.Buttons
	input   []byte
}

func (*random) Name() string { return "random" }

func (r *random) Start(_ context.Context, s Setup) (_ Traits, err error) {
	if r.buttons, err = pad.Named(s.Machine.Buttons...); err == nil && r.buttons == 0 {
		err = errors.New("the machine has no pad buttons")
	}
	return Traits{Stateless: true}, err
}

func (r *random) Tick(_ context.Context, t *Turn) (Action, error) {
	var in pad.Input
	in.Pads[0] = dice(t.Seed).mash(t.Frame) & r.buttons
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
	if starts := replay.Frame(d.roll(^purpose, n) % uint64(mean*3/4)); frame%mean < starts {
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

// Start both leaves a menu and pauses a game. So it is pressed in pairs, once in
// each period: a pause that the first press begins, the second ends. Where one
// press of a pair was taken by a menu, the game is left paused, and pairs alone
// would keep it so. A lone press then helps, but a lone press in play does the
// same harm, so it is kept for periods at long intervals.
const (
	startPeriod = 600
	startHeld   = 6
	startGap    = 40
)

func (d dice) mash(frame replay.Frame) pad.Buttons {
	// Start is pressed alone, since some games take it with A and B for a reset.
	if at := frame%startPeriod - 120 - replay.Frame(d.roll(uint64(pad.Start), frame/startPeriod)%240); at >= 0 && at < 2*startGap {
		if at%startGap < startHeld {
			return pad.Start
		}
		return 0
	}
	buttons := directions[d.held(0, frame, 28)%uint64(len(directions))]
	for _, h := range habits {
		if d.held(uint64(h.button), frame, h.mean)%100 < h.percent {
			buttons |= h.button
		}
	}
	return buttons
}
