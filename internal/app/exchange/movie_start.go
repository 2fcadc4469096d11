package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/replay"
)

// settleStart chooses the flavour of a .bk2, and gives the movie what the format can
// hold of its start: a state, or a battery save.
func (e *movieExport) settleStart(ctx context.Context, from replay.Frame) error {
	powerOn := false
	if from == 0 {
		start, err := e.history.State(ctx, 0)
		if err != nil {
			return err
		}
		e.movie.Battery, err = e.Machine.BatteryOf(e.history.Recording(), start)
		if err != nil && !e.Force && e.Format != movie.Script {
			return fmt.Errorf("%w; --force exports the movie without its battery save", err)
		} else if err != nil {
			e.notes = append(e.notes, "left out the battery save that the recording starts with")
		}
		powerOn = e.isPowerOn(ctx, start)
	}
	chosen := e.Format != AnyBK2
	if !chosen {
		e.Format = movie.BizHawk
		if e.imported.Format == movie.StableRetro {
			e.Format = movie.StableRetro
		} else if !powerOn {
			e.Format = movie.StableRetro
			e.notes = append(e.notes, "the movie is in stable-retro's flavour of .bk2, since BizHawk's cannot start from a libretro save state")
		}
	}
	switch {
	case e.Format == movie.StableRetro:
		return e.startForRetro(ctx, from, powerOn && e.movie.Battery == nil, chosen)
	case !powerOn:
		e.movie.Battery, e.movie.NotAtBoot = nil, true
		return e.leaveOut(from, "a start from a save state", "a .reel or a stable-retro .bk2",
			fmt.Sprintf("left out the save state at frame %d, from which the inputs start; seek --state writes it", from))
	case e.movie.Battery != nil && e.Format != movie.BizHawk:
		e.movie.Battery = nil
		return e.leaveOut(from, "a start from a battery save", "a .reel or a BizHawk .bk2", "left out the battery save that the recording starts with")
	}
	return nil
}

// leaveOut refuses a start that others can hold and the format cannot, or notes it if it must.
func (e *movieExport) leaveOut(from replay.Frame, start, others, note string) error {
	if e.Format != movie.Script && !e.Force {
		what := fmt.Sprintf("the %s format cannot hold %s; %s can, and --force exports the buttons alone", e.Format, start, others)
		return movie.Problem{Frame: int64(from), What: what}
	}
	e.notes = append(e.notes, note)
	return nil
}

const useTheirs = "to be sure, record with the core in its package's folder cores, which $REEL_CORES can name"

// startForRetro gives the movie a start and a name that stable-retro takes. Where
// there is no such start the movie is for reel alone, and is refused if the user has
// chosen the format.
func (e *movieExport) startForRetro(ctx context.Context, from replay.Frame, powerOn, chosen bool) (err error) {
	m, info := &e.movie, e.history.Recording().Header.Machine
	m.Battery = nil // a state has it
	m.System = cmp.Or(m.System, movie.SystemOfFile(e.romName))
	theirs := movie.RetroCore(m.System)
	ours, _ := libretro.CoreName(info) // "" for another machine
	if name, guessed := movie.RetroGame(m.Game, m.System); guessed && e.Game == "" {
		m.Game = name
		e.notes = append(e.notes, fmt.Sprintf("the movie names its game %s, which is a guess at what stable-retro calls it; --game gives another name", name))
	}
	var why string
	switch {
	case theirs == "":
		why = fmt.Sprintf("it has no core that reel can write a movie of %s for", info.Name)
	case ours != theirs:
		why = fmt.Sprintf("its core is %s, which cannot load a state of %s", theirs, ours)
	}
	switch {
	case why == "" && !movie.RetroHasVersion(ours, info.Version):
		e.notes = append(e.notes, fmt.Sprintf("stable-retro has another version of %s than %s, and may refuse the movie's start state; %s", ours, info.Version, useTheirs))
	case why == "":
	case theirs != "" && powerOn:
		e.notes = append(e.notes, fmt.Sprintf("the movie has no start state, so stable-retro starts it a few frames after power-on, and may not stay in sync: %s; %s", why, useTheirs))
		return nil
	case chosen && !e.Force && info.Name != arena.Name:
		return movie.Problem{Frame: int64(from), What: fmt.Sprintf("stable-retro cannot play this: %s; a .reel holds everything, and --force writes a movie that only reel can play", why)}
	default:
		e.notes = append(e.notes, "only reel can play the movie, and stable-retro cannot: "+why)
	}
	m.Start, err = e.stateAt(ctx, from)
	return err
}

// isPowerOn asks a new machine whether a state is its first, and what console it is.
// Where that settles nothing, an imported movie's own word is taken, and otherwise
// power-on, with a note.
func (e *movieExport) isPowerOn(ctx context.Context, start []byte) bool {
	want, certain := e.history.Recording().Header.Machine, false
	m, err := e.open()
	if err == nil {
		defer machines.Close(m)
		e.movie.Console = consoleOf(m)
		first, err := isFirstState(ctx, m, e.open, start)
		if first {
			return true
		}
		certain = err == nil && emu.Describe(m).Version == want.Version
	}
	switch {
	case e.imported.Format != "":
		return e.history.Meta()[startKey] == ""
	case certain:
		return false
	case e.Format != movie.StableRetro:
		e.notes = append(e.notes, "the recording is taken to start at power-on, which could not be checked; if it starts from a save state, use --format stable-retro")
	}
	return true
}

func (e *movieExport) open() (emu.Machine, error) {
	choice, err := e.Machine.For(e.history.Recording())
	if err != nil {
		return nil, err
	}
	choice.Battery = e.movie.Battery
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
