package exchange

import (
	"cmp"
	"errors"
	"fmt"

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

// openAs tries what else the movie's format says of the machine, where the user's
// choice or the core's own leads to the wrong one.
func (p *Playback) openAs(choice machines.Choice) error {
	m := p.movie
	err := p.start(choice)
	switch retroCore := movie.RetroCore(m.System); {
	case err != nil && m.Format == movie.StableRetro && choice.Core == "" && retroCore != "":
		choice.Core = retroCore
		if second := p.start(choice); errors.Is(second, libretro.ErrNoCore) {
			return fmt.Errorf("%w; stable-retro's core is %s, in the folder cores of its package, which $REEL_CORES can name", err, retroCore)
		} else if second != nil {
			return err
		}
		return nil
	case err == nil && m.Format == movie.BizHawk && m.Console.Model == "" && consoleOf(p.machine).Model == libretro.SuperGameBoy:
		choice.Console.Model = libretro.GameBoy // BizHawk is a Super Game Boy only when it says so
		return p.start(choice)
	}
	return err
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
