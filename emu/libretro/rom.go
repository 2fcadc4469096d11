package libretro

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxFile bounds a ROM, zipped or not, and a core.
const maxFile = 512 << 20

// A ROM is a game.
type ROM struct {
	// Name is the file's name without its folder: for a zipped ROM, the name inside the archive.
	Name string
	// Data is the file as it is. Of a game of several files, it is the one that was named.
	Data []byte

	several *content // the game, if it has several files
	archive *archive // the zip file that it came in, if any
	notOne  error    // why only a core that opens the archive itself can run it
}

// Hash identifies the game, as [emu.Info.ROMHash] does. It covers all the game's
// files. Neither zipping it nor a copier's header changes it.
func (r ROM) Hash() string { return r.content().hash() }

// Matches reports whether a recording with that [emu.Info.ROMHash] is of this
// game. Ask it and not Hash, since a core may take a zip archive as a whole.
func (r ROM) Matches(hash string) bool {
	_, ok := r.contentWith(hash)
	return ok
}

// ReadROM reads a ROM of at most 512 MiB from a file, or from a zip archive
// that holds one ROM. The file may also be an arcade game's archive, or a .cue,
// .gdi, .ccd or .m3u, whose files must be in its folder or below. It needs
// neither a core nor cgo.
func ReadROM(path string) (ROM, error) {
	data, err := readFile(path)
	if err != nil {
		return ROM{}, fmt.Errorf("reading the ROM: %w", err)
	}
	rom := ROM{Name: filepath.Base(path), Data: data}
	switch ext := extension(path); {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")) || ext == "zip":
		if rom, err = unzip(rom.Name, data); err != nil {
			return ROM{}, fmt.Errorf("reading the ROM in %s: %w", path, err)
		}
	case slices.Contains(sheetExtensions, ext):
		s, at, err := shelfOf(path)
		if err == nil {
			rom.several, err = gather(s, at, data)
		}
		if err != nil {
			return ROM{}, fmt.Errorf("reading the game: %w", err)
		}
	case ext == "toc":
		return ROM{}, fmt.Errorf("%s is a cdrdao sheet, which cannot be read; toc2cue makes a .cue of it", path)
	}
	if len(rom.Data) == 0 {
		return ROM{}, fmt.Errorf("the ROM %s is empty", path)
	}
	return rom, nil
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", path)
	case info.Size() > maxFile:
		return nil, tooLarge(path)
	}
	return os.ReadFile(path)
}

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFile>>20)
}

// extension returns name's extension in lower case, without the dot.
func extension(name string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
}
