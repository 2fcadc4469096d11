package movie

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// The members of a .bk2 that are read.
const (
	bk2Header = "Header.txt"
	bk2Log    = "Input Log.txt"
	bk2State  = "Core.bin"
)

// Other members are kept for export within these limits.
const (
	maxKeptFiles = 32
	maxKeptSize  = 1 << 20
)

// An archive is the files in a zip, known by their base names so that a movie
// that was unpacked and zipped again with its folder still reads.
type archive []*zip.File

func baseName(f *zip.File) string { return path.Base(strings.ReplaceAll(f.Name, `\`, "/")) }

func openArchive(data []byte) (archive, error) {
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name becomes a path
		return nil, fmt.Errorf("%w or damaged: it starts as a zip archive and lacks the end of one", ErrCutOff)
	}
	var a archive
	left := uint64(MaxSize)
	for _, f := range r.File {
		if f.UncompressedSize64 > left {
			return nil, tooLarge("what the archive expands to")
		}
		left -= f.UncompressedSize64
		if !f.FileInfo().IsDir() && !strings.HasPrefix(baseName(f), ".") {
			a = append(a, f)
		}
	}
	return a, nil
}

func (a archive) find(name string) *zip.File {
	for _, f := range a {
		if strings.EqualFold(baseName(f), name) {
			return f
		}
	}
	return nil
}

// unzip reads a member. The zip package holds it to the size that it declares.
func unzip(f *zip.File) ([]byte, error) {
	r, err := f.Open()
	if err != nil {
		return nil, damaged(excerpt(f.Name), err)
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, damaged(excerpt(f.Name), err)
	}
	return data, nil
}

func (a archive) text(name string) (text, error) {
	f := a.find(name)
	if f == nil {
		return "", fmt.Errorf("%w: it is a zip archive without %q", ErrNotMovie, name)
	}
	data, err := unzip(f)
	if err != nil {
		return "", err
	}
	t, err := readText(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return t, nil
}

func parseZip(data []byte, outermost bool) (*Movie, error) {
	a, err := openArchive(data)
	if err != nil {
		return nil, err
	}
	if a.find(bk2Log) != nil || !outermost {
		return parseBK2(a)
	}
	movies := slices.DeleteFunc(slices.Clone(a), func(f *zip.File) bool {
		return !slices.Contains([]string{".bk2", ".fm2", ".replay"}, strings.ToLower(path.Ext(f.Name)))
	})
	switch len(movies) {
	case 0:
		return parseBK2(a)
	case 1:
		if data, err = unzip(movies[0]); err != nil {
			return nil, err
		}
		return parse(data, false)
	}
	return nil, fmt.Errorf("the zip archive holds %d movies: unpack it first", len(movies))
}

func parseBK2(a archive) (*Movie, error) {
	log, err := a.text(bk2Log)
	if err != nil {
		return nil, err
	}
	header, err := a.text(bk2Header)
	if err != nil {
		return nil, err
	}
	m := new(Movie)
	if err := m.readBK2Header(header); err != nil {
		return nil, err
	}
	if err := m.readBK2Members(a); err != nil {
		return nil, err
	}
	var columns logReader = &bizHawkLog{m: m}
	if m.Format == StableRetro {
		columns = newRetroLog(m)
	}
	if err := m.readLog(log, columns); err != nil {
		return nil, fmt.Errorf("%s: %w", bk2Log, err)
	}
	return m, nil
}

func (m *Movie) readBK2Header(header text) error {
	for _, line := range header.lines() {
		if err := m.Fields.addLine(line); err != nil {
			return err
		}
	}
	fs := m.Fields
	m.Format = BizHawk
	if strings.EqualFold(fs.Get("MovieVersion"), "Retro") {
		m.Format = StableRetro
	}
	m.System, m.Game, m.Author = systemNamed(fs.Get("Platform")).name, fs.Get("GameName"), fs.Get("Author")
	if m.System == "GB" && fs.flag("IsCGBMode") {
		m.System = "GBC"
	}
	if sum := cmp.Or(fs.Get("SHA1"), fs.Get("MD5")); sum != "" {
		var ok bool
		m.ROM, ok = hashFromHex(sum)
		if !ok {
			m.note("the ROM cannot be checked: the movie's hash of it, %q, is not a hash", excerpt(sum))
		}
	}
	if fs.flag("StartsFromSavestate") && m.Format == BizHawk {
		m.cannotPlayAt(0, "a start from a BizHawk save state, which no libretro core can load")
	}
	if fs.flag("StartsFromSaveRam") {
		m.cannotPlayAt(0, "a start from a battery save")
	}
	m.PAL = fs.flag("PAL")
	if m.PAL {
		m.note(palNote)
	}
	return nil
}

const palNote = "the movie was made on a PAL console, so the core must run as one"

func (m *Movie) readBK2Members(a archive) error {
	var state *zip.File
	if m.Format == StableRetro {
		state = a.find(bk2State)
		if state == nil || state.UncompressedSize64 == 0 {
			m.note("the movie has no start state (%s), so it is played from power-on", bk2State)
		}
	}
	var left []string
	header, log := a.find(bk2Header), a.find(bk2Log)
	for _, f := range a {
		name := baseName(f)
		if f == header || f == log {
			continue
		}
		_, twice := m.Files[name]
		if f != state && (twice || reservedMember(name) || f.UncompressedSize64 > maxKeptSize || len(m.Files) == maxKeptFiles) {
			left = append(left, excerpt(name))
			continue
		}
		data, err := unzip(f)
		switch {
		case err != nil:
			return err
		case f != state:
			if m.Files == nil {
				m.Files = map[string][]byte{}
			}
			m.Files[name] = data
		case len(data) > 0:
			m.Start = data
		}
	}
	if len(left) > 0 {
		m.note("%d of the archive's files will not be kept: %s", len(left), strings.Join(left[:min(len(left), 5)], ", "))
	}
	return nil
}

// reservedMember reports whether a name must not be carried into an export: it
// is one that export writes, part of a foreign start state, or not a plain name.
func reservedMember(name string) bool {
	stem, _, _ := strings.Cut(strings.ToLower(name), ".")
	return slices.Contains([]string{"", "header", "input log", "core", "coretext", "moviesaveram", "saveram"}, stem) ||
		strings.ContainsAny(name, `/\:`)
}

// A logReader reads the lines of one flavour of input log into a movie.
type logReader interface {
	keys(line string) error
	frame(line string) error
}

func (m *Movie) readLog(log text, r logReader) error {
	var opened, closed bool
	for number, line := range log.lines() {
		var err error
		switch {
		case closed:
			err = fmt.Errorf("%q comes after the end of the log", excerpt(line))
		case line[0] == '|' && (len(line) == 1 || line[len(line)-1] != '|'):
			err = fmt.Errorf("%w or damaged: the frame does not end with |", ErrCutOff)
		case line[0] == '|':
			err = r.frame(line)
		case strings.EqualFold(line, "[Input]"):
			opened = true
		case strings.EqualFold(line, "[/Input]"):
			closed = true
		case m.Frames.Len() > 0:
			err = fmt.Errorf("%q is not a frame", excerpt(line))
		default:
			err = r.keys(line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if opened && !closed {
		m.note("the input log lacks its closing line, so it may be cut off")
	}
	return nil
}
