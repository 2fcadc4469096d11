package replay_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
)

func TestROMPathsAreThoseOfTheRecordingsOfOneGame(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i, game := range [][2]string{{"a", "/old/a"}, {"a", "/new/a"}, {"a", "/new/a"}, {"a", ""}, {"b", "/b"}} {
		info := emu.Describe(f.machine())
		info.ROMHash = game[0]
		f.record(fmt.Sprint("run", i), 1, 0, replay.RecordOptions{Machine: &info, ROMPath: game[1]})
	}
	paths := must(replaybridge.OfStore(f.Store).ROMPaths(t.Context(), "a"))(t)
	if slices.Sort(paths); !slices.Equal(paths, []string{"/new/a", "/old/a"}) {
		t.Errorf("got %q", paths)
	}
}
