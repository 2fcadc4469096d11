package movie

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"github.com/reel/reel/emu/libretro"
)

// A BizHawk movie tells its console in two places: flags in its header, and the
// settings of the core that its header names.

const bk2Settings = "SyncSettings.json"

// syncSettings are those of any of BizHawk's cores that bear on the console.
type syncSettings struct {
	RegionOverride, ConsoleMode any // a number, or the name that it has in BizHawk
	ForceDMG, GBACGB            bool
	EnableBIOS                  bool
	SkipBios                    *bool
	Entropy                     any
	InitialWRamStatePattern     []byte
	Controls                    struct{ NesLeftPort, NesRightPort, FamicomExpPort string }
}

// The numbers of RegionOverride, and of ConsoleMode in all cores but SameBoy. 0 leaves it to the game.
var (
	bk2Regions = []libretro.Region{1: libretro.NTSC, 2: libretro.PAL, 3: libretro.Dendy}
	bk2Models  = []libretro.Model{1: libretro.GameBoy, 2: libretro.GameBoyColor, 3: libretro.GameBoyAdvance}
)

// enumerated returns the one of values that a setting stands for, given their names.
func enumerated[T any](setting any, values []T, names string) (value T) {
	for i, name := range strings.Fields(names) {
		if s := fmt.Sprint(setting); s == fmt.Sprint(i) || strings.EqualFold(s, name) {
			return values[i]
		}
	}
	return value
}

// decodeSettings reads the object that holds a core's settings, if the movie has one.
func (m *Movie) decodeSettings(into any) error {
	var whole []byte
	for name, data := range m.Files {
		if strings.EqualFold(name, bk2Settings) {
			whole = data
		}
	}
	decoded, _, err := transform.Bytes(decoder(), whole)
	if err != nil || len(bytes.TrimSpace(decoded)) == 0 {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(decoded))
	d.UseNumber()
	return d.Decode(&struct{ O any }{into})
}

// bizHawkConsole returns what the movie's header, settings and columns say of its
// console, and remarks on the settings that no Console can express.
func (m *Movie) bizHawkConsole() (c libretro.Console, remarks []string) {
	var s syncSettings
	if err := m.decodeSettings(&s); err != nil {
		remarks = append(remarks, fmt.Sprintf("%s cannot be read, so the console may not be set as the movie needs: %v", bk2Settings, err))
	}
	if s.EnableBIOS || s.SkipBios != nil && !*s.SkipBios {
		remarks = append(remarks, "the movie's first frames are the console's boot ROM, which a core may skip; --shift -N drops N of them")
	}
	if s.Controls.FamicomExpPort == "Famicom4P" {
		remarks = append(remarks, "the movie had the Famicom's adapter for four players, and is played with the NES's")
	}
	core := strings.ToLower(m.Fields.Get("Core"))
	switch systemNamed(m.System).name {
	case "NES":
		c.Region = enumerated(s.RegionOverride, bk2Regions, "Default NTSC PAL Dendy")
		c.FourPads = s.Controls.NesLeftPort == "FourScore" || s.Controls.NesRightPort == "FourScore" || strings.Contains(strings.ToLower(m.LogKey), "#p3 ")
		c.RAM = nesFill(core, s.InitialWRamStatePattern)
	case "SNES":
		c.Region = enumerated(s.RegionOverride, bk2Regions, "Auto NTSC PAL")
		c.RAM = enumerated(s.Entropy, []libretro.Fill{1: randomFill, 2: randomFill}, "None Low High")
	case "GB", "GBC":
		c.Model = m.gameBoyModel(core, s)
	}
	if c.Region == "" && m.Fields.flag("PAL") {
		c.Region = libretro.PAL
	}
	return c, remarks
}

// nesFill returns what one of BizHawk's cores fills RAM with.
func nesFill(core string, pattern []byte) libretro.Fill {
	switch {
	case len(pattern) > 0:
		for period := 1; ; period++ {
			if bytes.Equal(pattern, bytes.Repeat(pattern[:period], len(pattern)/period)) {
				return libretro.Fill(excerpt(hex.EncodeToString(pattern[:period])))
			}
		}
	case strings.Contains(core, "neshawk"):
		return libretro.Stripes
	case strings.HasPrefix(core, "quick"): // all but four bytes
		return libretro.Ones
	}
	return ""
}

func (m *Movie) gameBoyModel(core string, s syncSettings) libretro.Model {
	model := enumerated(s.ConsoleMode, bk2Models, "Auto GB GBC GBA")
	if core == "sameboy" {
		model = sameBoyModel(s.ConsoleMode)
	}
	switch {
	case m.Fields.flag("IsSGBMode"), strings.EqualFold(m.Fields.Get("Platform"), "SGB"):
		return libretro.SuperGameBoy
	case s.ForceDMG:
		return libretro.GameBoy
	case model == "" && (m.Fields.flag("IsCGBMode") || strings.EqualFold(m.Fields.Get("Platform"), "GBC")):
		model = libretro.GameBoyColor
	}
	if model == libretro.GameBoyColor && s.GBACGB {
		return libretro.GameBoyAdvance
	}
	return model
}

// sameBoyModel reads the numbers that SameBoy gives to revisions of the hardware.
func sameBoyModel(mode any) libretro.Model {
	const firstColour, lastColour = 0x200, 0x205
	number, _ := mode.(json.Number)
	n, err := number.Int64()
	switch {
	case err != nil || n < 0:
		return ""
	case n < firstColour:
		return libretro.GameBoy
	case n <= lastColour:
		return libretro.GameBoyColor
	}
	return libretro.GameBoyAdvance
}

// tellBizHawk makes the header and the settings say what the movie's console is.
// What they say already stays as it is, and so does an imported movie's silence on
// what the game chooses for itself. Pads is the number that the log has.
func (m *Movie) tellBizHawk(s system, rom []byte, imported bool, pads int) error {
	want, changes := m.Console, map[string]any{}
	said, _ := m.bizHawkConsole()
	if imported {
		said.Region, said.Model = cmp.Or(said.Region, libretro.NTSC), cmp.Or(said.Model, modelOf(rom))
	}
	if want.Region != "" && want.Region != said.Region && !s.handheld {
		m.Fields = m.Fields.except("PAL")
		if want.Region == libretro.PAL {
			m.Fields.set("PAL", "True")
		}
		changes["RegionOverride"] = slices.Index(bk2Regions, want.Region)
	}
	if want.Model != "" && want.Model != said.Model {
		m.tellModel(want.Model)
		changes["ConsoleMode"], changes["ForceDMG"], changes["GBACGB"] = max(slices.Index(bk2Models, want.Model), 0), nil, nil
	}
	if pattern, err := hex.DecodeString(string(want.RAM)); s.name == "NES" && err == nil && len(pattern) > 0 && want.RAM != said.RAM {
		numbers := make([]int, len(pattern)) // bytes would be written in base 64
		for i, b := range pattern {
			numbers[i] = int(b)
		}
		changes["InitialWRamStatePattern"] = numbers
	}
	if s.name == "NES" && (!imported && pads > 1 || want.FourPads != said.FourPads) {
		ports := map[string]any{"NesLeftPort": "ControllerNES", "NesRightPort": "ControllerNES"}
		if want.FourPads {
			ports = map[string]any{"NesLeftPort": "FourScore", "NesRightPort": "FourScore"}
		}
		changes["Controls"] = ports
	}
	if len(changes) == 0 || s.settings == "" {
		return nil
	}
	return m.changeSettings(s, changes)
}

// modelOf returns the Game Boy that BizHawk picks for a game, or "" without one.
func modelOf(rom []byte) libretro.Model {
	const colourFlag = 0x143
	switch {
	case len(rom) <= colourFlag:
		return ""
	case rom[colourFlag]&0x80 != 0:
		return libretro.GameBoyColor
	}
	return libretro.GameBoy
}

func (m *Movie) tellModel(model libretro.Model) {
	m.Fields = m.Fields.except("IsCGBMode", "IsCGBDMGMode", "IsSGBMode")
	m.Fields.set("Platform", "GB")
	switch model {
	case libretro.GameBoyColor, libretro.GameBoyAdvance:
		m.Fields.set("IsCGBMode", "1")
	case libretro.SuperGameBoy:
		m.Fields.set("IsSGBMode", "1")
		m.note("BizHawk must be set to run Game Boy games on the Super Game Boy")
	default:
	}
}

// changeSettings sets some settings, and removes those that are nil. Only the system's
// usual core is known to have them, so it takes the place of any other.
func (m *Movie) changeSettings(s system, changes map[string]any) error {
	settings := map[string]any{}
	if core := m.Fields.Get("Core"); !strings.EqualFold(core, s.core) {
		m.note("the movie names BizHawk's core %s in place of %s, which cannot be set to be the recording's console", s.core, excerpt(core))
		m.Fields.set("Core", s.core)
	} else if m.decodeSettings(&settings) != nil || settings == nil {
		settings = map[string]any{}
	}
	settings["$type"] = "BizHawk.Emulation.Cores.Nintendo." + s.settings + ", BizHawk.Emulation.Cores" // it must sort first
	maps.Copy(settings, changes)
	maps.DeleteFunc(settings, func(key string, _ any) bool { value, changed := changes[key]; return changed && value == nil })
	data, err := json.Marshal(map[string]any{"o": settings})
	maps.DeleteFunc(m.Files, func(name string, _ []byte) bool { return strings.EqualFold(name, bk2Settings) })
	m.Files[bk2Settings] = append(data, "\r\n"...)
	return err
}
