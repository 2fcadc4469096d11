package movie

import (
	"path"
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

	// core is BizHawk's usual one, and settings the class of its settings, if they are written.
	core, settings string
	// retroCore is stable-retro's one core, and retroSuffix ends its games' names.
	retroCore, retroSuffix string
}

const gambatteSettings = "Gameboy.Gameboy+GambatteSyncSettings"

var systems = []system{
	{"NES", "NES", "NES", nesKeys, false, "NesHawk", "NES.NES+NESSyncSettings", "fceumm", "Nes"},
	{"SNES", "SNES", "SNES", snesKeys, false, "BSNESv115+", "BSNES.BsnesCore+SnesSyncSettings", "snes9x", "Snes"},
	{"GB", "GB", "GameBoy", nesKeys, true, "Gambatte", gambatteSettings, "gambatte", "GameBoy"},
	{"GBC", "GBC", "GbColor", nesKeys, true, "Gambatte", gambatteSettings, "gambatte", "GbColor"},
	{"GBA", "GBA", "GbAdvance", gbaKeys, true, "mGBA", "", "mgba", "GbAdvance"},
	{"Genesis", "GEN", "GEN", genesisKeys, false, "Genplus-gx", "", "genesis_plus_gx", "Genesis"},
	{"Atari2600", "A26", "A26", atariKeys, false, "Atari2600Hawk", "", "stella", "Atari2600"},
	{"", "Libretro", "Libretro", allKeys, false, "Libretro", "", "", ""},
}

// SystemOfFile returns the name of a console that cores do not name, from its ROM's
// extension, or "".
func SystemOfFile(name string) string {
	return map[string]string{".md": "Genesis", ".gen": "Genesis", ".smd": "Genesis", ".a26": "Atari2600"}[strings.ToLower(path.Ext(name))]
}

// systemNamed finds a system by any of its names. One that it does not know is
// taken to have libretro's pad.
func systemNamed(name string) system {
	if strings.EqualFold(name, "SGB") {
		name = "GB"
	}
	for _, s := range systems {
		if strings.EqualFold(name, s.name) || strings.EqualFold(name, s.bizHawk) || strings.EqualFold(name, s.retro) {
			return s
		}
	}
	return system{name: name, bizHawk: name, retro: name, keys: allKeys, core: "Libretro"}
}

func buttonsOf(keys []key) pad.Buttons {
	var all pad.Buttons
	for _, k := range keys {
		all |= k.button
	}
	return all
}
