package probe_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay/probe"
)

func Example() {
	newMachine := func() (emu.Machine, error) { return arena.New(), nil }
	report, err := probe.Run(context.Background(), newMachine, probe.Options{Trials: 20})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("exact:", report.Exact, "rollback:", report.Rollback.Status)
	// Output: exact: true rollback: pass
}

func TestRealCoresAreExact(t *testing.T) {
	for _, system := range []string{"NES", "SNES", "GBA", testrom.GBClock} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			if system == "SNES" {
				needs.FullRun(t, "it probes the slowest core")
			}
			rom := testrom.Path(t, system)
			r, err := probe.Run(t.Context(), func() (emu.Machine, error) { return libretro.Open(libretro.Options{ROM: rom}) },
				probe.Options{Trials: 15, Patience: time.Nanosecond})
			if err != nil || !r.Exact || r.Resets.Status != probe.Pass || r.Clock.Status != probe.Pass || r.Figures.StateBytes < 5000 {
				t.Errorf("%v, %+v", err, r)
			}
		})
	}
}
