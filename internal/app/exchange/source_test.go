package exchange

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/reel/reel/replay"
)

func TestSurveyNamesWhatItFinds(t *testing.T) {
	zip := []byte("PK\x03\x04")
	dir := folder(t, map[string][]byte{
		"movies/run.bk2": zip, "movies/run.fm2": []byte("version 3\n"), "movies/run-2.bk2": zip,
		"-me@home v1.2.fm2.zip": zip, "Poke\u0301mon.replay3": []byte("2VSB"),
		"slots/a.state": state(1), "slots/a.state1": state(2), "slots/a.state1.png": state(3),
		"episodes/1/0.state": state(1), "episodes/2/0.state": state(2),
		"bundle.bin": []byte(bundleMagic),
	})
	for _, c := range []struct{ paths, name, want string }{
		{"movies", "", "movie run-2, movie run, movie run-3"},
		{"movies/run.bk2", "mine", "movie mine"},
		{"-me@home v1.2.fm2.zip,Poke\u0301mon.replay3", "", "movie me-home v1.2, movie Pokémon"},
		{"slots", "", "2 states slots"},
		{"slots/a.state1", "", "1 states a"},
		{"slots/a.state1,slots/a.state", "", "2 states slots"},
		{"episodes", "", "1 states 1, 1 states 2"},
		{"episodes", "ep", "1 states ep-1, 1 states ep-2"},
		{"bundle.bin", "", "bundle bundle"},
	} {
		var paths, got []string
		for path := range strings.SplitSeq(c.paths, ",") {
			paths = append(paths, filepath.Join(dir, path))
		}
		for _, s := range Survey(paths, c.name) {
			check(t, s.Err)
			if s.Kind != KindStates {
				got = append(got, fmt.Sprintf("%s %s", s.Kind, s.Name))
			}
			for _, set := range s.Sets {
				got = append(got, fmt.Sprintf("%d states %s", len(set.States), set.Name))
			}
		}
		diff := cmp.Diff(c.want, strings.Join(got, ", "))
		if diff != "" {
			t.Errorf("%s: %s", c.paths, diff)
		}
	}
}

func TestAnyFileNamesGiveValidDistinctNames(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "-2", ".", " ", "@", "\\", "\xff", "\u00a0", "\x00", "é", strings.Repeat("語", 42)})
	for seed := range 300 {
		var sources []Source
		for _, pieces := range rapid.SliceOfN(rapid.SliceOfN(piece, 0, 3), 1, 12).Example(seed) {
			sources = append(sources, Source{Kind: KindMovie, Name: strings.Join(pieces, "")})
		}
		settleNames(sources, "")
		seen := map[string]bool{}
		for _, s := range sources {
			name, err := replay.ParseName(s.Name)
			if err != nil || name.Branch != "" || seen[s.Name] {
				t.Fatalf("seed %d: %q is taken or invalid: %v", seed, s.Name, err)
			}
			seen[s.Name] = true
		}
	}
}
