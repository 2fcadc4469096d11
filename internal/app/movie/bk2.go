package movie

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// The members of a .bk2 that are read.
const (
	bk2Header  = "Header.txt"
	bk2Log     = "Input Log.txt"
	bk2State   = "Core.bin"
	bk2Battery = "MovieSaveRam.bin"
	bk2Version = "BizState 1.0"
)

// Other members are kept for export within these limits.
const (
	maxKeptFiles = 32
	maxKeptSize  = 1 << 20
)

// An archive is the files in a zip, known by their base names so that a movie
// that was unpacked and zipped again with its folder still reads.
type archive struct {
	ctx   context.Context
	files []*zip.File
}

func baseName(f *zip.File) string { return path.Base(strings.ReplaceAll(f.Name, `\`, "/")) }

func openArchive(s source) (archive, error) {
	a := archive{ctx: s.ctx}
	if s.file == nil { // a zip archive is read from its end
		data, err := s.all()
		if err != nil {
			return a, err
		}
		s = sourceOf(s.ctx, data)
	}
	r, err := zip.NewReader(s.file, s.size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name becomes a path
		return a, fmt.Errorf("%w or damaged: it starts as a zip archive and lacks the end of one", ErrCutOff)
	}
	left := uint64(MaxSize)
	for _, f := range r.File {
		if f.UncompressedSize64 > left {
			return a, tooLarge("what the archive expands to")
		}
		left -= f.UncompressedSize64
		if !f.FileInfo().IsDir() && !strings.HasPrefix(baseName(f), ".") {
			a.files = append(a.files, f)
		}
	}
	return a, nil
}

func (a archive) find(name string) *zip.File {
	for _, f := range a.files {
		if strings.EqualFold(baseName(f), name) {
			return f
		}
	}
	return nil
}

// member returns one of the files. The zip package holds it to the size that it declares.
func (a archive) member(f *zip.File) source {
	return source{ctx: a.ctx, size: int64(f.UncompressedSize64), name: excerpt(f.Name), expand: func() (io.Reader, error) { return f.Open() }}
}

func (a archive) require(name string) (source, error) {
	f := a.find(name)
	if f == nil {
		return source{}, fmt.Errorf("%w: it is a zip archive without %q", ErrNotMovie, name)
	}
	s := a.member(f)
	// Damage is told from bad lines by the checksum, which is at the end.
	_, err := io.Copy(io.Discard, s.reader())
	return s, err
}

func parseZip(s source, outermost bool) (*Movie, error) {
	a, err := openArchive(s)
	if err != nil {
		return nil, err
	}
	if a.find(bk2Log) != nil || !outermost {
		return parseBK2(a)
	}
	movies := slices.DeleteFunc(slices.Clone(a.files), func(f *zip.File) bool {
		return !slices.Contains([]string{".bk2", ".fm2", ".replay"}, strings.ToLower(path.Ext(f.Name)))
	})
	switch len(movies) {
	case 0:
		return parseBK2(a)
	case 1:
		inner, err := a.require(baseName(movies[0]))
		if err != nil {
			return nil, err
		}
		return parse(inner, false)
	}
	return nil, fmt.Errorf("the zip archive holds %d movies: unpack it first", len(movies))
}

func parseBK2(a archive) (*Movie, error) {
	log, err := a.require(bk2Log)
	if err != nil {
		return nil, err
	}
	header, err := a.require(bk2Header)
	if err != nil {
		return nil, err
	}
	m := new(Movie)
	if err := m.readBK2Header(header); err != nil {
		return nil, fmt.Errorf("%s: %w", bk2Header, err)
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
	if m.Format == BizHawk {
		var remarks []string
		m.Console, remarks = m.bizHawkConsole()
		m.Notes = append(m.Notes, remarks...)
	}
	return m, nil
}

func (m *Movie) readBK2Header(header source) error {
	if err := (text{header, isPaddedField}).eachLine(func(_ int, line string) error { return m.Fields.addLine(line) }); err != nil {
		return err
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
	return nil
}

// readBattery takes the save that a movie starts from, and returns its member.
func (m *Movie) readBattery(a archive) (*zip.File, error) {
	const zstdMagic, maxBattery = "\x28\xb5\x2f\xfd", 32 << 20
	f := cmp.Or(a.find(bk2Battery), a.find(bk2Battery+".zst"))
	if f == nil || f.UncompressedSize64 == 0 {
		m.cannotPlayAt(0, NoBattery.What)
		return f, nil
	}
	save, err := a.member(f).all()
	// BizHawk has compressed it since it began to put its version in movies.
	if err == nil && bytes.HasPrefix(save, []byte(zstdMagic)) {
		var z *zstd.Decoder
		if z, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBattery)); err != nil {
			return nil, err
		}
		defer z.Close()
		if save, err = z.DecodeAll(save, nil); err != nil {
			err = damaged(excerpt(f.Name), err)
		}
	}
	m.Battery = save
	return f, err
}

func (m *Movie) readBK2Members(a archive) (err error) {
	var state, battery *zip.File
	if m.Fields.flag("StartsFromSaveRam") {
		if battery, err = m.readBattery(a); err != nil {
			return err
		}
	}
	if m.Format == StableRetro {
		state = a.find(bk2State)
		if state == nil {
			m.note("the movie has no start state (%s), so it is played from power-on", bk2State)
		}
	}
	var left []string
	header, log := a.find(bk2Header), a.find(bk2Log)
	for _, f := range a.files {
		name := baseName(f)
		if f == header || f == log || f == battery {
			continue
		}
		_, twice := m.Files[name]
		if f != state && (twice || reservedMember(name) || f.UncompressedSize64 > maxKeptSize || len(m.Files) == maxKeptFiles) {
			left = append(left, excerpt(name))
			continue
		}
		data, err := a.member(f).all()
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

func (m *Movie) readLog(log source, r logReader) error {
	var opened, closed bool
	err := text{source: log}.eachLine(func(_ int, line string) (err error) {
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
		return err
	})
	if err != nil {
		return err
	}
	if opened && !closed {
		m.note("the input log lacks its closing line, so it may be cut off")
	}
	return nil
}
