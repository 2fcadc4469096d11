package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

const (
	recordingName = "bench"
	keyframeEvery = replay.DefaultKeyframeEvery
)

var branchName = replay.Name{Recording: recordingName}

// A subject makes the machine that is measured, and plays it alike every time.
type subject struct {
	open func() (emu.Machine, error)
	seed uint64
}

// with runs work on a new machine.
func (s subject) with(work func(emu.Machine) error) error {
	m, err := s.open()
	if err != nil {
		return err
	}
	err = work(m)
	c, ok := m.(io.Closer)
	if ok {
		err = errors.Join(err, c.Close())
	}
	return err
}

// play calls step with the random bot's input for each frame from 1 on.
func (s subject) play(ctx context.Context, m emu.Machine, frames replay.Frame, step func(frame replay.Frame, input []byte) error) error {
	player, turn := bot.Random(), bot.Turn{Settings: bot.Settings{Seed: s.seed}}
	if _, err := player.Start(ctx, bot.Setup{Settings: turn.Settings, Machine: emu.Describe(m)}); err != nil {
		return err
	}
	for ; turn.Frame < frames && ctx.Err() == nil; turn.Frame++ {
		action, err := player.Tick(ctx, &turn)
		if err == nil {
			err = step(turn.Frame+1, action.Input)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// bare runs the frames and takes the snapshots that a recording would, and keeps nothing.
func (s subject) bare(ctx context.Context, m emu.Machine, frames replay.Frame, keyframe func(state []byte)) error {
	state, err := m.Snapshot(nil)
	if err != nil {
		return err
	}
	keyframe(state)
	return s.play(ctx, m, frames, func(frame replay.Frame, input []byte) (err error) {
		err = m.Step(input)
		if err != nil || frame%keyframeEvery != 0 {
			return err
		}
		state, err = m.Snapshot(state[:0])
		if err == nil {
			keyframe(state)
		}
		return err
	})
}

// record makes a store in dir and records into it, and returns the machine's own
// time. Keyframe, if set, is given what Record took beside that on each keyframe.
func (s subject) record(ctx context.Context, m emu.Machine, frames replay.Frame, dir string, keyframe func(time.Duration)) (own Seconds, err error) {
	watched, clock, err := watch(m)
	if err != nil {
		return 0, err
	}
	store, err := replay.Open(ctx, objects.Dir(dir), replay.Options{Create: true})
	if err != nil {
		return 0, err
	}
	defer store.Close()
	r, err := store.Create(ctx, recordingName, watched, replay.RecordOptions{})
	if err != nil {
		return 0, err
	}
	err = s.play(ctx, m, frames, func(frame replay.Frame, input []byte) error {
		if err := watched.Step(input); err != nil {
			return err
		}
		if frame%keyframeEvery != 0 || keyframe == nil {
			return r.Record(replay.Entry{Input: input})
		}
		took, err := clock.beside(func() error { return r.Record(replay.Entry{Input: input}) })
		keyframe(took)
		return err
	})
	return secondsOf(clock.own), errors.Join(err, r.Close(ctx))
}

// A console is what both the arena and a libretro core are.
type console interface {
	emu.Machine
	emu.Describer
	emu.Memory
	emu.Display
}

// A stopwatch is a machine that adds up the time of its own steps, snapshots and
// restores. Its checks are not the machine's work, and are left on the store's account.
type stopwatch struct {
	console
	own      time.Duration
	stepping time.Duration // of own
	steps    int
}

// watch returns m as a machine that is timed by a stopwatch, and checked as m is.
func watch(m emu.Machine) (emu.Machine, *stopwatch, error) {
	c, ok := m.(console)
	if !ok {
		return nil, nil, fmt.Errorf("a %T cannot be measured: it needs a description, RAM and a picture", m)
	}
	w := &stopwatch{console: c}
	sum, ok := m.(emu.Checksummer)
	if ok {
		return struct {
			*stopwatch
			emu.Checksummer
		}{w, sum}, w, nil
	}
	return w, w, nil
}

func (w *stopwatch) Step(input []byte) error {
	began := time.Now()
	err := w.console.Step(input)
	took := time.Since(began)
	w.own, w.stepping, w.steps = w.own+took, w.stepping+took, w.steps+1
	return err
}

func (w *stopwatch) Snapshot(dst []byte) ([]byte, error) {
	defer w.since(time.Now())
	return w.console.Snapshot(dst)
}

func (w *stopwatch) Restore(state []byte) error {
	defer w.since(time.Now())
	return w.console.Restore(state)
}

func (w *stopwatch) since(began time.Time) { w.own += time.Since(began) }

// beside returns how long work takes, less the machine's own time within it.
func (w *stopwatch) beside(work func() error) (time.Duration, error) {
	own, began := w.own, time.Now()
	err := work()
	return time.Since(began) - (w.own - own), err
}
