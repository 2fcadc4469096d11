package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
)

// open makes the machine that the movie asks for, at the movie's start. It returns
// the ways in which the machine falls short of that.
func (p *Playback) open() (unfit []error, err error) {
	m, choice := p.movie, p.options.Machine
	choice.Console = m.Console
	if choice.Battery == nil && m.Battery != nil {
		withSave := choice
		withSave.Battery = m.Battery
		err := p.openAs(withSave)
		if err == nil {
			return p.unmet(), nil
		}
		unfit = append(unfit, fmt.Errorf("cannot play %w: %w", movie.NoBattery, err))
	}
	if err := p.openAs(choice); err != nil {
		return nil, err
	}
	return append(unfit, p.unmet()...), nil
}

// openAs opens a machine, and then another if the movie's emulator is known to have
// chosen otherwise than the core does by itself.
func (p *Playback) openAs(choice machines.Choice) error {
	m := p.movie
	if m.Format == movie.StableRetro {
		return p.openAsRetro(choice)
	}
	err := p.start(choice)
	if err == nil && m.Format == movie.BizHawk && m.Console.Model == "" && consoleOf(p.machine).Model == libretro.SuperGameBoy {
		choice.Console.Model = libretro.GameBoy // BizHawk is a Super Game Boy only when it says so
		return p.start(choice)
	}
	return err
}

// openAsRetro turns to stable-retro's core if the usual one cannot start the movie,
// which reel may have written too.
func (p *Playback) openAsRetro(choice machines.Choice) error {
	theirs := movie.RetroCore(p.movie.System)
	err := p.start(choice)
	if err != nil && choice.Core == "" && theirs != "" {
		choice.Core = theirs
		switch second := p.start(choice); {
		case second == nil:
			err = nil
		case errors.Is(second, libretro.ErrNoCore):
			err = fmt.Errorf("%w; stable-retro's core is %s, in the folder cores of its package, which $REEL_CORES can name", err, theirs)
		}
	}
	if err != nil {
		return err
	}
	core, _ := libretro.CoreName(emu.Describe(p.machine)) // "" for the arena
	options := movie.RetroOptions(core)
	if options == nil {
		return nil
	}
	maps.Copy(options, choice.CoreOptions)
	choice.CoreOptions = options
	return p.start(choice)
}

func (p *Playback) start(choice machines.Choice) (err error) {
	p.Close()
	if p.machine, err = choice.Open(); err != nil || p.movie.Start == nil {
		return err
	}
	if err := p.machine.Restore(p.movie.Start); err != nil {
		return fmt.Errorf("cannot play frame 0, the movie's start state: %w; give the --rom and the --core that made it", err)
	}
	return nil
}

// unmet returns the movie's settings that the machine lacks. Few games read RAM before
// they write it, so if that is all it is only noted.
func (p *Playback) unmet() (unfit []error) {
	want, have := p.movie.Console, consoleOf(p.machine)
	onlyRAM := cmp.Or(want.Region, have.Region) == have.Region && cmp.Or(want.Model, have.Model) == have.Model && (have.FourPads || !want.FourPads)
	for _, sentence := range machines.Unmet(p.machine) {
		if onlyRAM {
			p.Notes = append(p.Notes, sentence)
		} else {
			unfit = append(unfit, errors.New(sentence))
		}
	}
	return unfit
}

// consoleOf returns the zero Console for a machine that is no libretro core.
func consoleOf(m emu.Machine) libretro.Console {
	core, ok := m.(*libretro.Machine)
	if !ok {
		return libretro.Console{}
	}
	return core.Console()
}
