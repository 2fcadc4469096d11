package statefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A tree is what a walk has found below a folder. Its paths are from top.
type tree struct {
	top     string
	folders []*folder
	skipped []Skip
	seen    map[string]bool // folders, by their real paths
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

func (t *tree) walk(path string) error {
	dir := filepath.Join(t.top, path)
	target, err := filepath.EvalSymlinks(dir)
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if err != nil {
		return err
	}
	if t.seen[target] {
		t.skip(path, "a folder that a link has led to already")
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
		case errors.Is(err, os.ErrNotExist):
			t.skip(entry, "a link to nothing")
		case err != nil:
			return err
		case info.IsDir() && (strings.HasPrefix(name, ".") || name == "__MACOSX"):
			t.skip(entry, "a hidden folder")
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
	head, err := readHead(filepath.Join(t.top, path))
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
// And a machine's states may be text, so text is a note only beside folders or in a
// tree with states of another kind, and not if it shares an extension with those.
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
	}
	return ""
}

func readHead(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, headSize))
}
