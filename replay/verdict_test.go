package replay_test

import (
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
)

func TestTheKeyframesOfAMachineMarkedInexactAreNotThinned(t *testing.T) {
	own := emu.Describe(toy.New(512))
	given := emu.Info{Name: "toy", Version: "2", SnapshotDisturbs: true}
	mark := func(m emu.Info) func(*fixture) error {
		return func(f *fixture) error { return f.MarkInexact(f.tb.Context(), m) }
	}
	for name, c := range map[string]struct {
		mark    func(*fixture) error
		machine *emu.Info
		inexact bool
	}{
		"marked":                              {mark(own), nil, true},
		"marked, and described by the caller": {mark(own), &given, true},
		"marked as the caller describes it":   {mark(given), &given, true},
		"another version is marked":           {mark(given), nil, false},
		"marked under the released key": {func(f *fixture) error {
			return f.SetSetting(f.tb.Context(), "probe.ec4198987d8709b76fb1228b7245c818", "inexact")
		}, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			check(t, c.mark(f))
			f.record("run", 1, 600, replay.RecordOptions{Machine: c.machine, Tiers: replay.Tiers{{Every: 300}}})
			must(f.Collect(t.Context(), replay.CollectOptions{}))(t)
			want := int64(3)
			if c.inexact {
				want = 21
			}
			got := f.info("run/root").Keyframes
			if got != want || given.Inexact {
				t.Errorf("%d keyframes are left; want %d, and the caller's description unchanged", got, want)
			}
		})
	}
}
