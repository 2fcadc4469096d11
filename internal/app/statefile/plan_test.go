package statefile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// folderOf makes files from "name=content", or from a name alone for a state.
func folderOf(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, file := range files {
		name, content, ok := strings.Cut(file, "=")
		if !ok {
			content = string(state)
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func describe(p Plan) string {
	var parts []string
	for _, s := range p.States {
		parts = append(parts, fmt.Sprint(s.Name, "@", s.Frame))
	}
	for _, sub := range p.Folders {
		parts = append(parts, filepath.ToSlash(sub.Dir[len(p.Dir)+1:])+"("+describe(sub)+")")
	}
	for _, s := range p.Skipped {
		parts = append(parts, "["+filepath.ToSlash(s.Name)+": "+s.Why+"]")
	}
	return strings.Join(parts, " ")
}

func TestPlans(t *testing.T) {
	for want, files := range map[string][]string{
		"": {},
		"0.state@0 90.STATE@90 000000000120.state@120":    {"000000000120.state", "0.state", "90.STATE"},
		"05.state@0 5.state@1":                            {"5.state", "05.state"},
		"5.state@0 last.state@1":                          {"5.state", "last.state"},
		"G.state@0 G.state.auto@1 G.state2@2 g.state10@3": {"g.state10", "G.state2", "G.state.auto", "G.state"},
		"a.json@0 b.json@1 [README: text]":                {"a.json={}", "b.json={}", "README=hi"},
		"a.bin@0 b.bin@1 c.txt@2 [run.json: text]":        {"a.bin", "b.bin=text", "c.txt", "run.json={}"},
		"7.state@7 8.state@8":                             {"7.state=NES\x1a", "8.state=text"},
		"7.state@7 old(1.state@1) old/a/b(2.state@2)":     {"7.state", "old/1.state", "old/a/b/2.state"},
		"ep2(30.state@30) ep10(x@0) ep10/deep(y@0) [.reel: a hidden folder] [pics/a.png: a picture] [info.yaml: text]": {
			"ep10/x", "ep10/deep/y", "ep2/30.state", "pics/a.png", ".reel/manifest", "info.yaml=a: b",
		},
		"a.state@0 [cheats/a.cht: text]":              {"a.state", "cheats/a.cht=cheats = 0"},
		"a.state@0 [kept: a store]":                   {"a.state", "kept/manifest", "kept/packs/1.pack"},
		"Game.state1@0 other.bin@1 [game.bin: a ROM]": {"game.bin", "Game.state1", "other.bin"},
		"[d.cue: a ROM] [d (Track 2).bin: a ROM]":     {"d.cue=FILE", "d (Track 2).bin"},
		"a.p2s@0 a.p2s.backup@1 b.ss1@2 c.State@3 d.sav@4 e.zip@5": {
			"a.p2s=PK\x03\x04", "a.p2s.backup=PK\x03\x04", "b.ss1=" + pngMagic, "c.State=PK\x03\x04BizState", "d.sav=DUCC\x00",
			"e.zip=" + string(zipOf(t, zip.Store, 1, "e.state")),
		},
	} {
		p, err := PlanFolder(folderOf(t, files...))
		if err != nil || describe(p) != want {
			t.Errorf("%v\n got %s\nwant %s", err, describe(p), want)
		}
	}
	_, err := PlanFolder(filepath.Join(t.TempDir(), "missing"))
	if !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing folder: %v", err)
	}
}

func TestFilesThatAreNotStatesAreSkippedWithAReason(t *testing.T) {
	for file, want := range map[string]string{
		"1.state.png":                  "a picture",
		"shot=\x89PNG\r\n\x1a\n":       "a picture",
		".DS_Store":                    "the system",
		"Thumbs.db":                    "the system",
		"._1.state":                    "the system",
		"notes.txt=\xff\xfeh\x00i\x00": "text",
		"1.state=":                     "empty",
		"game.bin=NES\x1a":             "a ROM",
		"game.SFC":                     "a ROM",
		"game.srm":                     "a battery save",
		"run=version 3\r\n":            "a movie",
		"run.bk2":                      "a movie",
		"game.sav":                     "a battery save",
		"Game.SaveRAM.bak":             "a battery save",
		"card.mcd":                     "a battery save",
		"rom.md":                       "a ROM",
		"rom.xyz":                      "a ROM",
		"game.sms.gz":                  "a ROM",
		"notes.md=# Notes":             "text",
		"game.zip=PK\x03\x04":          "a zip archive",
		"sonic.bin=" + strings.Repeat("\x00", 0x100) + "SEGA GENESIS": "a ROM",
	} {
		dir := folderOf(t, file, "30.state="+string(gzipOf(state)))
		p, err := PlanFolder(dir)
		if err != nil || len(p.States) != 1 || !p.Numbered || len(p.Skipped) != 1 || !strings.Contains(p.Skipped[0].Why, want) {
			t.Fatalf("%q: %s, %v", file, describe(p), err)
		}
		_, _, err = ReadFile(filepath.Join(dir, p.Skipped[0].Name))
		believed := slices.Contains(strings.Fields("game.sav Game.SaveRAM.bak card.mcd rom.md rom.xyz game.sms.gz"), file)
		if believed && err != nil || !believed && !errors.Is(err, ErrNotState) {
			t.Errorf("reading %q: %v", file, err)
		}
		got, _, err := ReadFile(filepath.Join(dir, p.States[0].Name))
		if err != nil || !bytes.Equal(got, state) {
			t.Errorf("reading the state: %v", err)
		}
	}
}

func TestLinksNeitherRenameAFolderNorBringInTheTreesNeighbours(t *testing.T) {
	for _, c := range []struct{ link, to, want string }{
		{"nes/up", "..", "[nes/up: a link back up the tree]"},
		{"out", "..", "[out: a link back up the tree]"},
		{"current", "nes", "[current: another way into a folder of the tree]"},
		{"loop", "loop", "[loop: a link to nothing]"},
		{"inside", "nes/1.state/x", "[inside: a link to nothing]"},
		{"card", "../other", "card(2.state@2)"},
	} {
		dir := filepath.Join(folderOf(t, "saves/nes/1.state", "other/2.state"), "saves")
		if err := os.Symlink(c.to, filepath.Join(dir, c.link)); err != nil {
			t.Skip(err)
		}
		p, err := PlanFolder(dir)
		if err != nil || describe(p) != "nes(1.state@1) "+c.want {
			t.Errorf("%s: got %s, %v", c.link, describe(p), err)
		}
	}
}

func TestWhatToolsLeaveBesideStatesIsNotTaken(t *testing.T) {
	p, err := PlanFolder(folderOf(t, "a.state", "a.state~", "a.sav~", "a.nes.orig", "a.nes.part", "a.ips", ".syncthing.a.state.tmp", "lost+found/#12"))
	if err != nil || len(p.Folders) != 0 || fmt.Sprint(p.States) != "[{a.state 0} {a.state~ 1}]" {
		t.Errorf("got %s, %v", describe(p), err)
	}
}

func FuzzNaturalOrder(f *testing.F) {
	f.Add("a2", "A10", "a010")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		ab := CompareNames(a, b)
		if ab != -CompareNames(b, a) || (ab == 0) != (a == b) || ab < 0 && CompareNames(b, c) < 0 && CompareNames(a, c) >= 0 {
			t.Errorf("%q, %q and %q have no one order", a, b, c)
		}
	})
}

func TestFirmwareIsNotTaken(t *testing.T) {
	firmware := strings.Fields("gba_bios.bin bios_CD_U.bin bios7.bin SCPH1001.BIN scph-70012.bin firmware.bin dc_flash.bin cgb_boot.bin BIOS/mpr-17933.bin")
	p, err := PlanFolder(folderOf(t, append(firmware, "bios.state1", "bioshock.bin", "boot.bin", "BIOS/menu.state")...))
	want := "bios.state1@0 bioshock.bin@1 boot.bin@2 BIOS(menu.state@0) ["
	if got := describe(p); err != nil || !strings.HasPrefix(got, want) || strings.Count(got, ": firmware]") != len(firmware) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAStateThatAFolderTakesByItsFirstBytesIsOneWhenGivenAlone(t *testing.T) {
	for _, magic := range stateMagics {
		if !Announces("game_1.sav", []byte(magic+"\x00")) {
			t.Errorf("%s is not known", magic)
		}
	}
}
