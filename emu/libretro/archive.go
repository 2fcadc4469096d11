package libretro

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// An archive is a zip file. Most hold a ROM. An arcade game's is the game
// itself, with a file for each chip: its core opens it, and knows it by its name.
type archive struct {
	name string
	data []byte
	*zip.Reader
}

// content returns the archive as one game. Its identity is its name and its
// files, however they were packed.
func (a *archive) content() (content, error) {
	var lines []string
	var total uint64
	for _, f := range a.File {
		if isHidden(f) {
			continue
		}
		total += min(f.UncompressedSize64, maxUnzipped+1)
		if total > maxUnzipped {
			return content{}, fmt.Errorf("%s holds more than the limit of %d GiB", a.name, uint64(maxUnzipped)>>30)
		}
		r, err := openMember(f)
		if err != nil {
			return content{}, err
		}
		line, err := listingLine(baseName(f), r)
		r.Close()
		if err != nil {
			return content{}, fmt.Errorf("%q is damaged: %w", f.Name, err)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return content{name: a.name, data: a.data, listing: fmt.Sprintf("%q\n%s", a.name, strings.Join(lines, ""))}, nil
}

const maxUnzipped = 2 << 30

func openMember(f *zip.File) (io.ReadCloser, error) {
	if f.Flags&1 != 0 {
		return nil, fmt.Errorf("%q is protected by a password; unzip it first", f.Name)
	}
	r, err := f.Open()
	if err != nil {
		return nil, fmt.Errorf("%q: %w; unzip it first", f.Name, err)
	}
	return r, nil
}

func isHidden(f *zip.File) bool { return f.FileInfo().IsDir() || strings.HasPrefix(baseName(f), ".") }

// mayBeArcade says that the archive has chips in it, and no console's ROM.
func (a *archive) mayBeArcade() bool {
	some := false
	for _, f := range a.File {
		ext := extension(baseName(f))
		if !isHidden(f) && systemOf(ext) != nil {
			return false
		}
		some = some || !isHidden(f) && !slices.Contains(clutter, ext)
	}
	return some
}

func unzip(name string, data []byte) (ROM, error) {
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if z == nil { // an insecure name comes with an error too, but names are not used as paths
		return ROM{}, fmt.Errorf("the archive is damaged or cut short: %w", err)
	}
	a := &archive{name, data, z}
	f, notOne := chooseROM(z.File)
	if notOne != nil && a.mayBeArcade() {
		whole, err := a.content()
		return ROM{Name: name, Data: data, several: &whole, archive: a, notOne: notOne}, err
	}
	if notOne != nil {
		return ROM{}, notOne
	}
	if f.UncompressedSize64 > maxFile {
		return ROM{}, tooLarge(fmt.Sprintf("%q", f.Name))
	}
	r, err := openMember(f)
	if err != nil {
		return ROM{}, err
	}
	defer r.Close()
	rom := ROM{Name: baseName(f), archive: a}
	if rom.Data, err = io.ReadAll(r); err != nil { // the reader stops at the declared size
		return ROM{}, fmt.Errorf("%q is damaged: %w", f.Name, err)
	}
	if slices.Contains(sheetExtensions, extension(rom.Name)) {
		rom.several, err = gather(shelf{files: z}, path.Clean(strings.ReplaceAll(f.Name, `\`, "/")), rom.Data)
	}
	return rom, err
}

func baseName(f *zip.File) string { return path.Base(strings.ReplaceAll(f.Name, `\`, "/")) }

// clutter is the extensions of what is packed beside ROMs.
var clutter = strings.Fields("txt nfo diz md pdf htm html url xml json ini db png jpg jpeg gif sav srm ips bps zip")

// chooseROM returns the one file of a known console, or else the one playlist,
// or else the one sheet of a disc, or else the one file that may be a ROM.
func chooseROM(files []*zip.File) (*zip.File, error) {
	var known, playlists, discs, possible, megaDrive []*zip.File
	for _, f := range files {
		switch ext := extension(baseName(f)); {
		case isHidden(f):
		case systemOf(ext) != nil:
			known = append(known, f)
		case strings.HasPrefix(ext, "m3u"):
			playlists = append(playlists, f)
		case slices.Contains(sheetExtensions, ext):
			discs = append(discs, f)
		case ext != "" && !slices.Contains(clutter, ext):
			possible = append(possible, f)
		case ext == "md" && f.UncompressedSize64 >= 16<<10: // too long for Markdown
			megaDrive = append(megaDrive, f)
		}
	}
	for _, next := range [][]*zip.File{playlists, discs, possible, megaDrive} {
		if len(known) == 0 {
			known = next
		}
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
