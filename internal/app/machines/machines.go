// Package machines makes the machine that a user asked for, or the one that a
// recording was made on.
package machines

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/external"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/libretrobridge"
	"github.com/reel/reel/replay"
)

// A Choice says which machine to make. The zero Choice is the arena.
type Choice struct {
	// ROM is the game's path, and Core the name or path of a libretro core.
	ROM, Core   string
	CoreOptions map[string]string
	// Located, if set, returns where the game with a hash has been found before.
	Located func(hash string) []string
	// Console and Battery are as in [libretro.Options]. See [Unmet] and [ReadBattery].
	Console libretro.Console
	Battery []byte
	// Command, if set, is the user's command line of a program that is the machine.
	Command string
	Program external.Options

	recorded emu.Info // the machine that For has completed it for
}

// Given reports whether anything was chosen.
func (c Choice) Given() bool { return c.Command != "" || c.emulated() }

func (c Choice) emulated() bool { return c.ROM != "" || c.Core != "" || len(c.CoreOptions) > 0 }

// ErrNoROM means that a core was chosen without a game.
var ErrNoROM = fault.Usagef("a core needs a game: give --rom FILE")

// Open returns a new machine at its start. Give it to [Close] afterwards.
func (c Choice) Open() (emu.Machine, error) {
	switch {
	case c.Command != "" && (c.emulated() || c.Battery != nil):
		return nil, fault.Usagef("--machine runs its own game, so it takes no ROM, core or battery save")
	case c.Command != "":
		return external.Start(patience, c.Command, c.Program)
	case c.ROM == "" && c.Battery != nil:
		return nil, fault.Usagef("a battery save needs its game: give --rom FILE")
	case !c.Given():
		return arena.New(), nil
	case c.ROM == "":
		return nil, ErrNoROM
	}
	m, err := c.openCore()
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (c Choice) openCore() (*libretro.Machine, error) {
	return libretro.Open(libretro.Options{ROM: c.ROM, Core: c.Core, CoreOptions: c.CoreOptions, Console: c.Console, Battery: c.Battery, Recorded: c.recorded})
}

// Unmet returns a sentence for each wish in [Choice.Console] that a machine could not honour.
func Unmet(m emu.Machine) []string {
	core, ok := m.(*libretro.Machine)
	if !ok {
		return nil
	}
	return core.Unmet()
}

// Warnings returns the doubts that a machine has had since it was last asked.
// Ask after opening one for a new recording, and after restoring a user's state.
func Warnings(m emu.Machine) []string {
	core, ok := m.(*libretro.Machine)
	if !ok {
		return nil
	}
	return core.Warnings()
}

// ROMPath returns what a recording should remember of where its game is.
func (c Choice) ROMPath() string {
	abs, err := filepath.Abs(c.ROM)
	if err == nil && c.ROM != "" {
		return abs
	}
	return c.ROM
}

// For completes c so that it opens the machine that a recording was made on.
// The ROM is c's, or is found by its hash; a different one is refused. The core
// is c's, or is found by its name in the user's own core folders.
func (c Choice) For(r replay.RecordingInfo) (Choice, error) {
	want := r.Header.Machine
	switch {
	case c.Command != "":
		return c, nil
	case want.Name == arena.Name && c.Given():
		return c, fmt.Errorf("%w: %s was recorded on the arena, which takes no ROM or core", replay.ErrWrongMachine, r.Name)
	case want.Name == arena.Name:
		return c, nil
	case want.Name == "" && r.Header.NoLog && c.ROM == "":
		return c, fmt.Errorf("%s does not say which game its states are for: give --rom FILE", r.Name)
	case want.Name == "" && r.Header.NoLog:
		return c, nil
	}
	core, err := libretro.CoreName(want)
	if err != nil && c.Core == "" {
		if want.Name == "" {
			err = errors.New("its machine has no name")
		}
		return c, fmt.Errorf("%s can be played only by the program that recorded it: %w; if that program can serve as a machine, give its command with --machine", r.Name, err)
	}
	if c.Core == "" {
		c.Core = core
	}
	if len(want.Options) > 0 {
		options := maps.Clone(want.Options)
		maps.Copy(options, c.CoreOptions)
		c.CoreOptions = options
	}
	c.recorded = want
	c.ROM, err = findROM(c.ROM, r, c.Located)
	return c, err
}

// OpenFor makes the machine that a recording was made on, with c's help as in
// [Choice.For]. Give it to [Close] afterwards.
func (c Choice) OpenFor(r replay.RecordingInfo) (emu.Machine, error) {
	complete, err := c.For(r)
	if err != nil {
		return nil, err
	}
	return complete.Open()
}

// Close releases a machine, if it holds anything.
func Close(m emu.Machine) {
	c, ok := m.(io.Closer)
	if ok {
		c.Close()
	}
}

// patience ends when programs that are machines are no longer waited for.
var patience, endPatience = context.WithCancel(context.Background())

// Hurry tells every machine that the process has been asked to end, so that one which hangs is soon given up.
func Hurry() {
	libretrobridge.Hurry()
	time.AfterFunc(2*time.Second, endPatience)
}
