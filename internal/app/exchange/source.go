// Package exchange moves movies, save states and bundles between users' files
// and a store. An import that fails leaves no recording, and an export that
// fails leaves no file.
package exchange

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reel/reel/internal/app/statefile"
)

// A Kind is a kind of thing that can be imported.
type Kind string

// The kinds of source.
const (
	KindMovie  Kind = "movie"
	KindStates Kind = "states"
	KindBundle Kind = "bundle"
)

// A Source is one thing to import.
type Source struct {
	Path string
	Kind Kind
	// Name is the recording that a movie becomes.
	Name string
	// Sets are the recordings that states become, all or none.
	Sets []StateSet
	// Notes name the files that are left out.
	Notes []string
	// Err says why Path cannot be imported.
	Err error
}

// A StateSet is the states that become one recording.
type StateSet struct {
	Name string
	statefile.Plan
}

// Survey works out what the paths hold, from names and first bytes, and names
// the recordings after them. States that are given one by one go together if
// they share a folder. A name that is not empty is given to the one recording,
// or put before the name of each of several.
func Survey(paths []string, name string) []Source {
	var sources []Source
	loose := map[string][]string{}
	for _, path := range paths {
		kind, folder, err := kindOf(path)
		switch {
		case folder:
			sources = append(sources, surveyFolder(path)...)
		case kind == KindStates:
			dir := filepath.Dir(path)
			loose[dir] = append(loose[dir], filepath.Base(path))
			if len(loose[dir]) == 1 {
				sources = append(sources, Source{Path: path, Kind: kind})
			}
		default:
			sources = append(sources, Source{Path: path, Kind: kind, Name: stem(path), Err: err})
		}
	}
	for i := range sources {
		s := &sources[i]
		if s.Kind == KindStates && s.Sets == nil && s.Err == nil {
			dir := filepath.Dir(s.Path)
			s.Sets = []StateSet{{stem(s.Path), statefile.PlanFiles(dir, loose[dir])}}
			if len(loose[dir]) > 1 {
				s.Path, s.Sets[0].Name = dir, folderName(dir)
			}
		}
	}
	settleNames(sources, name)
	return sources
}

// kindOf leaves it to the movie reader to say what a file of no known kind is.
func kindOf(path string) (kind Kind, folder bool, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return KindMovie, false, fmt.Errorf("%s: there is no such file or folder", path)
	case err != nil:
		return KindMovie, false, err
	case info.IsDir():
		return KindStates, true, nil
	case !info.Mode().IsRegular(): // a pipe can be read only once
		return KindMovie, false, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return KindMovie, false, err
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, 512))
	switch {
	case err != nil:
		return KindMovie, false, err
	case bytes.HasPrefix(head, []byte(bundleMagic)), strings.EqualFold(filepath.Ext(path), ".reel"):
		return KindBundle, false, nil
	case statefile.Announces(path, head):
		return KindStates, false, nil
	}
	return KindMovie, false, nil
}

func surveyFolder(dir string) []Source {
	s := Source{Path: dir, Kind: KindStates}
	plan, err := statefile.PlanFolder(dir)
	if err != nil {
		s.Err = err
		return []Source{s}
	}
	if len(plan.States) > 0 {
		s.Sets = []StateSet{{folderName(dir), plan}}
	}
	var movies []Source
	for _, sub := range append([]statefile.Plan{plan}, plan.Folders...) {
		if sub.Dir != dir {
			s.Sets = append(s.Sets, StateSet{filepath.Base(sub.Dir), sub})
		}
		for _, skip := range sub.Skipped {
			path := filepath.Join(sub.Dir, skip.Name)
			if skip.Why == statefile.Movie && len(plan.States)+len(plan.Folders) == 0 {
				movies = append(movies, Source{Path: path, Kind: KindMovie, Name: stem(path)})
			} else {
				s.Notes = append(s.Notes, fmt.Sprintf("skipped %s: it is %s", path, skip.Why))
			}
		}
	}
	if len(movies) > 0 {
		movies[0].Notes = s.Notes
		return movies
	}
	if len(s.Sets) == 0 {
		s.Err = fmt.Errorf("%s holds no save states and no movies", dir)
	}
	return []Source{s}
}
