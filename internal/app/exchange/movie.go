package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/libretrobridge"
	"github.com/reel/reel/replay"
)

// startKey is set in the metadata of an imported movie that has a start state.
const startKey = "start"

// AnyBK2 stands for whichever flavour of .bk2 suits a branch: the one that it
// was imported from, else stable-retro's if it starts from a state, else BizHawk's.
const AnyBK2 movie.Format = "bk2"

// WriteOptions say how to export a movie.
type WriteOptions struct {
	Format movie.Format
	// Machine helps to find the recording's game. Most movies can do without it.
	Machine machines.Choice
	// Force leaves out, with a note, what the format cannot hold.
	Force bool
	// Game, if set, is the name to give the game in the movie's header.
	Game string
}

// A Written is a movie that has been exported.
type Written struct {
	Format movie.Format
	Notes  []string
}

type movieExport struct {
	WriteOptions
	store   *replay.Store
	history *replay.History
	movie   movie.Movie
	notes   []string
	// imported is the header of the movie that the branch was made of, if it was.
	imported movie.Meta
	romName  string
}

// WriteMovie writes the entries after span.From, up to span.To, as a movie or
// an input script. What the format cannot hold is refused before anything is written.
func WriteMovie(ctx context.Context, w io.Writer, store *replay.Store, h *replay.History, span Span, o WriteOptions) (Written, error) {
	e := &movieExport{WriteOptions: o, store: store, history: h}
	head := h.Recording().Header
	switch {
	case head.NoLog:
		return Written{}, fmt.Errorf("%s has no inputs to export: %w; export it to a folder", h.Name(), replay.ErrNoLog)
	case head.Machine.InputFormat != pad.Format && head.Machine.Name != arena.Name:
		return Written{}, fmt.Errorf("the inputs of %s are not those of a pad, which is all that a movie holds; export it as a .reel", h.Name())
	case span.To <= span.From:
		return Written{}, fmt.Errorf("there are no frames to export between frame %d and frame %d of %s", span.From, span.To, h.Name())
	}
	if err := e.readInputs(ctx, span); err != nil {
		return Written{}, err
	}
	rom, err := e.describe(ctx)
	if err != nil {
		return Written{}, err
	}
	if err := e.settleStart(ctx, span.From); err != nil {
		return Written{}, err
	}
	e.noteWhatIsLost()
	notes, err := movie.Write(w, &e.movie, e.Format, rom)
	var problem movie.Problem
	if errors.As(err, &problem) {
		err = movie.Problem{Frame: problem.Frame + int64(span.From), What: problem.What}
	}
	return Written{e.Format, append(e.notes, notes...)}, err
}

// readInputs takes the pads from the log, and names the first of each other thing in it.
func (e *movieExport) readInputs(ctx context.Context, span Span) error {
	var seen []string
	var refused []error
	leave := func(present bool, frame replay.Frame, what string, changesRun bool) {
		if !present || slices.Contains(seen, what) {
			return
		}
		seen = append(seen, what)
		if changesRun && !e.Force {
			refused = append(refused, movie.Problem{Frame: int64(frame), What: "a movie or a script cannot hold " + what})
		} else {
			e.notes = append(e.notes, fmt.Sprintf("left out %s, from frame %d on", what, frame))
		}
	}
	onArena := e.history.Recording().Header.Machine.Name == arena.Name
	for l, err := range e.history.Entries(ctx, span.From+1) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		var in arena.Input
		if onArena {
			in, err = arena.Decode(l.Input)
		} else {
			in.Pad, err = pad.Decode(l.Input)
		}
		if err != nil {
			return fmt.Errorf("frame %d: %w", l.Frame, err)
		}
		leave(len(l.Writes) > 0, l.Frame, "RAM writes", true)
		leave(len(in.Ops) > 0, l.Frame, "operations on the arena's world", true)
		leave(len(l.Decisions) > 0, l.Frame, "the bot's decisions", false)
		leave(len(l.Human) > 0, l.Frame, "what a person held while the bot played", false)
		e.movie.Frames.Add(in.Pad, 1)
		if l.Frame == span.To {
			break
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("%w; a .reel holds everything, and --force exports the buttons alone, which will play differently", errors.Join(refused...))
	}
	return nil
}

// describe fills in the movie's header, and returns the ROM if it can be found.
func (e *movieExport) describe(ctx context.Context) (rom libretro.ROM, err error) {
	m, r, meta := &e.movie, e.history.Recording(), e.history.Meta()
	if err := readAttachment(ctx, e.history, movieAttachment, &m.Meta); err != nil {
		return rom, err
	}
	e.imported = m.Meta
	info := r.Header.Machine
	if family(m.System) != family(info.System) || m.System == "" {
		m.System = info.System
	}
	m.Game, m.Author = cmp.Or(e.Game, meta["game"], m.Game), cmp.Or(meta["author"], m.Author)
	m.Console, m.ShortBoots = libretro.ConsoleOf(info), hasShortBoots(info)
	if info.Name == arena.Name {
		m.Game = arena.Name
	}
	if info.ROMHash == "" || e.Machine.Command != "" || e.Format == movie.Script {
		return rom, nil
	}
	choice, err := e.Machine.For(r)
	if err == nil {
		rom, err = libretro.ReadROM(choice.ROM)
	}
	switch {
	case err == nil:
		m.Game = cmp.Or(m.Game, gameAt(choice.ROM, rom))
	case e.Machine.Given():
		return rom, err
	case m.ROM == movie.ROMHash{}:
		e.notes = append(e.notes, fmt.Sprintf("the movie has no hash of its ROM: %v", err))
	}
	e.romName = cmp.Or(rom.Name, r.ROMPath)
	return rom, nil
}

// gameAt names a game after its file. stable-retro calls every one "rom", and names its folder.
func gameAt(path string, rom libretro.ROM) string {
	if name := stem(rom.Name); name != "rom" {
		return name
	}
	return folderName(filepath.Dir(path))
}

// noteWhatIsLost names what the recording's machine had and the movie will not say.
func (e *movieExport) noteWhatIsLost() {
	info := e.history.Recording().Header.Machine
	if lost := e.optionsLeftOut(info); len(lost) > 0 {
		e.notes = append(e.notes, fmt.Sprintf("the %s format cannot hold these settings, without which it may play differently: --core-option %s",
			e.Format, strings.Join(lost, " --core-option ")))
	}
	if e.Format == movie.FCEUX && e.imported.Format == movie.FCEUX && e.imported.Console.Region == "" && hasShortBoots(info) {
		e.notes = append(e.notes, "an earlier version imported this recording a frame late, and the movie plays as the recording does; to play as the original did, import that again")
	}
}

// optionsLeftOut returns, as KEY=VALUE, the core options that no setting of the format stands for.
func (e *movieExport) optionsLeftOut(info emu.Info) (lost []string) {
	holdsConsole := e.Format == movie.BizHawk || e.Format == movie.FCEUX
	core, _ := libretro.CoreName(info) // "" for another machine
	for _, key := range slices.Sorted(maps.Keys(info.Options)) {
		alone := emu.Info{Name: info.Name, Options: map[string]string{key: info.Options[key]}}
		held := holdsConsole && libretrobridge.ChoosesConsole(key, info.Options[key]) ||
			e.Format == movie.StableRetro && movie.RetroOptions(core)[key] == info.Options[key]
		if !held && libretrobridge.BatterySize(alone) == 0 { // the battery save is settled with the start
			lost = append(lost, key+"="+info.Options[key])
		}
	}
	return lost
}
