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
	"github.com/reel/reel/internal/app/spec"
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
	// Shift puts so many idle frames first, or if it is negative drops the first ones.
	Shift int64
}

// A Playback is a movie that has been checked, and a machine at its start.
type Playback struct {
	// Notes are remarks for the user, beside the movie's own.
	Notes   []string
	movie   *movie.Movie
	frames  movie.Frames // the movie's, as this machine takes them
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

// Len returns the number of frames that the recording will have.
func (p *Playback) Len() int64 { return p.frames.Len() }

func (p *Playback) prepare() error {
	m, choice := p.movie, p.options.Machine
	var doubts []error
	for _, problem := range m.Unplayable {
		if problem != movie.NoBattery {
			doubts = append(doubts, fmt.Errorf("cannot play %w", problem))
		} else if choice.Battery == nil {
			doubts = append(doubts, fmt.Errorf("cannot play %w, unless --battery gives that", problem))
		}
	}
	switch {
	case choice.ROM == "" && choice.Command == "" && m.Game != arena.Name && (m.System != "" || m.ROM != movie.ROMHash{} || m.Format == movie.RetroArch):
		return fmt.Errorf("a movie is played on its game (%s): give --rom FILE, or --dry-run to only read it", cmp.Or(m.Game, m.System, "unnamed"))
	case choice.Battery != nil && m.Start != nil:
		return errors.New("the movie starts from a save state, which has its own battery save; drop --battery")
	case choice.ROM != "":
		rom, err := libretro.ReadROM(choice.ROM)
		if err != nil {
			return err
		}
		if err := m.ROM.Check(rom); err != nil {
			doubts = append(doubts, err)
		}
	}
	unfit, err := p.open()
	if err != nil {
		return errors.Join(append(doubts, err)...)
	}
	info := emu.Describe(p.machine)
	if family(m.System) != "" && family(info.System) != "" && family(m.System) != family(info.System) {
		doubts = append(doubts, fmt.Errorf("the movie is for the %s, and the ROM is for the %s", m.System, info.System))
		p.Notes = nil // of course it lacks the movie's settings
	} else {
		doubts = append(doubts, unfit...)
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
	p.Notes = append(p.Notes, machines.Warnings(p.machine)...)
	return p.align(info)
}

// align settles which of the movie's frames is which entry.
func (p *Playback) align(info emu.Info) error {
	p.frames = p.movie.Frames
	if p.movie.Format == movie.FCEUX && hasShortBoots(info) {
		p.frames = p.frames.ShortenBoots()
	}
	if err := p.options.checkShift(p.frames); err != nil {
		return err
	}
	p.frames = p.frames.Shift(p.options.Shift)
	return nil
}

func (o MovieOptions) checkShift(frames movie.Frames) error {
	if -o.Shift >= frames.Len() {
		return fmt.Errorf("--shift %d leaves none of the movie's %s", o.Shift, spec.Count(frames.Len(), "frame"))
	}
	return nil
}

// hasShortBoots reports whether a machine needs [movie.Frames.ShortenBoots].
func hasShortBoots(info emu.Info) bool { return info.Name == "libretro/nestopia" }

func firstOpposites(frames movie.Frames) (frame int64, found bool) {
	const across, upright = pad.Left | pad.Right, pad.Up | pad.Down
	for run := range frames.Runs() {
		for _, held := range run.Input.Pads {
			if held&across == across || held&upright == upright {
				return run.First, true
			}
		}
	}
	return 0, false
}

// family returns one name for consoles that take the same games, and "" for one
// that movies and cores may name differently.
func family(system string) string {
	if !slices.Contains([]string{"NES", "SNES", "GB", "GBC", "GBA"}, system) {
		return ""
	}
	return strings.TrimSuffix(system, "C")
}

// Record plays the movie into a new recording. Progress, if set,
// is told how many frames are done, and of how many.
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
	for input := range p.inputs() {
		if err := cmp.Or(ctx.Err(), r.Step(replay.Entry{Input: input})); err != nil {
			return err
		}
		if progress != nil {
			progress(int64(r.Frame()), p.frames.Len())
		}
	}
	return nil
}
