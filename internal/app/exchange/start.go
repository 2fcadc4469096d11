package exchange

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/replay"
)

// settleStart chooses the flavour of a .bk2, and gives the movie the state at
// its first frame if the format takes one.
func (e *movieExport) settleStart(ctx context.Context, from replay.Frame) (err error) {
	powerOn := false
	if from == 0 {
		if e.movie.Start, err = e.history.State(ctx, 0); err != nil {
			return err
		}
		powerOn = e.isPowerOn(e.movie.Start)
	}
	if e.Format == AnyBK2 {
		e.Format = movie.BizHawk
		if e.movie.Format == movie.StableRetro {
			e.Format = movie.StableRetro
		} else if !powerOn {
			e.Format = movie.StableRetro
			e.notes = append(e.notes, "the movie is in stable-retro's flavour of .bk2, since BizHawk's cannot start from a libretro save state")
		}
	}
	if e.Format == movie.StableRetro {
		if from > 0 {
			e.movie.Start, err = e.stateAt(ctx, from)
		}
		return err
	}
	e.movie.Start = nil
	if powerOn {
		return nil
	}
	if e.Format != movie.Script && !e.Force {
		what := fmt.Sprintf("the %s format cannot hold a start from a save state; a .reel or a stable-retro .bk2 can, and --force exports the buttons alone", e.Format)
		return movie.Problem{Frame: int64(from), What: what}
	}
	e.notes = append(e.notes, fmt.Sprintf("left out the save state at frame %d, from which the inputs start; seek --state writes it", from))
	return nil
}

// isPowerOn asks a new machine whether a state is its first. Where that settles
// nothing, an imported movie's own word is taken, and otherwise power-on, with a note.
func (e *movieExport) isPowerOn(start []byte) bool {
	want, certain := e.history.Recording().Header.Machine, false
	m, err := e.open()
	if err == nil {
		defer machines.Close(m)
		if isFirstState(m, start) {
			return true
		}
		certain = emu.Describe(m).Version == want.Version && !want.Inexact
	}
	switch {
	case e.movie.Format != "":
		return e.history.Meta()[startKey] == ""
	case certain:
		return false
	case e.Format != movie.StableRetro:
		e.notes = append(e.notes, "the recording is taken to start at power-on, which could not be checked; if it starts from a save state, use --format stable-retro")
	}
	return true
}

// isFirstState reports whether a new machine is at a state. Cores save bytes
// that they never set: a few, or on the SNES whole caches. So RAM has the last word.
func isFirstState(m emu.Machine, state []byte) bool {
	const few = 8
	fresh, err := m.Snapshot(nil)
	if err != nil || len(fresh) != len(state) {
		return false
	}
	differing := 0
	for i := range fresh {
		if fresh[i] != state[i] {
			differing++
		}
	}
	if differing == 0 {
		return true
	}
	before := ramOf(m)
	return (differing <= few || emu.Describe(m).System == "SNES") && m.Restore(state) == nil && bytes.Equal(before, ramOf(m))
}

func ramOf(m emu.Machine) (all []byte) {
	memory, ok := m.(emu.Memory)
	if ok {
		for _, region := range memory.RAM() {
			all = append(all, region.Data...)
		}
	}
	return all
}

func (e *movieExport) open() (emu.Machine, error) {
	choice, err := e.Machine.For(e.history.Recording())
	if err != nil {
		return nil, err
	}
	return choice.Open()
}

// stateAt needs the machine only between keyframes.
func (e *movieExport) stateAt(ctx context.Context, frame replay.Frame) ([]byte, error) {
	state, err := e.history.State(ctx, frame)
	if !errors.Is(err, replay.ErrNotFound) {
		return state, err
	}
	m, err := e.open()
	if err != nil {
		return nil, err
	}
	defer machines.Close(m)
	p, err := e.store.Play(ctx, e.history.Name(), m, replay.PlayOptions{CacheBytes: replay.NoCache})
	if err == nil {
		err = p.Seek(ctx, frame)
	}
	if err != nil {
		return nil, err
	}
	at, diverged := p.Diverged()
	if diverged {
		return nil, fmt.Errorf("%w at frame %d, on the way to the movie's start", replay.ErrDiverged, at)
	}
	return p.State(ctx)
}
