package libretro

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/emu"
)

// A Console says which variant of a console runs a game, in words that suit any
// core. A zero field stands for no wish in [Options], and elsewhere for what is not known.
type Console struct {
	Region Region
	Model  Model
	// FourPads says that an NES has a Four Score, whatever the game.
	FourPads bool
	// RAM is what an NES's RAM holds when it is switched on.
	RAM Fill
}

// A Region is the television standard of a console, which sets its speed.
type Region string

// The regions. A Dendy is an NES with PAL's frame rate and nearly NTSC's processor.
const (
	NTSC  Region = "NTSC"
	PAL   Region = "PAL"
	Dendy Region = "Dendy"
)

// A Model is a console that takes Game Boy cartridges.
type Model string

// The models.
const (
	GameBoy        Model = "Game Boy"
	GameBoyColor   Model = "Game Boy Color"
	SuperGameBoy   Model = "Super Game Boy"
	GameBoyAdvance Model = "Game Boy Advance"
)

// A Fill is a pattern of bytes, in hexadecimal, that repeats throughout RAM.
type Fill string

// The fills. Stripes is what FCEUX starts with.
const (
	Zeros   Fill = "00"
	Ones    Fill = "ff"
	Stripes Fill = "00000000ffffffff"
)

var fills = map[Fill][]byte{Zeros: {0}, Ones: {0xff}, Stripes: {0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff}}

// These are taken with the core's own options, so that recordings keep them.
const (
	fourPadsOption = "reel_four_pads"
	ramOption      = "reel_ram"
)

// A spelling is the option by which a core is told one field of a Console.
type spelling struct {
	means      Console
	key, value string
}

// spellings are tried in order, so a core's own option comes before one of ours.
var spellings = []spelling{
	{Console{Region: NTSC}, "nestopia_favored_system", "ntsc"},
	{Console{Region: PAL}, "nestopia_favored_system", "pal"},
	{Console{Region: Dendy}, "nestopia_favored_system", "dendy"},
	{Console{Region: NTSC}, "fceumm_region", "NTSC"},
	{Console{Region: PAL}, "fceumm_region", "PAL"},
	{Console{Region: Dendy}, "fceumm_region", "Dendy"},
	{Console{Region: NTSC}, "mesen_region", "NTSC"},
	{Console{Region: PAL}, "mesen_region", "PAL"},
	{Console{Region: Dendy}, "mesen_region", "Dendy"},
	{Console{Region: NTSC}, "bsnes_region", "ntsc"},
	{Console{Region: PAL}, "bsnes_region", "pal"},
	{Console{Region: NTSC}, "snes9x_region", "ntsc"},
	{Console{Region: PAL}, "snes9x_region", "pal"},
	{Console{Region: NTSC}, "genesis_plus_gx_region_detect", "ntsc-u"},
	{Console{Region: PAL}, "genesis_plus_gx_region_detect", "pal"},

	{Console{Model: GameBoy}, "mgba_gb_model", "Game Boy"},
	{Console{Model: GameBoyColor}, "mgba_gb_model", "Game Boy Color"},
	{Console{Model: SuperGameBoy}, "mgba_gb_model", "Super Game Boy"},
	{Console{Model: GameBoyAdvance}, "mgba_gb_model", "Game Boy Advance"},
	{Console{Model: GameBoy}, "gambatte_gb_hwmode", "GB"},
	{Console{Model: GameBoyColor}, "gambatte_gb_hwmode", "GBC"},
	{Console{Model: GameBoyAdvance}, "gambatte_gb_hwmode", "GBA"},

	{Console{FourPads: true}, fourPadsOption, "enabled"},

	{Console{RAM: Ones}, "nestopia_ram_power_state", "0xFF"},
	{Console{RAM: Zeros}, ramOption, string(Zeros)},
	{Console{RAM: Ones}, ramOption, string(Ones)},
	{Console{RAM: Stripes}, ramOption, string(Stripes)},
}

func choosesConsole(key, value string) bool {
	return slices.ContainsFunc(spellings, func(s spelling) bool { return s.key == key && s.value == value })
}

// with returns c with the fields that other sets.
func (c Console) with(other Console) Console {
	return Console{cmp.Or(other.Region, c.Region), cmp.Or(other.Model, c.Model), other.FourPads || c.FourPads, cmp.Or(other.RAM, c.RAM)}
}

// ConsoleOf returns what a recording's header says of its console. It needs no
// core. What the game or the core chose for itself, only [Machine.Console] knows.
func ConsoleOf(info emu.Info) Console {
	var c Console
	switch rate := info.FrameRate.PerSecond(); {
	case !onTelevision(info):
	case 49 < rate && rate < 51:
		c.Region = PAL
	case 59 < rate && rate < 61:
		c.Region = NTSC
	}
	if info.Name == namePrefix+"nestopia" && info.Options["nestopia_ram_power_state"] != "random" {
		c.RAM = Zeros
	}
	for _, s := range spellings {
		// The frame rate has the last word on the region, but cannot tell a Dendy.
		believed := s.means.Region == "" || s.means.Region == Dendy && c.Region == PAL
		if believed && info.Options[s.key] == s.value {
			c = c.with(s.means)
		}
	}
	return c
}

func onTelevision(info emu.Info) bool {
	_, err := CoreName(info)
	return err == nil && !slices.Contains([]string{"GB", "GBA", "DS"}, info.System)
}

// Console returns the console that the machine is.
func (m *Machine) Console() Console { return m.console }

// Unmet returns a sentence for each wish in [Options.Console] that could not be honoured.
func (m *Machine) Unmet() []string { return slices.Clone(m.unmet) }

// findConsole works out the console of a machine that has just been switched on.
func (m *Machine) findConsole() Console {
	c, rom := ConsoleOf(m.Info()), m.content.data
	switch m.system.name {
	case "GB":
		c.Model = cmp.Or(c.Model, m.modelFor(rom))
	case "NES":
		const version, timing, dendy = 7, 12, 3 // in an NES 2.0 header
		chosen := slices.ContainsFunc(spellings, func(s spelling) bool { return s.means.Region != "" && m.options[s.key] == s.value })
		if c.Region == PAL && !chosen && len(rom) > timing && rom[version]&0x0c == 8 && rom[timing]&3 == dendy {
			c.Region = Dendy
		}
		c.RAM = fillOf(m.core.memory().system)
	}
	return c
}

// modelFor returns the model that a core picks from a cartridge's header.
func (m *Machine) modelFor(rom []byte) Model {
	const colour, super, licensee = 0x143, 0x146, 0x14b
	switch {
	case rom[colour]&0x80 != 0:
		return GameBoyColor
	case m.quirks.mgba && rom[super] == 3 && rom[licensee] == 0x33:
		return SuperGameBoy
	}
	return GameBoy
}

func fillOf(ram []byte) Fill {
	for fill, pattern := range fills {
		if len(ram) > 0 && bytes.Equal(ram, bytes.Repeat(pattern, len(ram)/len(pattern))) {
			return fill
		}
	}
	return ""
}

// fillRAM gives a console that has just been switched on the RAM that was chosen.
func (m *Machine) fillRAM() {
	pattern := fills[Fill(m.options[ramOption])]
	if pattern == nil {
		return
	}
	ram := m.core.memory().system
	copy(ram, bytes.Repeat(pattern, len(ram)/len(pattern)))
}

// A wish is one field of a Console, and its name in a message.
type wish struct {
	Console
	name string
}

// lacking returns those of the wishes that the machine does not meet.
func (m *Machine) lacking(want Console) []wish {
	if want.Region == NTSC && !onTelevision(m.info) {
		want.Region = "" // movies call every handheld NTSC
	}
	wishes := []wish{
		{Console{Region: want.Region}, fmt.Sprintf("the region %s", want.Region)},
		{Console{Model: want.Model}, fmt.Sprintf("the model %s", want.Model)},
		{Console{FourPads: want.FourPads}, "four pads"},
		{Console{RAM: want.RAM}, fmt.Sprintf("RAM filled with %s at power-on", want.RAM)},
	}
	return slices.DeleteFunc(wishes, func(w wish) bool { return m.console.with(w.Console) == m.console })
}

// grant starts the machine again with the options that make it the console that
// is wanted, and notes what it still lacks. It adds no option that is not needed,
// so that one console has one description.
func (m *Machine) grant(want Console) error {
	given, valid := m.options, m.validOptions()
	overruled := map[Console]string{}
	options := map[string]string{}
	for _, w := range m.lacking(want) {
		key := optionFor(w.Console, given)
		if key != "" {
			overruled[w.Console] = fmt.Sprintf("the core option %s=%s says otherwise", key, given[key])
			continue
		}
		i := slices.IndexFunc(spellings, func(s spelling) bool { return s.means == w.Console && slices.Contains(valid[s.key], s.value) })
		if i >= 0 {
			options[spellings[i].key] = spellings[i].value
		}
	}
	if len(options) > 0 {
		maps.Copy(options, given)
		m.options = options
		if err := m.start(emu.Info{}); err != nil {
			return err
		}
	}
	for _, w := range m.lacking(want) {
		why := cmp.Or(overruled[w.Console], stem(m.corePath)+" offers no way to choose that for this game")
		m.unmet = append(m.unmet, fmt.Sprintf("cannot honour %s: %s", w.name, why))
	}
	return nil
}

// optionFor returns the key among options that decides the same field as a wish, or "".
func optionFor(wanted Console, options map[string]string) string {
	for _, s := range spellings {
		sameField := wanted.with(s.means) == s.means
		if sameField && options[s.key] != "" {
			return s.key
		}
	}
	return ""
}
