package movie

import (
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/reel/reel/emu/libretro"
)

type console = libretro.Console

func TestEachOfBizHawksCoresTellsItsConsole(t *testing.T) {
	for _, c := range []struct {
		header, settings string
		want             console
	}{
		{"Platform NES", ``, console{}},
		{"Platform NES\nPAL True\nCore QuickNes", ``, console{Region: libretro.PAL, RAM: libretro.Ones}},
		{"Platform NES\nCore SubNESHawk", `"RegionOverride":"Dendy","InitialWRamStatePattern":null`, console{Region: libretro.Dendy, RAM: libretro.Stripes}},
		{"Platform NES\nCore NesHawk", `"InitialWRamStatePattern":[1,2,1,2],"Controls":{"NesLeftPort":"FourScore"}`, console{FourPads: true, RAM: "0102"}},
		{"Platform SNES", `"RegionOverride":2,"Entropy":1`, console{Region: libretro.PAL, RAM: randomFill}},
		{"Platform GB\nIsCGBMode 1", `"ConsoleMode":3`, console{Model: libretro.GameBoyAdvance}},
		{"Platform GBC", `"GBACGB":true`, console{Model: libretro.GameBoyAdvance}},
		{"Platform GB", `"ForceDMG":true`, console{Model: libretro.GameBoy}},
		{"Platform SGB", ``, console{Model: libretro.SuperGameBoy}},
		{"Platform GB\nCore SameBoy", `"ConsoleMode":2`, console{Model: libretro.GameBoy}},
		{"Platform GB\nCore SameBoy", `"ConsoleMode":517`, console{Model: libretro.GameBoyColor}},
	} {
		m := mustParse(t, bk2Of(c.header, "LogKey:#A|\n|.|", bk2Settings, "\ufeff{\"o\":{"+c.settings+"}}\r\n"))
		if m.Console != c.want || len(m.Notes) > 0 {
			t.Errorf("%q with %s: got %+v and the notes %q", c.header, c.settings, m.Console, m.Notes)
		}
	}
	for settings, want := range map[string]string{`{"o":`: "cannot be read", `{"o":{"EnableBIOS":true}}`: "boot ROM"} {
		if m := mustParse(t, bk2Of("Platform GB", "LogKey:#A|\n|.|", bk2Settings, settings)); len(m.Notes) != 1 || !strings.Contains(m.Notes[0], want) {
			t.Errorf("%s: got the notes %q", settings, m.Notes)
		}
	}
}

func TestBizHawkIsToldItsCoreAndOnlyWhatHasChanged(t *testing.T) {
	m := mustParse(t, []byte("1 a"))
	m.System, m.Console = "NES", console{Region: libretro.Dendy, RAM: libretro.Zeros, FourPads: true}
	file := written(t, m, BizHawk, nil)
	const want = `{"o":{"$type":"BizHawk.Emulation.Cores.Nintendo.NES.NES+NESSyncSettings, BizHawk.Emulation.Cores",` +
		`"Controls":{"NesLeftPort":"FourScore","NesRightPort":"FourScore"},"InitialWRamStatePattern":[0],"RegionOverride":3}}` + "\r\n"
	if header := member(t, file, bk2Header); !strings.Contains(header, "Core NesHawk\r\n") || strings.Contains(header, "PAL") || member(t, file, bk2Settings) != want {
		t.Errorf("got %s%s", header, member(t, file, bk2Settings))
	}

	const kept = `{"o":{"Z":1.50,"RegionOverride":0}}`
	m = mustParse(t, bk2Of("Platform NES\nCore NesHawk", nesLog, bk2Settings, kept))
	m.Console.Region = libretro.NTSC
	if got := member(t, written(t, m, BizHawk, nil), bk2Settings); got != kept {
		t.Errorf("the settings came back as %s", got)
	}
	m.Console.Region = libretro.PAL
	if got := member(t, written(t, m, BizHawk, nil), bk2Settings); !strings.Contains(got, `"RegionOverride":2,"Z":1.50}`) {
		t.Errorf("the settings became %s", got)
	}
}

func TestABizHawkMovieBringsItsBatterySave(t *testing.T) {
	z, _ := zstd.NewWriter(nil)
	packed := string(z.EncodeAll([]byte("saved"), nil))
	for _, members := range [][]string{{bk2Battery, "saved"}, {bk2Battery, packed, bk2Version, "2"}, {bk2Battery + ".zst", packed, bk2Version, "3"}} {
		m := mustParse(t, bk2Of(nesHeader+"\nStartsFromSaveRam True", nesLog, members...))
		again := mustParse(t, written(t, m, BizHawk, nil))
		if string(m.Battery) != "saved" || string(again.Battery) != "saved" || len(m.Unplayable)+len(m.Notes) > 0 || again.Files[bk2Version] != nil {
			t.Errorf("%q: got %q, then %q, with %v and %q", members, m.Battery, again.Battery, m.Unplayable, m.Notes)
		}
	}
}

func TestGamesAreNamedAsStableRetroNamesThem(t *testing.T) {
	for game, want := range map[string]string{
		"Super Mario Bros. (World) [!]": "SuperMarioBros-Nes-v0",
		"joe & mac":                     "JoeAndMac-Nes-v0",
		"Pokémon's":                     "Pokemons-Nes-v0",
		"Arkanoid-Nes":                  "Arkanoid-Nes",
		"Arkanoid-Nes-v0":               "Arkanoid-Nes-v0",
	} {
		if got, guessed := RetroGame(game, "NES"); got != want || guessed != (game != want) {
			t.Errorf("%q is named %q", game, got)
		}
	}
}
