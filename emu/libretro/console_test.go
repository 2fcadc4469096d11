package libretro_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/libretrobridge"
	"github.com/reel/reel/internal/testkit/testrom"
)

// wishFor opens a console, and then the one that a recording of it would be replayed on.
func wishFor(t *testing.T, rom string, c libretro.Console) [2]*libretro.Machine {
	t.Helper()
	m := testrom.Open(t, libretro.Options{ROM: rom, Console: c})
	if unmet := m.Unmet(); unmet != nil {
		t.Errorf("%+v: %q", c, unmet)
	}
	return [2]*libretro.Machine{m, testrom.Open(t, libretro.Options{ROM: rom, CoreOptions: m.Info().Options})}
}

func TestARegionSetsTheSpeedAndCanBeReadBack(t *testing.T) {
	for _, c := range []struct {
		system string
		region libretro.Region
		rate   float64
	}{{"NES", libretro.NTSC, 60}, {"NES", libretro.PAL, 50}, {"NES", libretro.Dendy, 50}, {"SNES", libretro.PAL, 50}} {
		for _, m := range wishFor(t, testrom.Path(t, c.system), libretro.Console{Region: c.region}) {
			info := m.Info()
			if math.Round(info.FrameRate.PerSecond()) != c.rate || libretro.ConsoleOf(info).Region != c.region || m.Console().Region != c.region {
				t.Errorf("%s, %s: Info is %+v", c.system, c.region, info)
			}
		}
	}
}

func TestTheGameSeesTheModelThatWasChosen(t *testing.T) {
	dual := testrom.Build("GB")
	dual[0x143] = 0x80
	for _, rom := range []string{testrom.Path(t, "GB"), write(t, "dual.gb", dual)} {
		for model, want := range map[libretro.Model]byte{libretro.GameBoy: 0x01, libretro.GameBoyColor: 0x11} {
			for _, m := range wishFor(t, rom, libretro.Console{Model: model}) {
				hold(t, m, pad.Input{}, 3)
				if got := peek(m, testrom.Model); got != want || m.Console().Model != model {
					t.Errorf("%s as a %s: the game saw %#x, and the console is %+v", rom, model, got, m.Console())
				}
			}
		}
	}
}

func TestRAMIsFilledAtEveryPowerOn(t *testing.T) {
	for fill, want := range map[libretro.Fill]string{
		libretro.Zeros: "0000000000000000", libretro.Ones: "ffffffffffffffff", libretro.Stripes: "00000000ffffffff",
	} {
		for _, m := range wishFor(t, testrom.Path(t, "NES"), libretro.Console{RAM: fill, FourPads: true}) {
			for _, in := range []pad.Input{{}, {Power: true}} {
				hold(t, m, in, 1)
				if got := fmt.Sprintf("%x", m.RAM()[0].Data[0x300:0x308]); got != want {
					t.Errorf("%s: RAM holds %s after %v", fill, got, in)
				}
				m.RAM()[0].Data[0x300] = 7
			}
			if got := libretro.ConsoleOf(m.Info()); got != (libretro.Console{Region: libretro.NTSC, FourPads: true, RAM: fill}) {
				t.Errorf("%s is read back as %+v", fill, got)
			}
		}
	}
}

func TestAWishThatIsMetAlreadyAddsNoOption(t *testing.T) {
	for system, c := range map[string]libretro.Console{
		"NES": {Region: libretro.NTSC, RAM: libretro.Zeros}, "GB": {Region: libretro.NTSC, Model: libretro.GameBoy},
	} {
		if options := wishFor(t, testrom.Path(t, system), c)[0].Info().Options; options != nil {
			t.Errorf("%s has the options %v", system, options)
		}
	}
}

func TestAWishThatCannotBeHonouredIsNamed(t *testing.T) {
	for want, o := range map[string]libretro.Options{
		"the region Dendy: bsnes":            {ROM: testrom.Path(t, "SNES"), Console: libretro.Console{Region: libretro.Dendy}},
		"four pads":                          {ROM: testrom.Path(t, "SNES"), Console: libretro.Console{FourPads: true}},
		"RAM filled with ff":                 {ROM: testrom.Path(t, "GB"), Console: libretro.Console{RAM: libretro.Ones}},
		"the model Super Game Boy: gambatte": {ROM: testrom.Path(t, "GB"), Core: "gambatte", Console: libretro.Console{Model: libretro.SuperGameBoy}},
		"the region PAL: the core option nestopia_favored_system=ntsc": {
			ROM: testrom.Path(t, "NES"), Console: libretro.Console{Region: libretro.PAL, RAM: libretro.Ones},
			CoreOptions: map[string]string{"nestopia_favored_system": "ntsc"},
		},
	} {
		if got := testrom.Open(t, o).Unmet(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want one with %q", got, want)
		}
	}
}

var saveSizes = map[string]int{"NES": 8 << 10, "SNES": 2 << 10, "GB": 8 << 10, testrom.GBClock: 8 << 10, "GBA": 32 << 10}

func TestAGameStartsWithItsBatterySaveAndSoDoesAReplay(t *testing.T) {
	eachSystem(t, func(t *testing.T, system, rom string) {
		save := bytes.Repeat([]byte{41, 7}, saveSizes[system]/2)
		m := testrom.Open(t, libretro.Options{ROM: rom, Battery: save})
		again := testrom.Open(t, libretro.Options{ROM: rom, CoreOptions: m.Info().Options})
		must(t, again.Restore(snapshot(t, m)))
		if !bytes.Equal(again.Battery(), save) || libretrobridge.BatterySize(again.Info()) != len(save) {
			t.Errorf("frame 0 gives back another save, of %d bytes", len(again.Battery()))
		}
		hold(t, m, pad.Input{}, 10)
		hold(t, again, pad.Input{}, 10)
		if peek(m, testrom.Boots) != 42 || look(m) != look(again) {
			t.Errorf("the game counts %d starts, and its replay %d", peek(m, testrom.Boots), peek(again, testrom.Boots))
		}
		must(t, m.Restart())
		if !bytes.Equal(m.Battery(), save) || m.Warnings() != nil {
			t.Error("a restart lost the save, or there is a warning")
		}
	})
}

func TestABatterySaveThatDoesNotFitIsExplained(t *testing.T) {
	save := func(size int) []byte { return bytes.Repeat([]byte{1, 2}, size/2) }
	nes, plain := testrom.Path(t, "NES"), testrom.Build("NES")
	plain[6] = 0
	for want, o := range map[string]libretro.Options{
		"has no battery":        {ROM: write(t, "plain.nes", plain), Battery: save(8 << 10)},
		"is empty":              {ROM: nes, Battery: []byte{}},
		"this game's has 8192":  {ROM: nes, Battery: save(32 << 10)},
		"1000 bytes, and a GBA": {ROM: testrom.Path(t, "GBA"), Battery: save(1000)},
	} {
		_, err := libretro.Open(o)
		wantError(t, err, want)
	}
	if got := testrom.Open(t, libretro.Options{ROM: nes, Battery: save(100)}).Warnings(); len(got) != 1 || !strings.Contains(got[0], "cut short") {
		t.Errorf("a short save gave the warnings %q", got)
	}
	padded := testrom.Open(t, libretro.Options{ROM: nes, Battery: append(save(8<<10), make([]byte, 24<<10)...)})
	withClock := testrom.Open(t, libretro.Options{ROM: testrom.Path(t, testrom.GBClock), Battery: save(8<<10 + 48)})
	for _, m := range []*libretro.Machine{padded, withClock} {
		if !bytes.HasPrefix(m.Battery(), save(8<<10)) {
			t.Errorf("%s lost a save with more after it", m.Info().System)
		}
	}
}
