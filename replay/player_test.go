package replay_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
)

// threeMethods hides all of a machine that is optional.
type threeMethods struct{ emu.Machine }

// glitching goes wrong on one frame, which the next keyframe puts right.
type glitching struct {
	*toy.Machine
	at int64
}

func (m glitching) Step(input []byte) error {
	if m.Frame()+1 == m.at {
		input = []byte("glitch")
	}
	return m.Machine.Step(input)
}

// refusing cannot take one frame.
type refusing struct {
	*toy.Machine
	at int64
}

var errRefused = errors.New("refused")

func (m refusing) Step(input []byte) error {
	if m.Frame()+1 == m.at {
		return errRefused
	}
	return m.Machine.Step(input)
}

func (f *fixture) player(name string, m emu.Machine, o replay.PlayOptions) *replay.Player {
	f.tb.Helper()
	return must(f.Play(f.tb.Context(), named(name), m, o))(f.tb)
}

// toys makes the fixture's machines of 512 bytes, disturbed by snapshots or not.
func (f *fixture) toys(disturbs bool) *fixture {
	f.machine = func() *toy.Machine {
		m := toy.New(512)
		m.Disturbs = disturbs
		return m
	}
	return f
}

// recordThinned leaves a keyframe in every 1,800 frames.
func (f *fixture) recordThinned(name string, frames int) []uint64 {
	f.tb.Helper()
	sums := f.record(name, 1, frames, replay.RecordOptions{Tiers: replay.Tiers{{Every: 1800}}})
	must(f.Collect(f.tb.Context(), replay.CollectOptions{}))(f.tb)
	if n := f.info(name).Keyframes; n > int64(frames/1800+2) {
		f.tb.Fatalf("%d keyframes are left after thinning", n)
	}
	return sums
}

func TestAPlayerStepsSeeksAndStopsAtBothEnds(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	sums := f.record("a", 1, 100, replay.RecordOptions{})
	m := f.machine()
	p := f.player("a", m, replay.PlayOptions{})
	at := func(err error, want replay.Frame) {
		t.Helper()
		if check(t, err); p.Frame() != want || m.Sum() != sums[want] || p.AtEnd() != (want == 100) || p.Len() != 100 {
			t.Fatalf("the player is at frame %d of %d; want the state of frame %d", p.Frame(), p.Len(), want)
		}
	}
	at(p.StepBack(ctx), 0)
	for frame := range replay.Frame(100) {
		at(p.Step(ctx), frame+1)
	}
	at(p.Step(ctx), 100)
	for frame := range replay.Frame(100) {
		at(p.StepBack(ctx), 99-frame)
	}
	at(p.Seek(ctx, 1<<62), 100)
	at(p.Seek(ctx, -5), 0)
	at(p.Seek(ctx, 61), 61)
	steps, restores := m.Steps, m.Restores
	if at(p.Seek(ctx, 70), 70); m.Steps != steps+9 || m.Restores != restores {
		t.Error("a short seek forward did not go on from the present frame")
	}
	at(p.Restart(ctx), 0)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	wantError(t, p.Seek(cancelled, 50), context.Canceled, "")
	at(p.Seek(ctx, 50), 50)
	if at, diverged := p.Diverged(); diverged {
		t.Errorf("it diverged at frame %d", at)
	}
}

func TestALastingFaultIsReportedAtOneFrameHoweverItIsReached(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.record("a", 1, 3000, replay.RecordOptions{})
	for _, wrong := range []replay.Frame{1, 29, 30, 31, 1234, 2970, 2971, 3000} {
		for _, route := range [][]replay.Frame{nil, {3000}, {3000, 0, 3000}, {wrong - 1, 3000, wrong / 2}, {wrong + 40, 10, 2000}} {
			m := f.machine()
			m.WrongFrom = int64(wrong)
			p := f.player("a", m, replay.PlayOptions{})
			for route == nil && !p.AtEnd() {
				check(t, p.Step(ctx))
				if _, diverged := p.Diverged(); diverged != (p.Frame() >= wrong) {
					t.Fatalf("wrong from %d: at frame %d diverged is %v", wrong, p.Frame(), diverged)
				}
			}
			for _, to := range route {
				if check(t, p.Seek(ctx, to)); p.Frame() != min(to, 3000) || m.Frame() != int64(p.Frame()) {
					t.Fatalf("a seek to %d ended at %d", to, p.Frame())
				}
			}
			if at, _ := p.Diverged(); at != wrong || len(route) == 1 && m.Steps > 400 {
				t.Errorf("wrong from %d, by way of %v: it reports %d after %d steps", wrong, route, at, m.Steps)
			}
		}
	}
}

func TestFirstDivergenceFindsAFaultThatSeeksSkipped(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	sums := f.record("a", 1, 600, replay.RecordOptions{})
	m := glitching{f.machine(), 200}
	p := f.player("a", m, replay.PlayOptions{})
	first := func(want, frame replay.Frame) {
		t.Helper()
		at, _, err := p.FirstDivergence(ctx)
		if check(t, err); at != want || p.Frame() != frame || m.Sum() != sums[frame] {
			t.Fatalf("it reports %d and is at frame %d; want %d and a sound frame %d", at, p.Frame(), want, frame)
		}
	}
	check(t, p.Seek(ctx, 199))
	first(0, 199)
	check(t, p.Seek(ctx, 500))
	check(t, p.Seek(ctx, 400))
	first(200, 400)
	steps := m.Steps
	if first(200, 400); m.Steps != steps {
		t.Error("it replayed again for an answer that it had")
	}
}

func TestAnEntryThatCannotBeAppliedIsFatal(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	sums := f.record("a", 1, 100, replay.RecordOptions{})
	m := refusing{f.machine(), 45}
	p := f.player("a", m, replay.PlayOptions{})
	wantError(t, p.Seek(ctx, 50), errRefused, "entry 45 of a/root cannot be applied")
	wantError(t, p.Step(ctx), nil, "seek first")
	_, err := p.State(ctx)
	wantError(t, err, nil, "seek first")
	if check(t, p.Seek(ctx, 44)); m.Sum() != sums[44] {
		t.Error("the frames before the entry are not as recorded")
	}
	wantError(t, p.Step(ctx), errRefused, "entry 45")
}

func TestTheCacheDoublesItsSpacingToStayInItsBudget(t *testing.T) {
	f, ctx := newFixture(t).toys(false), t.Context()
	sums := f.record("a", 1, 2000, replay.RecordOptions{KeyframeEvery: 5000})
	const budget = 8 * 512
	m := f.machine()
	p := f.player("a", m, replay.PlayOptions{CacheBytes: budget, CacheSpacing: 10})
	spacings := []replay.Frame{p.CacheSpacing()}
	for !p.AtEnd() {
		if check(t, p.Step(ctx)); p.CacheBytes() != 512*int64(p.Frame()/p.CacheSpacing()) || p.CacheBytes() > budget {
			t.Fatalf("at frame %d it holds %d bytes, %d frames apart", p.Frame(), p.CacheBytes(), p.CacheSpacing())
		}
		spacings = append(spacings, p.CacheSpacing())
	}
	if got := slices.Compact(spacings); !slices.Equal(got, []replay.Frame{10, 20, 40, 80, 160, 320}) {
		t.Errorf("the spacings were %v", got)
	}
	for _, frame := range rand.New(rand.NewPCG(1, 1)).Perm(2001)[:200] {
		steps := m.Steps
		if check(t, p.Seek(ctx, replay.Frame(frame))); m.Sum() != sums[frame] || m.Steps-steps > 320 || p.CacheBytes() > budget {
			t.Fatalf("frame %d is wrong, or took %d steps, or %d bytes", frame, m.Steps-steps, p.CacheBytes())
		}
	}
	for _, budget := range []int64{replay.NoCache, 511} {
		p := f.player("a", f.machine(), replay.PlayOptions{CacheBytes: budget})
		if check(t, p.Seek(ctx, 2000)); p.CacheBytes() != 0 {
			t.Errorf("a budget of %d holds %d bytes", budget, p.CacheBytes())
		}
	}
}

func TestSteppingBackThroughAThinnedRecordingDoesNotReplayTheGap(t *testing.T) {
	for _, disturbs := range []bool{false, true} {
		f, ctx := newFixture(t).toys(disturbs), t.Context()
		sums := f.recordThinned("a", 3700)
		for _, c := range []struct {
			budget      int64
			least, most int // steps of the machine for each step back
		}{{0, 1, 22}, {4 * 512, 1, 55}, {replay.NoCache, 1000, 1800}} {
			m := f.machine()
			p := f.player("a", m, replay.PlayOptions{CacheBytes: c.budget})
			check(t, p.Seek(ctx, 3500))
			m.Steps = 0
			for range 120 {
				if check(t, p.StepBack(ctx)); m.Sum() != sums[p.Frame()] {
					t.Fatalf("frame %d is not as recorded", p.Frame())
				}
			}
			if each := m.Steps / 120; each < c.least || each > c.most {
				t.Errorf("disturbs %v, budget %d: each step back took %d steps; want %d to %d", disturbs, c.budget, each, c.least, c.most)
			}
		}
	}
}

func TestAMachineThatSnapshotsDisturbTakesOnlyThoseOfTheLog(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	sums := f.recordThinned("a", 900)
	m := f.machine()
	p := f.player("a", m, replay.PlayOptions{CacheSpacing: 7})
	if check(t, p.Seek(ctx, 900)); m.Snapshots != 30 || p.CacheBytes() == 0 {
		t.Errorf("it took %d snapshots and cached %d bytes; want the log's 30, cached", m.Snapshots, p.CacheBytes())
	}
	for _, frame := range []replay.Frame{0, 44, 60, 899} {
		check(t, p.Seek(ctx, frame))
		state := must(p.State(ctx))(t)
		if frame == 0 && !bytes.Equal(state, must(p.History().State(ctx, 0))(t)) {
			t.Error("the state of frame 0 is not the start state")
		}
		if check(t, p.Step(ctx)); m.Sum() != sums[frame+1] {
			t.Errorf("asking for the state of frame %d changed the next", frame)
		}
	}
}

func TestAMachineOfThreeMethodsIsCheckedAtKeyframes(t *testing.T) {
	f, ctx := newFixture(t).toys(false), t.Context()
	m := f.machine()
	r := must(f.Create(ctx, "a", threeMethods{m}, replay.RecordOptions{}))(t)
	sums := []uint64{m.Sum()}
	for i := range 1000 {
		check(t, r.Step(replay.Entry{Input: []byte{byte(i / 9)}}))
		sums = append(sums, m.Sum())
	}
	check(t, r.Close(ctx))

	p := f.player("a", threeMethods{m}, replay.PlayOptions{CacheSpacing: 4})
	for _, frame := range rand.New(rand.NewPCG(1, 1)).Perm(1001)[:100] {
		if check(t, p.Seek(ctx, replay.Frame(frame))); m.Sum() != sums[frame] {
			t.Fatalf("frame %d is not as recorded", frame)
		}
	}
	if _, found, err := p.Bounds(ctx); found || err != nil {
		t.Errorf("it has bounds, or the error %v", err)
	}
	m.WrongFrom = 100
	for _, to := range []replay.Frame{120, 990} {
		p = f.player("a", threeMethods{m}, replay.PlayOptions{})
		check(t, p.Seek(ctx, to))
		if at, _ := p.Diverged(); at != 120 {
			t.Errorf("after a seek to %d it reports frame %d; want the keyframe at 120", to, at)
		}
	}
}

func TestAnInexactMachineIsPutRightAtEachKeyframe(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.machine = func() *toy.Machine {
		m := toy.New(512)
		m.Inexact = true
		return m
	}
	sums := f.record("a", 1, 100, replay.RecordOptions{})
	m := glitching{f.machine(), 40}
	for p := f.player("a", m, replay.PlayOptions{}); !p.AtEnd(); {
		if check(t, p.Step(ctx)); (m.Sum() != sums[p.Frame()]) != (p.Frame() >= 40 && p.Frame() <= 60) {
			t.Fatalf("frame %d: want only frames 40 to 60 to be wrong", p.Frame())
		}
	}
}

// A worldView is what can be inspected of one frame.
type worldView struct {
	Bodies  []emu.Body
	Queries []emu.Query
}

// recordArena steers, and creates, pushes and destroys bodies.
func recordArena(t *testing.T, r *replay.Recorder, m *arena.Machine, frames int) (views []worldView) {
	for range frames {
		frame, bodies := int(r.Frame()), m.Bodies()
		in := arena.Input{Pad: pad.Input{Pads: [pad.Players]pad.Buttons{pad.A | pad.Up<<(frame/50%4)}}}
		switch last := bodies[len(bodies)-1].Ordinal; {
		case frame%20 == 0 && len(bodies) < 40:
			in.Ops = []arena.Op{{Verb: arena.Create, Kind: arena.Rock, X: int16(20 + frame%280), Y: 120}}
		case frame%20 == 5:
			in.Ops = []arena.Op{{Verb: arena.Push, Body: last, VX: 900, VY: -700}}
		case frame%40 == 10 && len(bodies) > 2:
			in.Ops = []arena.Op{{Verb: arena.Destroy, Body: bodies[1].Ordinal}}
		}
		check(t, r.Step(replay.Entry{Input: in.Append(nil)}))
		views = append(views, worldView{m.Bodies(), m.Queries()})
	}
	check(t, r.Flush())
	return views
}

func TestBodiesQueriesAndBoundsAreRightAfterAnySeek(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	live := arena.New()
	r := must(f.Create(ctx, "a", live, replay.RecordOptions{KeyframeEvery: 100}))(t)
	defer r.Close(ctx)
	views := []worldView{{live.Bodies(), live.Queries()}}
	m := arena.New()
	p := f.player("a", m, replay.PlayOptions{})
	var before emu.Box
	for _, more := range []int{3, 400} {
		views = append(views, recordArena(t, r, live, more)...)
		check(t, p.History().Refresh(ctx))
		want := views[0].Bodies[0].Bounds
		for _, view := range views {
			for _, body := range view.Bodies {
				want = want.Union(body.Bounds)
			}
		}
		check(t, p.Seek(ctx, 2))
		bounds, found, err := p.Bounds(ctx)
		if check(t, err); !found || bounds != want || bounds == before || p.Frame() != 2 {
			t.Errorf("the bounds are %v and the frame %d; want %v, which have grown, and 2", bounds, p.Frame(), want)
		}
		before = bounds
	}
	hits := 0
	for _, frame := range rand.New(rand.NewPCG(1, 1)).Perm(len(views)) {
		check(t, p.Seek(ctx, replay.Frame(frame)))
		got := worldView{m.Bodies(), m.Queries()}
		if !reflect.DeepEqual(views[frame], got) {
			t.Fatalf("frame %d (-recorded +played):\n%s", frame, cmp.Diff(views[frame], got))
		}
		for _, q := range got.Queries {
			hits += len(q.Hits)
		}
	}
	if hits == 0 || p.FrameRate() != m.Info().FrameRate {
		t.Errorf("queries had %d hits, and the frame rate is %v", hits, p.FrameRate())
	}
}
