package machines

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/replay"
)

// findROM returns the path of a recording's game: the chosen one if there is
// one, else where it was when recorded, else where another recording found it,
// else somewhere under $REEL_ROMS.
func findROM(chosen string, r replay.RecordingInfo, located func(hash string) []string) (string, error) {
	want := r.Header.Machine.ROMHash
	if chosen != "" {
		rom, err := libretro.ReadROM(chosen)
		if err == nil && want != "" && !rom.Matches(want) {
			err = fmt.Errorf("%w: %s was recorded with a different ROM (%.23s, and %s is %.23s)",
				replay.ErrWrongMachine, r.Name, want, chosen, rom.Hash())
		}
		return chosen, err
	}
	if r.ROMPath != "" && hasHash(r.ROMPath, want) {
		return r.ROMPath, nil
	}
	if located != nil {
		for _, path := range located(want) {
			if hasHash(path, want) {
				return path, nil
			}
		}
	}
	folders := os.Getenv("REEL_ROMS")
	for _, path := range candidates(filepath.SplitList(folders), r.ROMPath) {
		if hasHash(path, want) {
			return path, nil
		}
	}
	var clues string
	_, err := os.Stat(r.ROMPath)
	if err == nil {
		clues = fmt.Sprintf(": %s is now a different ROM", r.ROMPath)
	} else if r.ROMPath != "" {
		clues = fmt.Sprintf(": it is no longer at %s", r.ROMPath)
	}
	advice := "name its folder in $REEL_ROMS"
	if folders != "" {
		advice = "put it under $REEL_ROMS (" + folders + ")"
	}
	return "", fmt.Errorf("cannot find the ROM of %s (%.23q)%s; give --rom FILE, or %s", r.Name, want, clues, advice)
}

func hasHash(path, hash string) bool {
	rom, err := libretro.ReadROM(path)
	return err == nil && rom.Matches(hash)
}

// candidates lists the files under the folders, the likeliest first: hashing a
// whole collection takes a while, and a game that has moved seldom changes its name.
func candidates(folders []string, was string) []string {
	var named, alike, others []string
	for _, folder := range slices.DeleteFunc(folders, func(f string) bool { return f == "" }) {
		target, err := filepath.EvalSymlinks(folder)
		if err == nil {
			folder = target
		}
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // never fails
			switch {
			case err != nil || entry.IsDir(): // what cannot be read is passed over
			case entry.Name() == filepath.Base(was):
				named = append(named, path)
			case strings.EqualFold(filepath.Ext(path), filepath.Ext(was)):
				alike = append(alike, path)
			default:
				others = append(others, path)
			}
			return nil
		})
	}
	return slices.Concat(named, alike, others)
}
