package exchange

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay"
)

// ending returns the first region of RAM and the state at a recording's end.
func ending(t *testing.T, s *replay.Store, name string) (ram, state []byte) {
	t.Helper()
	h := history(t, s, name)
	m, err := machines.Choice{}.OpenFor(h.Recording())
	check(t, err)
	defer machines.Close(m)
	p, err := s.Play(t.Context(), h.Name(), m, replay.PlayOptions{})
	check(t, err)
	check(t, p.Seek(t.Context(), h.Len()))
	ram = bytes.Clone(m.(*libretro.Machine).RAM()[0].Data)
	state, err = p.State(t.Context())
	check(t, err)
	return ram, state
}

// playScript records a script on a machine, as the command record does.
func playScript(t *testing.T, s *replay.Store, name string, choice machines.Choice, text string) {
	t.Helper()
	m, err := choice.Open()
	check(t, err)
	defer machines.Close(m)
	if unmet := machines.Unmet(m); len(unmet) > 0 {
		t.Fatal(unmet)
	}
	var entries []replay.Entry
	for _, in := range parse(t, text).Frames.All() {
		entries = append(entries, replay.Entry{Input: in.Append(nil)})
	}
	record(t, s, name, m, replay.RecordOptions{ROMPath: choice.ROM}, entries...)
}

func bk2(header, settings, log string) string {
	var b strings.Builder
	z := zip.NewWriter(&b)
	for _, member := range [][2]string{{"Header.txt", header}, {"SyncSettings.json", `{"o":{` + settings + `}}`}, {"Input Log.txt", log}} {
		w, _ := z.Create(member[0]) // a Builder cannot fail
		_, _ = w.Write([]byte(member[1]))
	}
	z.Close()
	return b.String()
}

func memberOf(t *testing.T, archive, name string) string {
	t.Helper()
	z, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	check(t, err)
	data, err := fs.ReadFile(z, name)
	check(t, err)
	return string(data)
}

// gameBoyROM returns the test game, with flags for the Game Boy Color and the Super Game Boy.
func gameBoyROM(t *testing.T, colour, super bool) string {
	path, rom := testrom.Path(t, "GB"), testrom.Build("GB")
	if colour {
		rom[0x143] = 0x80
	}
	if super {
		rom[0x146], rom[0x14b] = 3, 0x33
	}
	check(t, os.WriteFile(path, rom, 0o666))
	return path
}

func TestAMoviesSettingsChooseTheMachine(t *testing.T) {
	nes, mono, dual, super := testrom.Path(t, "NES"), gameBoyROM(t, false, false), gameBoyROM(t, true, false), gameBoyROM(t, false, true)
	fm2Of := func(header, frame string) string {
		return "version 3\n" + header + "\n" + strings.Repeat(frame+"\n", 10)
	}
	onNES := func(settings string) string {
		return bk2("Platform NES\nCore NesHawk", settings, "LogKey:#Power|Reset|#P1 A|\n"+strings.Repeat("|..|.|\n", 10))
	}
	onGB := func(header, settings string) string {
		return bk2("Platform GB\nCore Gambatte\n"+header, settings, "LogKey:#A|\n"+strings.Repeat("|.|\n", 10))
	}
	fourPads := bk2("Platform NES", "", "LogKey:#Power|#P1 A|#P2 B|#P3 Start|#P4 Up|\n"+strings.Repeat("|.|A|B|S|U|\n", 10))
	const idle, untouched = "|0|........|||", 0x300
	for name, c := range map[string]struct {
		rom, file string
		at        int
		ram       string
		region    libretro.Region
	}{
		"fm2":             {nes, fm2Of("", idle), untouched, "00000000ffffffff", libretro.NTSC},
		"fm2 PAL":         {nes, fm2Of("palFlag 1\nRAMInitOption 2", idle), untouched, "0000000000000000", libretro.PAL},
		"fm2 ones":        {nes, fm2Of("RAMInitOption 1", idle), untouched, "ffffffffffffffff", libretro.NTSC},
		"fm2 four pads":   {nes, fm2Of("fourscore 1", "|0|.......A|......B.|....T...|...U....||"), testrom.Ports, "80401008", libretro.NTSC},
		"bk2 four pads":   {nes, fourPads, testrom.Ports, "80401008", libretro.NTSC},
		"bk2 Dendy":       {nes, onNES(`"RegionOverride":3`), untouched, "00000000ffffffff", libretro.Dendy},
		"bk2 pattern":     {nes, onNES(`"RegionOverride":2,"InitialWRamStatePattern":[255,255]`), untouched, "ffffffff", libretro.PAL},
		"colour by flag":  {mono, onGB("IsCGBMode 1", ""), testrom.Model, "11", ""},
		"colour by mode":  {mono, onGB("", `"ConsoleMode":2`), testrom.Model, "11", ""},
		"mono by mode":    {dual, onGB("", `"ConsoleMode":1`), testrom.Model, "01", ""},
		"the game's pick": {dual, onGB("", `"ConsoleMode":0`), testrom.Model, "11", ""},
	} {
		s := newStore(t)
		check(t, importMovie(t.Context(), s, "run", parse(t, c.file), MovieOptions{Machine: machines.Choice{ROM: c.rom}}))
		ram, _ := ending(t, s, "run")
		region := libretro.ConsoleOf(history(t, s, "run").Recording().Header.Machine).Region
		if got := fmt.Sprintf("%x", ram[c.at:][:len(c.ram)/2]); got != c.ram || region != c.region {
			t.Errorf("%s: RAM has %s in the region %q", name, got, region)
		}
	}
	p, err := Prepare(parse(t, onGB("", "")), MovieOptions{Machine: machines.Choice{ROM: super}})
	check(t, err)
	defer p.Close()
	if model := consoleOf(p.machine).Model; model != libretro.GameBoy {
		t.Errorf("a movie that names no model is played on the %s", model)
	}
}

func TestASettingThatCannotBeHonouredIsNamed(t *testing.T) {
	o := MovieOptions{Machine: machines.Choice{ROM: testrom.Path(t, "NES")}}
	p, err := Prepare(parse(t, fmt.Sprintf(fm2, "RAMInitOption 3")), o)
	check(t, err)
	p.Close()
	if !strings.Contains(p.Notes[0], "cannot honour RAM filled with random bytes") {
		t.Errorf("got the notes %q", p.Notes)
	}
	o.Machine.CoreOptions = map[string]string{"nestopia_favored_system": "ntsc"}
	_, err = Prepare(parse(t, fmt.Sprintf(fm2, "palFlag 1")), o)
	wantError(t, err, "cannot honour the region PAL", "--force")
}

func bytesApart(a, b []byte) int {
	apart := max(len(a), len(b))
	for i := range min(len(a), len(b)) {
		if a[i] == b[i] {
			apart--
		}
	}
	return apart
}

func TestExportThenImportGivesTheSameMachineAndEnd(t *testing.T) {
	needs.FullRun(t, "opens a core some hundred times")
	nes, mono, dual := testrom.Path(t, "NES"), gameBoyROM(t, false, false), gameBoyROM(t, true, false)
	both, bizHawk := []movie.Format{movie.BizHawk, movie.FCEUX}, []movie.Format{movie.BizHawk}
	type console = libretro.Console
	battery := bytes.Repeat([]byte{7, 9}, 4<<10)
	for name, c := range map[string]struct {
		choice  machines.Choice
		formats []movie.Format
	}{
		"as it comes": {machines.Choice{ROM: nes}, both},
		"PAL":         {machines.Choice{ROM: nes, Console: console{Region: libretro.PAL}}, both},
		"Dendy":       {machines.Choice{ROM: nes, Console: console{Region: libretro.Dendy}}, bizHawk},
		"four pads":   {machines.Choice{ROM: nes, Console: console{FourPads: true}}, both},
		"ones":        {machines.Choice{ROM: nes, Console: console{RAM: libretro.Ones}}, both},
		"stripes":     {machines.Choice{ROM: nes, Console: console{RAM: libretro.Stripes}}, both},
		"battery":     {machines.Choice{ROM: nes, Battery: battery}, bizHawk},
		"SNES PAL":    {machines.Choice{ROM: testrom.Path(t, "SNES"), Console: console{Region: libretro.PAL}}, bizHawk},
		"colour":      {machines.Choice{ROM: mono, Console: console{Model: libretro.GameBoyColor}, Battery: battery}, bizHawk},
		"mono":        {machines.Choice{ROM: dual, Console: console{Model: libretro.GameBoy}}, bizHawk},
		"advance":     {machines.Choice{ROM: dual, Console: console{Model: libretro.GameBoyAdvance}}, bizHawk},
		"super":       {machines.Choice{ROM: mono, Console: console{Model: libretro.SuperGameBoy}}, bizHawk},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStore(t)
			playScript(t, s, "first", c.choice, "2 a\n5 -\n1 power b\n8 start")
			want := history(t, s, "first").Recording().Header.Machine
			wantRAM, wantState := ending(t, s, "first")
			// Each goes out and in twice, the second time with the header that it has kept.
			for _, format := range c.formats {
				last := "first"
				for _, next := range []string{string(format), string(format) + "-again"} {
					data, _, err := exportMovie(t, s, last, 0, WriteOptions{Format: format})
					check(t, err)
					check(t, importMovie(t.Context(), s, next, parse(t, data), MovieOptions{Machine: machines.Choice{ROM: c.choice.ROM}}))
					if diff := cmp.Diff(want, history(t, s, next).Recording().Header.Machine); diff != "" {
						t.Errorf("%s: %s", next, diff)
					}
					ram, state := ending(t, s, next)
					// Nestopia saves one byte that it never sets, and bsnes whole caches.
					if !bytes.Equal(ram, wantRAM) || want.System != "SNES" && bytesApart(state, wantState) > 1 {
						t.Errorf("%s ends otherwise", next)
					}
					last = next
				}
			}
		})
	}
}

func TestWhatAFormatCannotSayOfTheMachineIsNamed(t *testing.T) {
	s, rom := newStore(t), testrom.Path(t, "NES")
	playScript(t, s, "dendy", machines.Choice{ROM: rom, Console: libretro.Console{Region: libretro.Dendy}}, "3 a")
	playScript(t, s, "random", machines.Choice{ROM: rom, CoreOptions: map[string]string{"nestopia_ram_power_state": "random"}}, "3 a")
	playScript(t, s, "saved", machines.Choice{ROM: rom, Battery: make([]byte, 8<<10)}, "3 a")
	for _, c := range []struct {
		name   string
		format movie.Format
		want   string
	}{
		{"dendy", movie.FCEUX, "cannot hold the region Dendy"},
		{"dendy", movie.Script, "--core-option nestopia_favored_system=dendy"},
		{"random", movie.BizHawk, "nestopia_ram_power_state=random"},
		{"saved", movie.Script, "left out the battery save"},
	} {
		_, written, err := exportMovie(t, s, c.name, 0, WriteOptions{Format: c.format, Force: true})
		if err != nil || !strings.Contains(strings.Join(written.Notes, "\n"), c.want) {
			t.Errorf("%s as %s: got %q, %v", c.name, c.format, written.Notes, err)
		}
	}
	_, _, err := exportMovie(t, s, "saved", 0, WriteOptions{Format: movie.FCEUX})
	wantError(t, err, "cannot hold a start from a battery save", "--force")
}

func TestABatterySaveFromTheUserStandsInForTheMovies(t *testing.T) {
	s, o := newStore(t), MovieOptions{Machine: machines.Choice{ROM: testrom.Path(t, "NES")}}
	m := parse(t, bk2("Platform NES\nStartsFromSaveRam True", "", "LogKey:#P1 A|\n|.|\n|.|\n"))
	wantError(t, importMovie(t.Context(), s, "run", m, o), "a start from a battery save", "--battery")
	o.Machine.Battery = bytes.Repeat([]byte{41}, 8<<10)
	check(t, importMovie(t.Context(), s, "run", m, o))
	if ram, _ := ending(t, s, "run"); ram[testrom.Boots] != 42 {
		t.Errorf("the game counts %d starts", ram[testrom.Boots])
	}
}

// The release made entry N of an .fm2's frame N, on a console with zeros in its RAM.
func TestAnFM2ThatTheReleaseImportedIsExportedAsItPlays(t *testing.T) {
	s, rom := newStore(t), testrom.Path(t, "NES")
	kept, err := json.Marshal(map[string]any{"format": "fceux", "system": "NES", "fields": movie.Fields{{Key: "version", Value: "3"}, {Key: "RAMInitOption", Value: "0"}}})
	check(t, err)
	o := replay.RecordOptions{ROMPath: rom, Attachments: map[string][]byte{movieAttachment: kept}}
	record(t, s, "old", testrom.Open(t, libretro.Options{ROM: rom}), o, slices.Repeat([]replay.Entry{{}, {Input: []byte{1}}}, 5)...)
	data, written, err := exportMovie(t, s, "old", 0, WriteOptions{Format: movie.FCEUX})
	check(t, err)
	if len(written.Notes) != 1 || !strings.Contains(written.Notes[0], "a frame late") {
		t.Errorf("got the notes %q", written.Notes)
	}
	check(t, importMovie(t.Context(), s, "new", parse(t, data), MovieOptions{Machine: machines.Choice{ROM: rom}}))
	if diff := cmp.Diff(logOf(t, s, "old", 0), logOf(t, s, "new", 0)); diff != "" {
		t.Error(diff)
	}
}

func TestStableRetroGetsWhatItsLoaderTakesOrAReason(t *testing.T) {
	s := newStore(t)
	playScript(t, s, "run", machines.Choice{ROM: testrom.Path(t, "NES")}, "10 -")
	data, _, err := exportMovie(t, s, "run", 0, WriteOptions{Format: movie.StableRetro})
	check(t, err)
	if memberOf(t, data, "Core.bin") != "" || !strings.Contains(memberOf(t, data, "Header.txt"), "GameName Test-Nes-v0\n") {
		t.Error("the movie has nestopia's state, or a name that stable-retro cannot have")
	}
	_, _, err = exportMovie(t, s, "run", 5, WriteOptions{Format: movie.StableRetro})
	wantError(t, err, "its core is fceumm, which cannot load a state of nestopia", "--force")
	_, written, err := exportMovie(t, s, "run", 5, WriteOptions{Format: AnyBK2})
	if err != nil || !strings.Contains(strings.Join(written.Notes, "\n"), "only reel can play") {
		t.Errorf("got %q, %v", written.Notes, err)
	}
}
