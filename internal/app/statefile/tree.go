package statefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A tree is what a walk has found below a folder. Its paths are from top.
type tree struct {
	top     string
	folders []*folder
	skipped []Skip
	seen    map[string]bool // folders, by their real paths
	links   []string        // to folders, not yet followed
	// hasBinary says that some candidate is not text.
	hasBinary bool
}

// A folder holds the files that [Reject] lets through, and what they say of each other.
type folder struct {
	path       string
	candidates []candidate
	hasFolders bool
	// games are the stems of the states that are named as such, and of cue sheets.
	games map[string]bool
	// binaryExtensions are those of the candidates that are not text.
	binaryExtensions map[string]bool
}

type candidate struct {
	name string
	// announced says that the file is a state, whatever is beside it.
	announced, text bool
}

func (t *tree) skip(path, why string) { t.skipped = append(t.skipped, Skip{path, why}) }

// walkAll follows links last, so that a folder goes by its own name whatever links come and go.
func (t *tree) walkAll() error {
	err := t.walk(".")
	for i := 0; err == nil && i < len(t.links); i++ {
		err = t.follow(t.links[i])
	}
	return err
}

// follow walks what a link leads to, unless that would bring in the tree's neighbours, or the link's.
func (t *tree) follow(link string) error {
	target, err := t.realPath(link)
	if err != nil {
		return err
	}
	for _, path := range []string{".", filepath.Dir(link)} {
		inner, err := t.realPath(path)
		if err != nil {
			return err
		}
		way, err := filepath.Rel(target, inner)
		if err == nil && filepath.IsLocal(way) {
			t.skip(link, "a link back up the tree")
			return nil
		}
	}
	return t.walk(link)
}

func (t *tree) realPath(path string) (string, error) {
	abs, err := filepath.Abs(t.top)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(filepath.Join(abs, path))
}

// systemFolders are hidden without a dot. Some are closed to the disk's own user.
var systemFolders = []string{"__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir"}

func (t *tree) walk(path string) error {
	dir := filepath.Join(t.top, path)
	target, err := t.realPath(path)
	if err != nil {
		return err
	}
	if t.seen[target] {
		t.skip(path, "another way into a folder of the tree")
		return nil
	}
	t.seen[target] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if path != "." && isStore(entries) {
		t.skip(path, "a store")
		return nil
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return CompareNames(a.Name(), b.Name()) })
	f := &folder{path: path, games: map[string]bool{}, binaryExtensions: map[string]bool{}}
	t.folders = append(t.folders, f)
	var below []string
	for _, e := range entries {
		name, entry := e.Name(), filepath.Join(path, e.Name())
		info, err := os.Stat(filepath.Join(dir, name))
		switch {
		case errors.Is(err, os.ErrNotExist), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENOTDIR):
			t.skip(entry, "a link to nothing")
		case err != nil:
			return err
		case info.IsDir() && (strings.HasPrefix(name, ".") || slices.Contains(systemFolders, name)):
			t.skip(entry, "a hidden folder")
		case info.IsDir() && !e.IsDir():
			t.links, f.hasFolders = append(t.links, entry), true
		case info.IsDir():
			below, f.hasFolders = append(below, entry), true
		case !info.Mode().IsRegular():
			t.skip(entry, "not an ordinary file")
		default:
			if err := t.look(f, name); err != nil {
				return err
			}
		}
	}
	for _, entry := range below {
		if err := t.walk(entry); err != nil {
			return err
		}
	}
	return nil
}

// isStore keeps a store that lies among the states from taking in its own packs.
func isStore(entries []os.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
	}
	return has("packs") && (has("manifest") || has("journals"))
}

// look settles what it can of a file from that file alone.
func (t *tree) look(f *folder, name string) error {
	path := filepath.Join(f.path, name)
	head, err := ReadHead(filepath.Join(t.top, path))
	if err != nil {
		return err
	}
	lower := strings.ToLower(name)
	if game, isCue := strings.CutSuffix(lower, ".cue"); isCue {
		f.games[game] = true
	}
	why := Reject(name, head)
	if why != "" {
		t.skip(path, why)
		return nil
	}
	c := candidate{name: name, announced: Announces(name, head)}
	c.text = !c.announced && isText(head)
	f.candidates = append(f.candidates, c)
	if namedLikeState(name) {
		f.games[stateName.ReplaceAllString(lower, "")] = true
	}
	if !c.text {
		t.hasBinary, f.binaryExtensions[filepath.Ext(name)] = true, true
	}
	return nil
}

// rejectInCompany is Reject for what only the files around a candidate give away.
//
// Emulators name states after their game, so game.bin beside game.state is the ROM.
// Firmware of any name is kept in a folder named bios. And a machine's states may be
// text, so text is a note only beside folders or in a tree with states of another
// kind, and not if it shares an extension with those.
func (t *tree) rejectInCompany(f *folder, c candidate) (why string) {
	lower := strings.ToLower(c.name)
	stem, isBin := strings.CutSuffix(lower, ".bin")
	disc, _, _ := strings.Cut(stem, " (track ")
	switch {
	case c.announced:
		return ""
	case c.text && (t.hasBinary || f.hasFolders) && !f.binaryExtensions[filepath.Ext(c.name)]:
		return plainText
	case isBin && f.games[disc]:
		return aROM
	case !c.text && strings.EqualFold(filepath.Base(f.path), "bios"):
		return firmware
	}
	return ""
}

// ReadHead returns as much of a file as [Reject] and [Announces] look at.
func ReadHead(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, headSize))
}
