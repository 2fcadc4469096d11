package libretro

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A sheet is a text file that makes one game of several files: the tracks of a
// disc, or a playlist of discs. No core ever reads the user's own. It gets a new
// one, with only the lines that matter and with names of our choosing, so that
// it opens nothing which was not checked and hashed.

var sheetExtensions = []string{"cue", "gdi", "ccd", "m3u", "m3u8"}

const (
	maxSheet = 1 << 20
	maxParts = 999
)

// A gathering collects the files of one game.
type gathering struct {
	shelf
	parts   []part
	listing strings.Builder
}

// gather returns the game whose sheet is at a path of the shelf.
func gather(s shelf, at string, text []byte) (*content, error) {
	g := &gathering{shelf: s}
	main, err := g.rewrite(at, text, "game")
	if err != nil {
		return nil, err
	}
	if err := g.list(main); err != nil {
		return nil, err
	}
	return &content{name: main.name, data: main.data, parts: g.parts, listing: g.listing.String()}, nil
}

// rewrite returns a sheet as the core gets it, under a new stem, and gathers the files that it names.
func (g *gathering) rewrite(at string, text []byte, stem string) (part, error) {
	if len(text) > maxSheet {
		return part{}, fmt.Errorf("%s is too large to be a list of files", at)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return part{}, fmt.Errorf("%s is not text; save it as UTF-8", at)
	}
	ext := strings.TrimSuffix(extension(at), "8")
	s := &sheet{gathering: g, at: at, stem: stem}
	rewriteLine := map[string]func(string) (string, error){"cue": s.cueLine, "gdi": s.gdiLine, "ccd": s.ccdLine, "m3u": s.m3uLine}[ext]
	var out []byte
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		line = strings.Trim(line, " \t\u00a0\ufeff\u200b\x1a")
		if line == "" {
			continue
		}
		line, err := rewriteLine(line)
		if err != nil {
			return part{}, fmt.Errorf("line %d of %s: %w", i+1, at, err)
		}
		if line != "" {
			out = append(append(out, line...), '\n')
		}
	}
	if err := s.addCompanions(ext); err != nil {
		return part{}, err
	}
	return part{name: stem + "." + ext, data: out}, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// add makes a part one of the game's.
func (g *gathering) add(p part) error {
	if len(g.parts) == maxParts {
		return fmt.Errorf("a game has at most %d files", maxParts)
	}
	g.parts = append(g.parts, p)
	return g.list(p)
}

func (g *gathering) list(p part) error {
	line, err := p.listingLine()
	g.listing.WriteString(line)
	return err
}

func (p part) listingLine() (string, error) {
	if p.files == nil {
		return listingLine(p.name, bytes.NewReader(p.data))
	}
	f, err := p.files.Open(p.path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return listingLine(p.name, f)
}

// A sheet is one that is being rewritten.
type sheet struct {
	*gathering
	at, stem string
	named    int // files so far
}

var plainExtension = regexp.MustCompile(`^[a-z0-9]{1,8}$`)

// addFile gathers a file that is no sheet, and returns its new name.
func (s *sheet) addFile(p part, stem string) (string, error) {
	ext := extension(p.path)
	if slices.Contains(sheetExtensions, ext) || ext == "toc" { // a .toc names files too, and is not read here
		return "", fmt.Errorf("%.80q cannot be named here, since it is a list of files itself", p.path)
	}
	if !plainExtension.MatchString(ext) {
		ext = "bin"
	}
	p.name = stem + "." + ext
	return p.name, s.add(p)
}

func (s *sheet) addTrack(name string) (string, error) {
	p, err := s.find(path.Dir(s.at), name)
	if err != nil {
		return "", err
	}
	s.named++
	if s.named == 1 {
		return s.addFile(p, s.stem)
	}
	return s.addFile(p, fmt.Sprintf("%s-%d", s.stem, s.named))
}

var (
	cueFile = regexp.MustCompile(`^(?i:FILE)\s+(?:"(.*)"|(.*?))\s+([A-Za-z0-9]{1,12})$`)
	// Cores read long lines in pieces, so what is kept is short, and has no room for a name.
	cueLayout = regexp.MustCompile(`^(TRACK \d{1,3} [A-Z0-9]{1,8}(/[A-Z0-9]{1,8})?|(INDEX|PREGAP|POSTGAP)( [\d:]{1,12}){1,2}|FLAGS( (DCP|4CH|PRE|SCMS|DATA)){0,5}|` +
		`REM (NOLOOP|(LOOP|SESSION)( \d{1,12})?|(SINGLE|HIGH)-DENSITY AREA))$`)
	cueRemark = regexp.MustCompile(`^(;|//|(REM|TITLE|PERFORMER|SONGWRITER|CATALOG|ISRC|CDTEXTFILE)\b)`)
)

func (s *sheet) cueLine(line string) (string, error) {
	plain := strings.ToUpper(strings.Join(strings.Fields(line), " "))
	switch file := cueFile.FindStringSubmatch(line); {
	case file != nil:
		name, err := s.addTrack(file[1] + file[2])
		return fmt.Sprintf("FILE %q %s", name, strings.ToUpper(file[3])), err
	case cueLayout.MatchString(plain) && strings.HasPrefix(plain, "TRACK"):
		return "  " + plain, nil
	case cueLayout.MatchString(plain):
		return "    " + plain, nil
	case cueRemark.MatchString(plain):
		return "", nil
	}
	return "", fmt.Errorf("%.60q does not belong in a cue sheet", line)
}

var (
	gdiCount = regexp.MustCompile(`^\d{1,3}$`)
	gdiTrack = regexp.MustCompile(`^((?:\d{1,10}\s+){4})(?:"(.*)"|(.*?))\s+(\d{1,12})$`)
)

func (s *sheet) gdiLine(line string) (string, error) {
	if gdiCount.MatchString(line) {
		return line, nil
	}
	track := gdiTrack.FindStringSubmatch(line)
	if track == nil {
		return "", fmt.Errorf("%.60q is not a track", line)
	}
	name, err := s.addTrack(track[2] + track[3])
	return strings.Join(append(strings.Fields(track[1]), name, track[4]), " "), err
}

// ccdLine changes nothing: CloneCD's files go by the sheet's own name.
func (*sheet) ccdLine(line string) (string, error) { return line, nil }

func (s *sheet) m3uLine(line string) (string, error) {
	if strings.HasPrefix(line, "#") {
		return "", nil
	}
	name, _, _ := strings.Cut(line, "|") // RetroArch's label follows
	p, err := s.find(path.Dir(s.at), strings.Trim(name, `" `))
	if err != nil {
		return "", err
	}
	s.named++
	stem := fmt.Sprintf("disc%d", s.named)
	ext := extension(p.path)
	if !slices.Contains(sheetExtensions, ext) || strings.HasPrefix(ext, "m3u") {
		return s.addFile(p, stem)
	}
	text, err := p.read(maxSheet + 1)
	if err != nil {
		return "", err
	}
	disc, err := s.rewrite(p.path, text, stem)
	if err != nil {
		return "", err
	}
	return disc.name, s.add(disc)
}

// addCompanions gathers the files that cores look for under the sheet's own
// name, and checks that the sheet has some file.
func (s *sheet) addCompanions(kind string) error {
	base := strings.TrimSuffix(path.Base(s.at), path.Ext(s.at))
	for _, ext := range map[string][]string{"cue": {"sbi"}, "ccd": {"img", "sub", "sbi"}}[kind] {
		p, err := s.find(path.Dir(s.at), base+"."+ext)
		if errors.Is(err, errNotThere) && ext != "img" {
			continue
		}
		if err == nil {
			_, err = s.addFile(p, s.stem)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.at, err)
		}
	}
	if s.named == 0 && kind != "ccd" {
		return fmt.Errorf("%s names no file", s.at)
	}
	return nil
}
