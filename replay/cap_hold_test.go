package replay_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// bytesOf returns the space that only one recording needs.
func (f *fixture) bytesOf(recording string) int64 {
	f.tb.Helper()
	all := must(f.Usage(f.tb.Context()))(f.tb).Recordings
	return all[slices.IndexFunc(all, func(u replay.RecordingUsage) bool { return u.Name == recording })].Bytes
}

// noisy makes machines whose state is random bytes, of which churn change in a frame.
func noisy(size, churn int) func() *toy.Machine {
	return func() *toy.Machine {
		m, state := toy.New(size), make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(state[8:]) // never fails
		_ = m.Restore(state)                               // of the right size
		m.Churn = churn
		return m
	}
}

// importStates imports the states of a machine at its first frames.
func (f *fixture) importStates(name string, machine func() *toy.Machine, count int) {
	f.tb.Helper()
	m, set := machine(), replay.States{Recording: name}
	var states [][]byte
	for i := range count {
		check(f.tb, m.Step(nil))
		states = append(states, must(m.Snapshot(nil))(f.tb))
		set.Frames = append(set.Frames, replay.Frame(i))
	}
	set.Load = func(dst []byte, i int) ([]byte, error) { return append(dst, states[i]...), nil }
	check(f.tb, f.Import(f.tb.Context(), set))
}

// withBystander makes a store with a cap, which holds an idle recording of 41 keyframes.
func withBystander(t *testing.T, limit int64) (*fixture, *faultfs.FS) {
	fsys := faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: limit})
	f.record("bystander", 9, 1200, replay.RecordOptions{})
	return f, fsys
}

// sparedTheBystander requires that it is as it was, and that there was one warning.
func (f *fixture) sparedTheBystander() {
	f.tb.Helper()
	if !slices.Contains(f.branches(), "bystander/root") || f.info("bystander").Keyframes != 41 {
		f.tb.Errorf("the bystander was thinned or evicted: %v", must(f.Evictions(f.tb.Context()))(f.tb))
	}
	if len(f.warnings) != 1 || !f.warned("past its cap") {
		f.tb.Errorf("the warnings are %q", f.warnings)
	}
}

func TestAnImportPastTheCapCostsOnlyAWarning(t *testing.T) {
	t.Parallel()
	// The first is larger than a pack's share of the cap. The second's first packs would fit if the bystander went.
	for _, stateBytes := range []int{50_000, 3000} {
		t.Run(fmt.Sprint(stateBytes), func(t *testing.T) {
			free, _ := withBystander(t, replay.NoCap)
			free.importStates("states", noisy(stateBytes, 1000), 300)
			f, _ := withBystander(t, 100_000)
			f.importStates("states", noisy(stateBytes, 1000), 300)
			f.sparedTheBystander()
			if f.size() > free.size()*3/2 {
				t.Errorf("the store takes %d bytes, and %d without a cap", f.size(), free.size())
			}
		})
	}
}

func TestAnImportThatFitsEvictsToStayUnderTheCap(t *testing.T) {
	t.Parallel()
	f, fsys := withBystander(t, 1_000_000)
	f.machine = func() *toy.Machine { m := heavy(20_000)(); m.Inexact = true; return m }
	f.record("large", 1, 750, replay.RecordOptions{})
	f.importStates("states", noisy(3000, 2000), 300)
	if names := f.branches(); fsys.Peak() > 1_000_000 || slices.Contains(names, "large/root") || f.warned("cap") {
		t.Errorf("the store reached %d bytes, and holds %v, with the warnings %q", fsys.Peak(), names, f.warnings)
	}
}

func TestNothingIsGivenUpBesidePinsThatPassTheCap(t *testing.T) {
	t.Parallel()
	f, _ := withBystander(t, replay.NoCap)
	f.importStates("states", noisy(3000, 2000), 300)
	check(t, f.SetCap(t.Context(), 300_000))
	sums := f.record("new", 1, 1200, replay.RecordOptions{})
	f.sparedTheBystander()
	for _, dry := range []bool{true, false} {
		report := must(f.Collect(t.Context(), replay.CollectOptions{DryRun: dry}))(t)
		if !report.OverCap || len(summary(report)) > 0 || f.info("new").Keyframes != 41 {
			t.Errorf("a collection gave %+v", report)
		}
	}
	f.holds("new", sums)

	// With nothing protected, any cap is enforced as far as it goes.
	check(t, f.Pin(t.Context(), "states", false))
	must(f.Collect(t.Context(), replay.CollectOptions{Cap: 1}))(t)
	if names := f.branches(); len(names) > 0 {
		t.Errorf("%v are left", names)
	}
}

func TestAStateLargerThanTheCapEvictsNothing(t *testing.T) {
	t.Parallel()
	f, _ := withBystander(t, 100_000)
	f.machine = noisy(150_000, 100)
	sums := f.record("large", 1, 900, replay.RecordOptions{})
	f.sparedTheBystander()
	f.holds("large", sums)
	if f.size() > 4*150_000 { // its start state is kept twice
		t.Errorf("the store takes %d bytes", f.size())
	}
}

func TestTheMarginsFollowWhatIsWritten(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		limit                int64
		state, churn, frames int
	}{
		{5_000_000, 600_000, 200, 1800},
		{1_000_000, 100_000, 100, 3600},
		{250_000, 2000, 30, 15_000},
	} {
		t.Run(fmt.Sprint(c.state, " under ", c.limit), func(t *testing.T) {
			f, fsys := withBystander(t, c.limit)
			f.machine = noisy(c.state, c.churn)
			sums := f.record("run", 1, c.frames, replay.RecordOptions{})
			t.Logf("the store reached %d bytes, and ends at %d, with %d keyframes", fsys.Peak(), f.size(), f.info("run").Keyframes)
			if names := f.branches(); fsys.Peak() > c.limit || f.warned("") || len(names) != 2 {
				t.Errorf("the store passed its cap, or holds only %v, or gave the warnings %q", names, f.warnings)
			}
			f.seeks("run", sums, c.frames, c.frames/2)
		})
	}
}

func TestManySmallPacksStayUnderTheCap(t *testing.T) {
	t.Parallel()
	const limit = 100_000
	f, fsys := withBystander(t, limit)
	// An ended context makes Close leave its packs unmerged.
	ended, end := context.WithCancel(t.Context())
	end()
	for n := range 80 {
		m := f.machine()
		r := must(f.Create(t.Context(), fmt.Sprint("r", n), m, replay.RecordOptions{}))(t)
		must(play(r, m, uint64(n), 200))(t)
		check(t, r.Close(ended))
	}
	evicted := len(must(f.Evictions(t.Context()))(t))
	t.Logf("the store reached %d bytes, and %d recordings were evicted", fsys.Peak(), evicted)
	if fsys.Peak() > limit || evicted == 0 || f.warned("") {
		t.Errorf("the store passed its cap or never neared it, with the warnings %q", f.warnings)
	}
	f.sound()
}
