package serve

import (
	"testing"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay"
)

func TestTheChosenCoreIsNotForcedOnAnothersRecording(t *testing.T) {
	rom := testrom.Path(t, "GB")
	want := testrom.Open(t, libretro.Options{ROM: rom, Core: "gambatte"}).Info()
	r := replay.RecordingInfo{Name: "run", ROMPath: rom, Header: replay.Header{Machine: want}}
	m, err := Options{Machine: machines.Choice{Core: "mgba"}}.newMachine(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	defer machines.Close(m)
	if got := m.(*libretro.Machine).Info().Name; got != want.Name {
		t.Errorf("a recording of %s gets %s", want.Name, got)
	}
}
