package libretro

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxPart bounds one file of a game that has several. A DVD fits.
const maxPart = 9 << 30

// A shelf is where the files that a sheet names may be: its folder and what is
// below, or its archive. Nothing outside is ever opened.
type shelf struct {
	files  fs.FS
	folder string // absolute, or "" for an archive
}

// shelfOf returns the shelf of the sheet in a file, and the sheet's path on it.
func shelfOf(file string) (s shelf, at string, err error) {
	target, err := filepath.EvalSymlinks(file)
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if extension(target) != extension(file) { // a link into a store of files by hash
		return s, "", errors.Join(err, fmt.Errorf("%s is a link to a file of another kind", file))
	}
	return shelf{confined(filepath.Dir(target)), filepath.Dir(target)}, filepath.Base(target), err
}

// confined is a folder that no name and no symbolic link leads out of. Unlike
// an [os.Root] it holds nothing open.
type confined string

func (c confined) Open(name string) (fs.File, error) { return os.OpenInRoot(string(c), name) }

// Stat does not open the file, which would wait for ever on a pipe.
func (c confined) Stat(name string) (fs.FileInfo, error) {
	root, err := os.OpenRoot(string(c))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.Stat(name)
}

var (
	errNotThere = errors.New("is missing")
	absolute    = regexp.MustCompile(`^(/|[A-Za-z]:/)`)
)

// find returns the file that a sheet in dir means by a name. Sheets are mostly
// written on Windows: names have its slashes, any case, and at times the full
// path at which the disc was ripped. Such a path counts only for its last element.
func (s shelf) find(dir, name string) (part, error) {
	at := strings.ReplaceAll(name, `\`, "/")
	below, within := strings.CutPrefix(at, filepath.ToSlash(s.folder)+"/")
	switch {
	case within && s.folder != "":
		at = path.Clean(below)
	case absolute.MatchString(at):
		at = path.Join(dir, path.Base(at))
	default:
		at = path.Join(dir, at)
	}
	if at == ".." || strings.HasPrefix(at, "../") {
		return part{}, fmt.Errorf("%.80q is outside the game's folder, where nothing is read", name)
	}
	at = s.spelling(at)
	info, err := fs.Stat(s.files, at)
	switch {
	case err != nil && !utf8.ValidString(name):
		return part{}, fmt.Errorf("the name %.80q is not UTF-8; save the sheet as UTF-8", name)
	case err != nil && !utf8.ValidString(dir) && s.folder == "":
		return part{}, fmt.Errorf("the name of the folder %.80q is not UTF-8; unzip the archive first", dir)
	case errors.Is(err, fs.ErrNotExist):
		return part{}, fmt.Errorf("%.80q %w from the game's folder", name, errNotThere)
	case err != nil:
		return part{}, fmt.Errorf("%.80q cannot be read within the game's folder: %w", name, err)
	case !info.Mode().IsRegular():
		return part{}, fmt.Errorf("%.80q is not a file", name)
	case info.Size() < 0 || info.Size() > maxPart:
		return part{}, fmt.Errorf("%.80q is larger than the limit of %d GiB", name, int64(maxPart)>>30)
	}
	return part{files: s.files, folder: s.folder, path: at, size: info.Size()}, nil
}

// spelling returns a path as the shelf has it: in its case, and with accents apart
// from their letters or not.
func (s shelf) spelling(at string) string {
	_, err := fs.Stat(s.files, at)
	if !errors.Is(err, fs.ErrNotExist) || at == "." {
		return at
	}
	dir := s.spelling(path.Dir(at))
	info, err := fs.Stat(s.files, dir)
	if err != nil || !info.IsDir() {
		return at
	}
	entries, _ := fs.ReadDir(s.files, dir) // what cannot be listed is then missing
	for _, e := range entries {
		if strings.EqualFold(norm.NFC.String(e.Name()), norm.NFC.String(path.Base(at))) && utf8.ValidString(e.Name()) {
			return path.Join(dir, e.Name())
		}
	}
	return at
}

// read returns the first bytes of a part that is a file.
func (p part) read(limit int64) ([]byte, error) {
	f, err := p.files.Open(p.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}
