package libretro_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/testrom"
)

// folder writes alternate names and contents, and returns the path of the first.
func folder(tb testing.TB, files ...string) string {
	dir := tb.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(tb, os.MkdirAll(filepath.Dir(path), 0o777))
		must(tb, os.WriteFile(path, []byte(files[i+1]), 0o666))
	}
	return filepath.Join(dir, files[0])
}

func identity(t *testing.T, path string) string {
	t.Helper()
	rom, err := libretro.ReadROM(path)
	must(t, err)
	return rom.Hash()
}

func headered(game []byte) []byte { return append(bytes.Repeat([]byte{0, 4}, 256), game...) }

func TestAGameIsTheSameWithACopiersHeader(t *testing.T) {
	megaDrive, interleaved := make([]byte, 32<<10), make([]byte, 32<<10)
	copy(megaDrive[0x100:], "SEGA MEGA DRIVE")
	copy(interleaved[0x80:], "EAMG RV")
	copy(interleaved[0x2080:], "SG EADIE")
	disk := []byte("\x01*NINTENDO-HVC*")
	for name, c := range map[string]struct{ bare, file []byte }{
		"a.smc": {testrom.Build("SNES"), nil}, "a.SWC": {testrom.Build("SNES"), nil}, "a.gb": {testrom.Build("GB"), nil},
		"odd.smc": {append(testrom.Build("SNES"), make([]byte, 256)...), nil}, "odd.gb": {append(testrom.Build("GB"), 1), nil},
		"a.pce": {megaDrive, nil}, "a.sms": {megaDrive, nil}, "a.md": {megaDrive, nil},
		"a.smd": {megaDrive, headered(interleaved)},
		"a.fds": {disk, append([]byte("FDS\x1a\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"), disk...)},
	} {
		if c.file == nil {
			c.file = headered(c.bare)
		}
		want := fmt.Sprintf("sha256:%x", sha256.Sum256(c.bare))
		if identity(t, write(t, name, c.file)) != want || identity(t, write(t, "z.zip", zipped(t, name, string(c.file)))) != want || identity(t, write(t, name, c.bare)) != want {
			t.Errorf("%s is another game with a header", name)
		}
	}
	for name, system := range map[string]string{"a.smc": "SNES", "a.fig": "SNES", "a.gb": "GB"} {
		bare, m := open(t, testrom.Path(t, system)), open(t, write(t, name, headered(testrom.Build(system))))
		hold(t, bare, first(pad.A), 10)
		hold(t, m, first(pad.A), 10)
		if look(m) != look(bare) || peek(m, testrom.Frames) == 0 {
			t.Errorf("%s runs differently with a header", name)
		}
	}
}

func TestAGameThatMerelyHasTheSizeKeepsItsStart(t *testing.T) {
	for name, data := range map[string][]byte{
		"a.sfc": append(testrom.Build("SNES"), make([]byte, 512)...),
		"a.bin": bytes.Repeat([]byte{1}, 16<<10+512),
	} {
		if !bytes.Equal(libretro.ROM{Name: name, Data: data}.Bare(), data) {
			t.Errorf("%s lost its start", name)
		}
	}
}

const twoTracks = "FILE \"one.bin\" BINARY\n  TRACK 01 MODE1/2352\n    INDEX 01 00:00:00\nFILE \"two é.bin\" BINARY\n  TRACK 02 AUDIO\n    INDEX 01 00:00:00\n"

func disc(tb testing.TB, cue string) string {
	return folder(tb, "My Game.cue", cue, "one.bin", "\x01", "two é.bin", "\x02\x04")
}

func TestACoreFindsEveryFileOfAGame(t *testing.T) {
	o := puppet(t)()
	playlist := []string{
		"all.m3u", "#EXTM3U\r\ncd1\\a.cue|The first\r\nb.pup\r\n", "b.pup", "\x10",
		"cd1/a.cue", twoTracks, "cd1/one.bin", "\x01", "cd1/two é.bin", "\x02\x04",
	}
	for rom, want := range map[string][2]byte{
		disc(t, twoTracks):                        {7, 3},
		folder(t, playlist...):                    {0x17, 5},
		write(t, "a.zip", zipped(t, playlist...)): {0x17, 5},
	} {
		o.ROM = rom
		m := testrom.Open(t, o)
		hold(t, m, pad.Input{Power: true}, 1)
		if got := [2]byte{peek(m, testrom.PuppetBytes), peek(m, testrom.PuppetFiles)}; got != want || m.Info().ROMHash != identity(t, rom) {
			t.Errorf("%s: the core's sum and count are %v, want %v", rom, got, want)
		}
	}
}

func TestAGamesIdentityCoversEveryFileAndNoName(t *testing.T) {
	want := identity(t, disc(t, twoTracks))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoTracks)
	must(t, err)
	for _, same := range []string{
		disc(t, "\ufeff"+strings.ReplaceAll(twoTracks, "\n", " \r\n")), disc(t, strings.ReplaceAll(twoTracks, "\n", "\r")), disc(t, wide),
		disc(t, "REM ripped by me\nTITLE \"/a/b\"\nCDTEXTFILE \"../text\"\n"+strings.ToLower(twoTracks)),
		disc(t, strings.Replace(twoTracks, "é", "e\u0301", 1)), disc(t, "TITLE \"Pok\xe9mon\"\r\n"+twoTracks),
		disc(t, strings.Replace(twoTracks, `"one.bin"`, `ONE.BIN`, 1)),
		disc(t, strings.Replace(twoTracks, "one.bin", `C:\rips\one.bin`, 1)),
		folder(t, "b.CUE", strings.Replace(twoTracks, "one", `Sub\1`, 1), "sub/1.bin", "\x01", "two é.bin", "\x02\x04"),
		write(t, "a.zip", zipped(t, "d/a.cue", twoTracks, "d/one.bin", "\x01", "d/two é.bin", "\x02\x04", "read me.txt", "x")),
	} {
		if identity(t, same) != want {
			t.Errorf("%s is another game", same)
		}
	}
	seen := []string{want}
	for _, other := range []string{
		folder(t, "a.cue", twoTracks, "one.bin", "\x01", "two é.bin", "\x02\x05"),
		folder(t, "a.cue", twoTracks, "one.bin", "\x01", "two é.bin", "\x02\x04", "a.sbi", "x"),
		disc(t, strings.Replace(twoTracks, "00:00:00", "00:02:00", 1)),
		folder(t, "a.gdi", "1\n1 0 4 2352 \"a b.bin\" 0\n", "a b.bin", "1"), folder(t, "a.gdi", "1\n1 0 4 2352 a.bin 0\n", "a.bin", "2"),
		folder(t, "a.ccd", "[CloneCD]\n", "a.img", "1", "a.sub", "1"), folder(t, "a.ccd", "[CloneCD]\n", "a.img", "1", "a.sub", "2"),
	} {
		hash := identity(t, other)
		if slices.Contains(seen, hash) {
			t.Errorf("%s is taken for an earlier game", other)
		}
		seen = append(seen, hash)
	}
}

func TestASheetReachesNothingOutsideItsFolder(t *testing.T) {
	naming := func(name string) string { return fmt.Sprintf("FILE \"%s\" BINARY\n", name) }
	private := write(t, "private.bin", []byte("x"))
	linked := folder(t, "a.cue", naming("link.bin"))
	must(t, os.Symlink(private, filepath.Join(filepath.Dir(linked), "link.bin")))
	for _, c := range [][2]string{
		{folder(t, "in/a.cue", naming("../private.bin"), "private.bin", "x"), "outside the game's folder"},
		{folder(t, "in/a.m3u", `sub\..\..\private.bin`, "private.bin", "x"), "outside the game's folder"},
		{folder(t, "in/a.m3u", "b.cue", "in/b.cue", naming("../private.bin"), "private.bin", "x"), "line 1 of b.cue"},
		{folder(t, "a.cue", naming(private)), "is missing from the game's folder"},
		{linked, "cannot be read within the game's folder"},
		{folder(t, "a.cue", naming("sub"), "sub/b", "x"), "is not a file"},
		{folder(t, "a.m3u", "a.m3u"), "a list of files itself"},
		{folder(t, "a.m3u", "b.toc", "b.toc", naming(private)), "a list of files itself"},
		{folder(t, "a.cue", "TRACK 01 AUDIO "+naming(private)), "does not belong in a cue sheet"},
		{disc(t, strings.Replace(twoTracks, "é", "\xe9", 1)), "save the sheet as UTF-8"},
		{write(t, "a.zip", zipped(t, "\x82/a.cue", naming("b.bin"), "\x82/b.bin", "x")), "unzip the archive first"},
		{folder(t, "a.cue", "REM nothing\n"), "names no file"},
		{folder(t, "a.cue", "\x00\x01"), "is not text"},
		{folder(t, "a.ccd", "[CloneCD]"), `"a.img" is missing`},
		{folder(t, "a.m3u", strings.Repeat("b.bin\n", 1000), "b.bin", "x"), "at most 999 files"},
	} {
		_, err := libretro.ReadROM(c[0])
		wantError(t, err, c[1])
	}
}

func TestAnArcadeCoreGetsTheArchiveUnderItsName(t *testing.T) {
	o := puppet(t)()
	run := func(name string, files ...string) string {
		o.ROM = write(t, name, zipped(t, files...))
		m := testrom.Open(t, o)
		if told := m.RAM()[0].Data[testrom.PuppetName:]; !bytes.HasPrefix(told, []byte(name+"\x00")) {
			t.Errorf("the core was given %q", told)
		}
		rom, err := libretro.ReadROM(o.ROM)
		if err != nil || !rom.Matches(m.Info().ROMHash) {
			t.Errorf("%s is not the game that it runs as (%v)", name, err)
		}
		return m.Info().ROMHash
	}
	want := run("pac.zip", "a.6e", "1", "b.6f", "2")
	if run("pac.zip", "b.6f", "2", "a.6e", "1", "__MACOSX/._a.6e", "x") != want {
		t.Error("packing the chips anew makes another game")
	}
	if run("pac.zip", "a.6e", "1", "b.6f", "3") == want || run("puck.zip", "a.6e", "1", "b.6f", "2") == want || run("pac.zip", "a.6e", "1") == want {
		t.Error("other chips, or another name, make the same game")
	}
	o.ROM = write(t, "pac.zip", zipped(t, "a.6e", "1", "b.6f", "2"))
	for core, want := range map[string]string{"": "if it is an arcade game say which core", "nestopia": "holds 2 ROMs"} {
		o.Core = core
		_, err := libretro.Open(o)
		wantError(t, err, want)
	}
}

func FuzzSheet(f *testing.F) {
	f.Add("cue", twoTracks)
	f.Add("m3u", "one.bin\n")
	f.Add("gdi", "1\n1 0 4 2352 one.bin 0\n")
	f.Fuzz(func(t *testing.T, ext, text string) {
		rom, err := libretro.ReadROM(write(t, "a.zip", zipped(t, "a."+fmt.Sprintf("%.4s", ext), text, "one.bin", "1", "two é.bin", "2")))
		if err == nil && !rom.Matches(rom.Hash()) {
			t.Error("a game is not itself")
		}
	})
}
