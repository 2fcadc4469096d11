package exchange

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/replay"
)

// movieAttachment holds a movie's header, so that an export gives it back.
const movieAttachment = "reel-movie.json"

// unfinished ends a recording's name while its movie is being played, so that
// what a killed import leaves is not taken for the whole.
const unfinished = " (import unfinished)"

// MovieOptions say how to import a movie.
type MovieOptions struct {
	Machine machines.Choice
	// Force turns each reason to think that the run will differ into a note.
	Force         bool
	KeyframeEvery replay.Frame
	Meta          map[string]string
}

// A Playback is a movie that has been checked, and a machine at its start.
type Playback struct {
	// Notes are remarks for the user, beside the movie's own.
	Notes   []string
	movie   *movie.Movie
	machine emu.Machine
	options MovieOptions
}

// Prepare opens a machine for a movie, and makes every check that needs no
// store. The caller must close the result.
func Prepare(m *movie.Movie, o MovieOptions) (*Playback, error) {
	p := &Playback{movie: m, options: o}
	if err := p.prepare(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close releases the machine.
func (p *Playback) Close() { machines.Close(p.machine) }

func (p *Playback) prepare() error {
	m, choice := p.movie, p.options.Machine
	var doubts []error
	for _, problem := range m.Unplayable {
		doubts = append(doubts, fmt.Errorf("cannot play %w", problem))
	}
	if choice.ROM == "" && m.Game != arena.Name && (m.System != "" || m.ROM != movie.ROMHash{} || m.Format == movie.RetroArch) {
		return fmt.Errorf("a movie is played on its game (%s): give --rom FILE, or --dry-run to only read it", cmp.Or(m.Game, m.System, "unnamed"))
	}
	if choice.ROM != "" {
		rom, err := libretro.ReadROM(choice.ROM)
		if err != nil {
			return err
		}
		if err := m.ROM.Check(rom.Data); err != nil {
			doubts = append(doubts, err)
		}
	}
	if err := p.open(); err != nil {
		return errors.Join(append(doubts, err)...)
	}
	info := emu.Describe(p.machine)
	if family(m.System) != "" && family(info.System) != "" && family(m.System) != family(info.System) {
		doubts = append(doubts, fmt.Errorf("the movie is for the %s, and the ROM is for the %s", m.System, info.System))
	}
	if m.PAL && !isPAL(info) {
		doubts = append(doubts, fmt.Errorf("the movie was made on a PAL console, and the core runs at %.0f frames a second; choose its region with --core-option", info.FrameRate.PerSecond()))
	}
	if len(doubts) > 0 && !p.options.Force {
		return fmt.Errorf("%w; --force imports it all the same", errors.Join(doubts...))
	}
	for _, doubt := range doubts {
		p.Notes = append(p.Notes, doubt.Error())
	}
	if err := m.Check(info); err != nil {
		return err
	}
	frame, found := firstOpposites(m.Frames)
	if found && m.Format != movie.Script && info.System != "" && info.System != "GBA" {
		p.Notes = append(p.Notes, fmt.Sprintf("frame %d is the first to hold opposite directions at once, which most cores for the %s ignore", frame, info.System))
	}
	if m.Start != nil {
		if err := p.machine.Restore(m.Start); err != nil {
			return fmt.Errorf("cannot play frame 0, the movie's start state: %w; give the --rom and the --core that made it", err)
		}
	}
	return nil
}

// open makes the machine, in the movie's region where the core offers a choice
// and the user has made none. Only an .fm2 says outright that it is not PAL.
func (p *Playback) open() (err error) {
	const core, option = "libretro/nestopia", "nestopia_favored_system"
	m, choice := p.movie, p.options.Machine
	if p.machine, err = choice.Open(); err != nil {
		return err
	}
	info := emu.Describe(p.machine)
	if info.Name != core || choice.CoreOptions[option] != "" || m.PAL == isPAL(info) || !m.PAL && m.Format != movie.FCEUX {
		return nil
	}
	region := "ntsc"
	if m.PAL {
		region = "pal"
	}
	choice.CoreOptions = map[string]string{option: region}
	maps.Copy(choice.CoreOptions, p.options.Machine.CoreOptions)
	p.Notes = append(p.Notes, fmt.Sprintf("the core is set to the movie's region, with %s=%s", option, region))
	p.Close()
	p.machine, err = choice.Open()
	return err
}

func firstOpposites(frames movie.Frames) (frame int64, found bool) {
	const across, upright = pad.Left | pad.Right, pad.Up | pad.Down
	for _, run := range frames.Runs() {
		for _, held := range run.Input.Pads {
			if held&across == across || held&upright == upright {
				return run.First, true
			}
		}
	}
	return 0, false
}

func isPAL(info emu.Info) bool {
	rate := info.FrameRate.PerSecond()
	return info.System != "" && 49 < rate && rate < 51
}

// family returns one name for consoles that take the same games, and "" for one
// that movies and cores may name differently.
func family(system string) string {
	if !slices.Contains([]string{"NES", "SNES", "GB", "GBC", "GBA"}, system) {
		return ""
	}
	return strings.TrimSuffix(system, "C")
}

// Record plays the movie into a new recording, in which the movie's frame N is
// entry N. Progress, if set, is told how many frames are done, and of how many.
func (p *Playback) Record(ctx context.Context, store *replay.Store, name string, progress func(done, total int64)) error {
	if err := requireFree(ctx, store, name); err != nil {
		return err
	}
	o, err := p.recordOptions()
	if err != nil {
		return err
	}
	draft := replay.Name{Recording: validName(name, unfinished)}
	err = store.Remove(ctx, draft)
	if err != nil && !errors.Is(err, replay.ErrNotFound) {
		return err
	}
	r, err := store.Create(ctx, draft.Recording, p.machine, o)
	if err != nil {
		return err
	}
	err = p.play(ctx, r, progress)
	err = cmp.Or(err, r.Close(ctx), ctx.Err())
	if err == nil {
		err = store.Move(ctx, draft, replay.Name{Recording: name})
	}
	if err != nil {
		left := store.Remove(context.WithoutCancel(ctx), draft)
		if left != nil && !errors.Is(left, replay.ErrNotFound) {
			err = fmt.Errorf("%w; and %q could not be removed: %w", err, draft, left)
		}
	}
	return err
}

func (p *Playback) recordOptions() (replay.RecordOptions, error) {
	m := p.movie
	o := replay.RecordOptions{
		KeyframeEvery: p.options.KeyframeEvery, ROMPath: p.options.Machine.ROMPath(),
		Meta: map[string]string{"game": m.Game, "author": m.Author},
	}
	if m.Start != nil {
		o.Meta[startKey] = "state"
	}
	maps.Copy(o.Meta, p.options.Meta)
	if m.Format == movie.Script {
		return o, nil
	}
	meta, err := json.Marshal(m.Meta)
	o.Attachments = map[string][]byte{movieAttachment: meta}
	return o, err
}

func (p *Playback) play(ctx context.Context, r *replay.Recorder, progress func(done, total int64)) error {
	var input []byte
	for frame, in := range p.movie.Frames.All() {
		input = in.Append(input[:0])
		if err := cmp.Or(ctx.Err(), r.Step(replay.Entry{Input: input})); err != nil {
			return err
		}
		if progress != nil {
			progress(frame, p.movie.Frames.Len())
		}
	}
	return nil
}
