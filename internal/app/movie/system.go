package movie

import (
	"strings"

	"github.com/reel/reel/emu/pad"
)

// A key is a button as .bk2 files name it, with the letter that shows it held.
type key struct {
	name   string
	letter byte
	button pad.Buttons
}

var (
	keyUp     = key{"Up", 'U', pad.Up}
	keyDown   = key{"Down", 'D', pad.Down}
	keyLeft   = key{"Left", 'L', pad.Left}
	keyRight  = key{"Right", 'R', pad.Right}
	keyStart  = key{"Start", 'S', pad.Start}
	keySelect = key{"Select", 's', pad.Select}
	keyA      = key{"A", 'A', pad.A}
	keyB      = key{"B", 'B', pad.B}
	keyL      = key{"L", 'l', pad.L}
	keyR      = key{"R", 'r', pad.R}

	nesKeys  = []key{keyUp, keyDown, keyLeft, keyRight, keyStart, keySelect, keyB, keyA}
	gbaKeys  = []key{keyUp, keyDown, keyLeft, keyRight, keyStart, keySelect, keyB, keyA, keyL, keyR}
	snesKeys = []key{
		keyUp, keyDown, keyLeft, keyRight, keySelect, keyStart,
		{"Y", 'Y', pad.Y}, keyB, {"X", 'X', pad.X}, keyA, keyL, keyR,
	}
	// libretro lays the Genesis pad over its own by position, not by name.
	genesisKeys = []key{
		keyUp, keyDown, keyLeft, keyRight, {"A", 'A', pad.Y}, keyB, {"C", 'C', pad.A}, keyStart,
		{"X", 'X', pad.L}, {"Y", 'Y', pad.X}, {"Z", 'Z', pad.R}, {"Mode", 'M', pad.Select},
	}
	atariKeys = []key{keyUp, keyDown, keyLeft, keyRight, {"Button", 'B', pad.B}, keySelect}
	// Only BizHawk's flavour can hold the keys that follow the SNES's.
	allKeys = append(snesKeys[:len(snesKeys):len(snesKeys)],
		key{"L2", '[', pad.L2}, key{"R2", ']', pad.R2}, key{"L3", '<', pad.L3}, key{"R3", '>', pad.R3})
)

// A system is a console, with its names in the two flavours of .bk2.
type system struct {
	name, bizHawk, retro string
	keys                 []key // in BizHawk's order
	handheld             bool  // one pad, whose names have no "P1", and no reset
}

var systems = []system{
	{"NES", "NES", "NES", nesKeys, false},
	{"SNES", "SNES", "SNES", snesKeys, false},
	{"GB", "GB", "GameBoy", nesKeys, true},
	{"GBC", "GBC", "GbColor", nesKeys, true},
	{"GBA", "GBA", "GbAdvance", gbaKeys, true},
	{"Genesis", "GEN", "GEN", genesisKeys, false},
	{"Atari2600", "A26", "A26", atariKeys, false},
	{"", "Libretro", "Libretro", allKeys, false},
}

// systemNamed finds a system by any of its names. One that it does not know is
// taken to have libretro's pad.
func systemNamed(name string) system {
	for _, s := range systems {
		if strings.EqualFold(name, s.name) || strings.EqualFold(name, s.bizHawk) || strings.EqualFold(name, s.retro) {
			return s
		}
	}
	return system{name, name, name, allKeys, false}
}

func buttonsOf(keys []key) pad.Buttons {
	var all pad.Buttons
	for _, k := range keys {
		all |= k.button
	}
	return all
}
