package libretro_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, rom string) *libretro.Machine {
	tb.Helper()
	return testrom.Open(tb, libretro.Options{ROM: rom})
}

func hold(tb testing.TB, m *libretro.Machine, in pad.Input, frames int) {
	tb.Helper()
	for range frames {
		must(tb, m.Step(in.Append(nil)))
	}
}

func snapshot(tb testing.TB, m *libretro.Machine) []byte {
	tb.Helper()
	state, err := m.Snapshot(nil)
	must(tb, err)
	return state
}

func eachSystem(t *testing.T, test func(t *testing.T, system, rom string)) {
	for _, system := range append([]string{testrom.GBClock}, testrom.Systems...) {
		t.Run(system, func(t *testing.T) { test(t, system, testrom.Path(t, system)) })
	}
}

// A view is the hashes of what a machine shows.
type view struct{ RAM, Picture uint64 }

func look(m *libretro.Machine) (v view) {
	for _, r := range m.RAM() {
		v.RAM = xxh3.HashSeed(r.Data, v.RAM)
	}
	v.Picture = xxh3.Hash(m.Picture().Pix)
	return v
}

// A take is a recorded run. Its slices are indexed by frame.
type take struct {
	Inputs []pad.Input
	States [][]byte // nil where no snapshot was taken
	Views  []view
}

// record plays random input, with a reset or a power cycle about once in
// switchEvery frames and often a snapshot just before or after it.
func record(tb testing.TB, m *libretro.Machine, seed uint64, frames, switchEvery int) take {
	rng := rand.New(rand.NewPCG(seed, 0))
	k := take{Inputs: make([]pad.Input, frames+2), States: make([][]byte, frames+1), Views: make([]view, frames+1)}
	for f := 1; f < len(k.Inputs); f++ {
		in := pad.Input{Pads: k.Inputs[f-1].Pads}
		if rng.IntN(6) == 0 {
			for p := range in.Pads {
				in.Pads[p] = pad.Buttons(rng.Uint32() & rng.Uint32())
			}
		}
		if rng.IntN(switchEvery) == 0 {
			in.Power = rng.IntN(3) == 0
			in.Reset = !in.Power
		}
		k.Inputs[f] = in
	}
	switched := func(f int) bool { return f > 0 && (k.Inputs[f].Reset || k.Inputs[f].Power) }
	for f := range k.Views {
		if f > 0 {
			hold(tb, m, k.Inputs[f], 1)
		}
		if f%30 == 0 || (switched(f-1) || switched(f) || switched(f+1)) && rng.IntN(2) == 0 {
			k.States[f] = snapshot(tb, m)
		}
		k.Views[f] = look(m)
	}
	return k
}

// replay restores the snapshot at from, plays to frame to, and returns the first difference.
func (k take) replay(tb testing.TB, m *libretro.Machine, from, to int) error {
	if from == 0 {
		must(tb, m.Restart())
	}
	must(tb, m.Restore(k.States[from]))
	if got := look(m); got.RAM != k.Views[from].RAM || from == 0 && got != k.Views[0] {
		return fmt.Errorf("frame %d differs as soon as it is restored", from)
	}
	for f := from + 1; f <= min(to, len(k.Views)-1); f++ {
		hold(tb, m, k.Inputs[f], 1)
		if len(k.States[f]) > 0 {
			snapshot(tb, m)
		}
		if got, want := look(m), k.Views[f]; got != want {
			return fmt.Errorf("from frame %d, frame %d (%v) differs: same RAM %t, same picture %t",
				from, f, k.Inputs[f], got.RAM == want.RAM, got.Picture == want.Picture)
		}
	}
	return nil
}

// checkReplays replays from every snapshot in a random order, on a used machine
// and sometimes on a fresh one.
func checkReplays(t *testing.T, rom string, seed uint64, frames, switchEvery int) {
	used := open(t, rom)
	k := record(t, used, seed, frames, switchEvery)
	if err := k.replay(t, used, 0, frames); err != nil {
		t.Error(err)
	}
	for i, from := range rand.New(rand.NewPCG(seed, 1)).Perm(frames) {
		if k.States[from] == nil {
			continue
		}
		// What a core forgets to restore shows most when it has just been reset.
		hold(t, used, pad.Input{Reset: i%2 == 0}, 1)
		if err := k.replay(t, used, from, from+35); err != nil {
			t.Errorf("used machine: %v", err)
		}
		if i%5 == 0 {
			fresh := open(t, rom)
			if err := k.replay(t, fresh, from, from+35); err != nil {
				t.Errorf("fresh machine: %v", err)
			}
			fresh.Close()
		}
	}
}

func TestReplayEqualsStraightPlay(t *testing.T) {
	eachSystem(t, func(t *testing.T, system, rom string) {
		if system == "SNES" {
			needs.FullRun(t, "it replays from every snapshot on the slowest core")
		}
		checkReplays(t, rom, 1, 150, 30)
	})
}

// realGames returns the ROMs in $REEL_BENCH_ROMS.
func realGames(tb testing.TB) []string {
	dir := os.Getenv("REEL_BENCH_ROMS")
	if dir == "" {
		tb.Skip("set REEL_BENCH_ROMS to a folder of ROMs")
	}
	roms, err := filepath.Glob(filepath.Join(dir, "*.*"))
	must(tb, err)
	return roms
}

func TestReplayEqualsStraightPlayInRealGames(t *testing.T) {
	for _, rom := range realGames(t) {
		t.Run(filepath.Base(rom), func(t *testing.T) { checkReplays(t, rom, 1, 1500, 250) })
	}
}
