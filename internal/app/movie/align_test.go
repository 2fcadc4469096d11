package movie

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func framesOf(t *testing.T, runs string) Frames {
	return mustParse(t, []byte(strings.ReplaceAll(runs, "; ", "\n"))).Frames
}

func TestEachBootIsAFrameShorterOnNestopia(t *testing.T) {
	for theirs, want := range map[string]string{
		"1 -":                        "1 -",
		"2 -; 1 a":                   "1 -; 1 a",
		"1 b; 2 a":                   "2 a",
		"1 b; 2 -":                   "1 b; 1 -",
		"1 power; 1 -; 1 a":          "1 power; 1 a",
		"3 -; 1 reset; 2 a; 1 power": "2 -; 1 a reset; 1 a; 1 power",
		"3 -; 2 reset; 1 -; 1 a":     "2 -; 2 reset; 1 a",
	} {
		if got := summary(&Movie{Frames: framesOf(t, theirs).ShortenBoots()}); got != want {
			t.Errorf("%s became %s, want %s", theirs, got, want)
		}
	}
}

func TestShorteningUndoesLengthening(t *testing.T) {
	scripts := rapid.SliceOfN(rapid.SampledFrom([]string{"1 -", "2 a", "1 b", "1 reset", "2 a reset", "1 power"}), 1, 8)
	for seed := range 300 {
		m := &Movie{Frames: framesOf(t, strings.Join(scripts.Example(seed), "; "))}
		if got := summary(&Movie{Frames: m.Frames.lengthenBoots(true).ShortenBoots()}); got != summary(m) {
			t.Fatalf("%s came back as %s", summary(m), got)
		}
	}
}

func TestShift(t *testing.T) {
	for n, want := range map[int64]string{2: "5 -; 2 a", 0: "3 -; 2 a", -1: "2 -; 2 a", -3: "2 a", -4: "1 a", -9: ""} {
		if got := summary(&Movie{Frames: framesOf(t, "3 -; 2 a").Shift(n)}); got != want {
			t.Errorf("by %d: got %s, want %s", n, got, want)
		}
	}
}
