// Package testrom assembles tiny games for tests, one for each console.
//
// Every frame each game mixes the pads into its RAM and its battery save, and
// shows and sounds the result. So one wrong input, or one byte lost by a
// restore, changes RAM and picture from then on.
//
// The first region of RAM starts alike in all of them, with the bytes at
// [Frames], [Pad], [Mix] and [Boots].
package testrom

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/testkit/needs"
)

// Offsets in the first region of RAM.
const (
	Frames = 0 // counts frames since the game started
	Pad    = 1 // is zero unless one of A, B, Start, Select or a direction is held on the first pad
	Mix    = 2 // two bytes that depend on every input so far
	Boots  = 4 // a copy of the battery save's count of starts, which begins at any value
)

// Systems names the consoles, as [emu.Info.System] does.
var Systems = []string{"NES", "SNES", "GBA", "GB"}

// GBClock is a further system for Build and Path: a Game Boy cartridge with a
// clock, whose seconds the game copies to offset [Seconds] and mixes in.
const (
	GBClock = "GB+clock"
	Seconds = 5
)

var games = map[string]struct {
	build           func() []byte
	extension, core string
}{
	"NES":   {nes, "nes", "nestopia"},
	"SNES":  {snes, "sfc", "bsnes_mercury_performance"},
	"GBA":   {gba, "gba", "mgba"},
	"GB":    {func() []byte { return gb(false) }, "gb", "mgba"},
	GBClock: {func() []byte { return gb(true) }, "gb", "mgba"},
}

// Build returns the ROM for a system, or nil if there is none.
func Build(system string) []byte {
	if g, ok := games[system]; ok {
		return g.build()
	}
	return nil
}

// working holds the systems whose core has been seen to run.
var working sync.Map

// Path writes the system's ROM in a temporary folder and returns its path. It
// ends the test, as package needs does, if the system's usual core cannot run.
func Path(tb testing.TB, system string) string {
	tb.Helper()
	g, ok := games[system]
	if !ok {
		tb.Fatalf("there is no test ROM for %q", system)
	}
	path := filepath.Join(tb.TempDir(), "test."+g.extension)
	if err := os.WriteFile(path, g.build(), 0o644); err != nil {
		tb.Fatal(err)
	}
	if _, ok := working.Load(system); !ok {
		Open(tb, libretro.Options{ROM: path, Core: g.core}).Close()
		working.Store(system, true)
	}
	return path
}

// Open opens a machine that is closed when the test ends. It ends the test, as
// package needs does, if the core that o names is missing.
func Open(tb testing.TB, o libretro.Options) *libretro.Machine {
	tb.Helper()
	m, err := libretro.Open(o)
	switch {
	case errors.Is(err, libretro.ErrUnsupported):
		needs.Missing(tb, "cgo", "apt install gcc, and set CGO_ENABLED=1")
	case errors.Is(err, libretro.ErrNoCore) && o.Core != "":
		needs.Missing(tb, "the core "+o.Core, "apt install libretro-"+strings.ReplaceAll(o.Core, "_", "-"))
	case err != nil:
		tb.Fatal(err)
	}
	tb.Cleanup(func() { m.Close() })
	return m
}
