package libretro_test

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
)

func write(tb testing.TB, name string, data []byte) string {
	path := filepath.Join(tb.TempDir(), name)
	must(tb, os.WriteFile(path, data, 0o644))
	return path
}

// zipped returns an archive of alternate names and contents.
func zipped(tb testing.TB, files ...string) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for i := 0; i < len(files); i += 2 {
		w, err := z.Create(files[i])
		must(tb, err)
		_, err = w.Write([]byte(files[i+1]))
		must(tb, err)
	}
	must(tb, z.Close())
	return b.Bytes()
}

func wantError(tb testing.TB, err error, want string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		tb.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestZippingChangesNeitherNameNorHash(t *testing.T) {
	const hash = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	for name, data := range map[string][]byte{
		"Jeu d'été.NES": []byte("abc"),
		"plain.zip":     zipped(t, "Jeu d'été.NES", "abc"),
		"misnamed.nes":  zipped(t, `roms\Jeu d'été.NES`, "abc"),
		"mac.ZIP":       zipped(t, "a/", "", "a/Jeu d'été.NES", "abc", "__MACOSX/a/._Jeu d'été.NES", "x", "read me.txt", "x", "patch.bin", "x"),
	} {
		rom, err := libretro.ReadROM(write(t, name, data))
		if err != nil || rom.Name != "Jeu d'été.NES" || rom.Hash() != hash {
			t.Errorf("%s gave %q, %s, %v", name, rom.Name, rom.Hash(), err)
		}
	}
}

func TestBadArchivesAreExplained(t *testing.T) {
	claiming := func(size uint64) []byte {
		var b bytes.Buffer
		z := zip.NewWriter(&b)
		w, err := z.CreateRaw(&zip.FileHeader{Name: "a.nes", UncompressedSize64: size, CompressedSize64: 4})
		must(t, err)
		_, err = w.Write([]byte("abcd"))
		must(t, err)
		must(t, z.Close())
		return b.Bytes()
	}
	whole := zipped(t, "a.nes", "abc")
	for want, data := range map[string][]byte{
		`no ROM (it has "readme.txt")`: zipped(t, "readme.txt", "x"),
		"no ROM (it has no files)":     zipped(t),
		`2 ROMs ("a.nes", "b.gb")`:     zipped(t, "a.nes", "x", "b.gb", "y"),
		"cut short":                    whole[:len(whole)-9],
		"limit of 512 MiB":             claiming(1 << 40),
		"is damaged":                   claiming(2),
		"is empty":                     zipped(t, "a.nes", ""),
	} {
		_, err := libretro.ReadROM(write(t, "game.zip", data))
		wantError(t, err, want)
	}
}

func FuzzReadROM(f *testing.F) {
	f.Add(zipped(f, "dir/a.nes", "abc", "b.txt", "x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		rom, err := libretro.ReadROM(write(t, "game.zip", data))
		if err == nil && (len(rom.Data) == 0 || strings.ContainsAny(rom.Name, `/\`)) {
			t.Errorf("read %d bytes named %q", len(rom.Data), rom.Name)
		}
	})
}

func TestARecordingCannotNameAPath(t *testing.T) {
	if name, err := libretro.CoreName(emu.Info{Name: "libretro/bsnes_mercury_performance"}); name != "bsnes_mercury_performance" {
		t.Errorf("got %q, %v", name, err)
	}
	for _, name := range []string{
		"", "arena", "mgba", "libretro/", "libretro/..", "libretro/../x", "libretro//tmp/x", "libretro/x.so",
		`libretro/a\b`, "libretro/c:x", "libretro/x\n", "libretro/x\x00", "libretro/" + strings.Repeat("x", 100),
	} {
		if core, err := libretro.CoreName(emu.Info{Name: name}); err == nil {
			t.Errorf("%q gave the core %q", name, core)
		}
	}
}
