// Package exchange moves movies, save states and bundles between users' files
// and a store. An import that fails leaves no recording, and an export that
// fails leaves no file.
package exchange

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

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
	// Notes sum up what is left out, and Skipped counts it.
	Notes   []string
	Skipped int
	// Err says why Path cannot be imported.
	Err error
}

// Survey works out what the paths hold, from names and first bytes, and names
// the recordings after them. States that are given one by one go together if
// they share a folder. A name that is not empty is given to the one recording,
// or put before the name of each of several: see [settleNames].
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
			s.Sets = []StateSet{{Name: stem(s.Path), Plan: statefile.PlanFiles(dir, loose[dir])}}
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
	head, err := statefile.ReadHead(path)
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
		s.Sets = []StateSet{{Name: folderName(dir), Plan: plan}}
	}
	for _, sub := range plan.Folders {
		folder, _ := filepath.Rel(dir, sub.Dir) // it is within dir
		folder = norm.NFC.String(strings.ToValidUTF8(filepath.ToSlash(folder), "-"))
		s.Sets = append(s.Sets, StateSet{Name: nameOfFolder(folder), Plan: sub, Folder: folder})
	}
	var sources []Source
	var skipped []statefile.Skip
	for _, skip := range plan.Skipped {
		if skip.Why == statefile.Movie && len(s.Sets) == 0 {
			path := filepath.Join(dir, skip.Name)
			sources = append(sources, Source{Path: path, Kind: KindMovie, Name: stem(path)})
		} else {
			skipped = append(skipped, skip)
		}
	}
	if len(sources) == 0 {
		if len(s.Sets) == 0 {
			s.Err = fmt.Errorf("%s holds no save states and no movies", dir)
		}
		sources = []Source{s}
	}
	sources[0].Notes, sources[0].Skipped = sumUpSkipped(dir, skipped), len(skipped)
	return sources
}
