package libretro

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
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
	Data []byte
}

// Hash identifies the game, as [emu.Info.ROMHash] does. Zipping does not change it.
func (r ROM) Hash() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(r.Data)) }

// ReadROM reads a ROM of at most 512 MiB from a file, or from a zip archive
// that holds one ROM. It needs neither a core nor cgo.
func ReadROM(path string) (ROM, error) {
	data, err := readFile(path)
	if err != nil {
		return ROM{}, fmt.Errorf("reading the ROM: %w", err)
	}
	rom := ROM{Name: filepath.Base(path), Data: data}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || extension(path) == "zip" {
		if rom, err = unzip(data); err != nil {
			return ROM{}, fmt.Errorf("reading the ROM in %s: %w", path, err)
		}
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

func unzip(archive []byte) (ROM, error) {
	z, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if z == nil { // an insecure name comes with an error too, but names are not used as paths
		return ROM{}, fmt.Errorf("the archive is damaged or cut short: %w", err)
	}
	f, err := chooseROM(z.File)
	if err != nil {
		return ROM{}, err
	}
	if f.UncompressedSize64 > maxFile {
		return ROM{}, tooLarge(fmt.Sprintf("%q", f.Name))
	}
	if f.Flags&1 != 0 {
		return ROM{}, fmt.Errorf("%q is protected by a password; unzip it first", f.Name)
	}
	r, err := f.Open()
	if err != nil {
		return ROM{}, fmt.Errorf("%q: %w; unzip it first", f.Name, err)
	}
	defer r.Close()
	data, err := io.ReadAll(r) // the reader stops at the declared size
	if err != nil {
		return ROM{}, fmt.Errorf("%q is damaged: %w", f.Name, err)
	}
	return ROM{Name: baseName(f), Data: data}, nil
}

func baseName(f *zip.File) string { return path.Base(strings.ReplaceAll(f.Name, `\`, "/")) }

// clutter is the extensions of what is packed beside ROMs.
var clutter = strings.Fields("txt nfo diz md pdf htm html url xml json ini db png jpg jpeg gif sav srm ips bps zip")

// chooseROM returns the one file of a known console, or else the one file that may be a ROM.
func chooseROM(files []*zip.File) (*zip.File, error) {
	var known, possible []*zip.File
	for _, f := range files {
		name := baseName(f)
		switch ext := extension(name); {
		case f.FileInfo().IsDir() || strings.HasPrefix(name, "."):
		case systemOf(ext) != nil:
			known = append(known, f)
		case ext != "" && !slices.Contains(clutter, ext):
			possible = append(possible, f)
		}
	}
	if len(known) == 0 {
		known = possible
	}
	switch {
	case len(known) == 1:
		return known[0], nil
	case len(known) > 1:
		return nil, fmt.Errorf("the archive holds %d ROMs (%s); unzip the one you want", len(known), someNames(known))
	}
	return nil, fmt.Errorf("the archive holds no ROM (it has %s)", someNames(files))
}

func someNames(files []*zip.File) string {
	if len(files) == 0 {
		return "no files"
	}
	var names []string
	for i, f := range files {
		if i == 5 {
			names = append(names, "...")
			break
		}
		names = append(names, fmt.Sprintf("%.80q", f.Name))
	}
	return strings.Join(names, ", ")
}
