package replay_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// must returns v, or ends the test: must(f())(t).
func must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return v
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// wantError requires an error that wraps target, unless that is nil, and holds the words.
func wantError(tb testing.TB, err, target error, words string) {
	tb.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), words) {
		tb.Fatalf("got the error %v; want %v with %q", err, target, words)
	}
}

func named(s string) replay.Name {
	recording, branch, _ := strings.Cut(s, "/")
	return replay.Name{Recording: recording, Branch: branch}
}

// A fixture is a store of toy recordings that remembers its warnings.
type fixture struct {
	*replay.Store
	tb      testing.TB
	machine func() *toy.Machine

	mu       sync.Mutex
	warnings []string
}

// newFixture makes a store in memory.
func newFixture(tb testing.TB) *fixture {
	return fixtureAt(tb, objects.FS(faultfs.New()), replay.Options{})
}

// fixtureAt opens or makes a store. Its machines are disturbed by snapshots,
// which is the harder case.
func fixtureAt(tb testing.TB, at objects.Location, o replay.Options) *fixture {
	tb.Helper()
	f := &fixture{tb: tb, machine: func() *toy.Machine {
		m := toy.New(512)
		m.Disturbs = true
		return m
	}}
	o.Create, o.Warn = true, func(message string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.warnings = append(f.warnings, message)
	}
	f.Store = must(replay.Open(tb.Context(), at, o))(tb)
	tb.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fixture) warned(words string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.warnings, func(w string) bool { return strings.Contains(w, words) })
}

func (f *fixture) newMachine() (emu.Machine, error) { return f.machine(), nil }

// play records seeded entries, and returns the machine's sum after each.
func play(r *replay.Recorder, m *toy.Machine, seed uint64, frames int) ([]uint64, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	input := []byte{byte(seed)}
	var sums []uint64
	for range frames {
		e := replay.Entry{Input: input}
		switch n := random.IntN(100); {
		case n < 10:
			input = []byte{byte(random.Uint32())}
		case n == 10:
			e.Writes = []replay.Write{{Region: toy.Region, Offset: 16, Data: []byte{byte(random.Uint32())}}}
			e.Human = []byte{1}
			e.Decisions = []replay.Decision{{Question: "which way?", Options: []string{"left", "right"}, Pick: 1, Note: fmt.Sprint(seed)}}
		}
		if err := r.Step(e); err != nil {
			return sums, err
		}
		sums = append(sums, m.Sum())
	}
	return sums, nil
}

// record makes a recording, and returns the sum of each frame from 0.
func (f *fixture) record(name string, seed uint64, frames int, o replay.RecordOptions) []uint64 {
	f.tb.Helper()
	m := f.machine()
	r := must(f.Create(f.tb.Context(), name, m, o))(f.tb)
	sums := append([]uint64{m.Sum()}, must(play(r, m, seed, frames))(f.tb)...)
	check(f.tb, r.Close(f.tb.Context()))
	return sums
}

// resume records on from the frames that past has the sums of, and returns them all.
func (f *fixture) resume(name string, past []uint64, seed uint64, frames int) []uint64 {
	f.tb.Helper()
	m := f.machine()
	r := must(f.Resume(f.tb.Context(), named(name), m, replay.RecordOptions{}))(f.tb)
	if int(r.Frame()) != len(past)-1 || m.Sum() != past[len(past)-1] {
		f.tb.Fatalf("%s resumed at frame %d, not in the state of frame %d", name, r.Frame(), len(past)-1)
	}
	sums := slices.Concat(past, must(play(r, m, seed, frames))(f.tb))
	check(f.tb, r.Close(f.tb.Context()))
	return sums
}

// holds requires that a branch has exactly these frames: it verifies, and seeks
// in a random order give the same sums.
func (f *fixture) holds(name string, sums []uint64) {
	f.tb.Helper()
	ctx := f.tb.Context()
	report := must(f.Verify(ctx, named(name), f.newMachine, replay.VerifyOptions{}))(f.tb)
	if int(report.Frames) != len(sums)-1 || report.DivergedAt != 0 || len(report.Damaged) > 0 {
		f.tb.Fatalf("%s: got %+v; want %d sound frames", name, report, len(sums)-1)
	}
	frames := rand.New(rand.NewPCG(1, 1)).Perm(len(sums))
	f.seeks(name, sums, append(frames[:min(len(frames), 20)], len(sums)-1, 0)...)
}

// seeks requires the right sum at each of the frames.
func (f *fixture) seeks(name string, sums []uint64, frames ...int) {
	f.tb.Helper()
	m := f.machine()
	p := must(f.Play(f.tb.Context(), named(name), m, replay.PlayOptions{}))(f.tb)
	for _, frame := range frames {
		check(f.tb, p.Seek(f.tb.Context(), replay.Frame(frame)))
		if at, diverged := p.Diverged(); m.Sum() != sums[frame] || diverged {
			f.tb.Fatalf("%s: frame %d is not as recorded (diverged at %d)", name, frame, at)
		}
	}
}

// sound requires that fsck finds nothing.
func (f *fixture) sound() {
	f.tb.Helper()
	if report := must(f.Fsck(f.tb.Context(), nil))(f.tb); len(report.Problems) > 0 {
		f.tb.Fatalf("fsck found %+v", report.Problems)
	}
}

func (f *fixture) info(name string) replay.BranchInfo {
	f.tb.Helper()
	n := named(name)
	if n.Branch == "" {
		n.Branch = replay.Root
	}
	line := must(f.List(f.tb.Context(), n.Recording))(f.tb)[0].Ancestry(n.Branch)
	if len(line) == 0 {
		f.tb.Fatalf("there is no branch %s", name)
	}
	return line[0]
}

// branches returns the names of all the branches.
func (f *fixture) branches() (names []string) {
	f.tb.Helper()
	for _, l := range must(f.List(f.tb.Context(), ""))(f.tb) {
		for _, b := range l.Branches {
			names = append(names, b.Name.String())
		}
	}
	return names
}

// size returns the store's bytes, without the reserve.
func (f *fixture) size() int64 {
	f.tb.Helper()
	u := must(f.Usage(f.tb.Context()))(f.tb)
	return u.Bytes - u.Reserve
}
