package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A corpus is a folder that one import takes: states, or folders of them.
type corpus struct {
	dir  string
	sets []exchange.StateSet
}

// findCorpora returns the corpus that a folder is, or the corpora that it holds.
// Folders of states whose first states all have one size are taken for plays of
// one game, and so for one corpus.
func findCorpora(dir string) ([]corpus, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	whole := corpusAt(dir)
	if len(whole.sets) > 0 && whole.sets[0].Dir == dir {
		return []corpus{whole}, nil
	}
	var parts []corpus
	sizes, nested := map[int]bool{}, false
	for _, entry := range entries {
		part := corpusAt(filepath.Join(dir, entry.Name()))
		if len(part.sets) == 0 {
			continue
		}
		first := part.sets[0]
		state, _, err := statefile.ReadFile(filepath.Join(first.Dir, first.States[0].Name))
		if err != nil {
			return nil, err
		}
		parts, sizes[len(state)], nested = append(parts, part), true, nested || first.Dir != part.dir
	}
	switch {
	case len(parts) == 0:
		return nil, fmt.Errorf("%s holds no save states", dir)
	case len(sizes) == 1 && !nested && len(whole.sets) > 0:
		return []corpus{whole}, nil
	}
	return parts, nil
}

// corpusAt has no sets unless dir is a folder of states.
func corpusAt(dir string) corpus {
	c := corpus{dir: dir}
	info, err := os.Stat(dir)
	if err == nil && info.IsDir() {
		c.sets = exchange.Survey([]string{dir}, "")[0].Sets
	}
	return c
}

// files yields the path of each state.
func (c corpus) files() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, set := range c.sets {
			for _, s := range set.States {
				if !yield(filepath.Join(set.Dir, s.Name)) {
					return
				}
			}
		}
	}
}

// alone returns a folder with nothing in it but the states, so that no other
// program is charged for files that an import skips. It is a copy, made under
// temp, only if it has to be.
func (c corpus) alone(temp string) (string, error) {
	var states int64
	for path := range c.files() {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		states += info.Size()
	}
	all, err := folderBytes(c.dir)
	if err == nil && all == states {
		return c.dir, nil
	}
	dir := filepath.Join(temp, "states")
	for path := range c.files() {
		name, err := filepath.Rel(c.dir, path)
		if err != nil {
			return "", err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// stream is the states' files, one after another.
func (c corpus) stream() io.Reader { return &fileStream{paths: slices.Collect(c.files())} }

type fileStream struct {
	paths []string
	rest  []byte
}

func (f *fileStream) Read(p []byte) (n int, err error) {
	for ; len(f.rest) == 0; f.paths = f.paths[1:] {
		if len(f.paths) == 0 {
			return 0, io.EOF
		}
		if f.rest, err = os.ReadFile(f.paths[0]); err != nil {
			return 0, err
		}
	}
	n = copy(p, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}

// heldBy checks that a store gives back every state, byte for byte.
func (c corpus) heldBy(ctx context.Context, store string) error {
	s, err := replay.Open(ctx, objects.Dir(store), replay.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	var want []byte
	for _, set := range c.sets {
		h, err := s.History(ctx, replay.Name{Recording: set.Name})
		if err != nil {
			return err
		}
		for _, state := range set.States {
			path := filepath.Join(set.Dir, state.Name)
			if want, _, err = statefile.ReadInto(want[:0], path); err != nil {
				return err
			}
			got, err := h.State(ctx, replay.Frame(state.Frame))
			if err != nil {
				return err
			}
			if !bytes.Equal(got, want) {
				return fmt.Errorf("%s came back from the store with other bytes", path)
			}
		}
	}
	return nil
}
