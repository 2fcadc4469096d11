package replay_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

var capFlag = flag.Int64("cap", 4_000_000, "the cap that four recorders write ten times over, in bytes")

// heavy makes machines whose keyframes take about size bytes each.
func heavy(size int) func() *toy.Machine {
	return func() *toy.Machine {
		m := toy.New(size)
		m.Disturbs, m.Churn = true, size/8
		return m
	}
}

func TestFourRecordersStayUnderTheCap(t *testing.T) {
	t.Parallel()
	needs.FullRun(t, "it makes 400 recordings")
	limit, fsys := *capFlag, faultfs.New()
	// Each recording is a fortieth of the cap, in 21 keyframes of which thinning
	// leaves 6 and then 2. No two share a start state, so thinning is not enough.
	const frames, recordings = 1800, 400
	o := replay.RecordOptions{KeyframeEvery: 90}
	open := func() *fixture {
		f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: limit})
		f.machine = heavy(int(limit / 40 / 20))
		return f
	}
	f := open()
	pinned := f.record("pinned", 0, frames, o)
	check(t, f.Pin(t.Context(), "pinned", true))

	var next, lowest atomic.Int64
	var done sync.Map // the sums of each finished recording
	lowest.Store(limit)
	writers, ctx := errgroup.WithContext(t.Context())
	for range 4 {
		own := open()
		writers.Go(func() error {
			for n := next.Add(1); n <= recordings && ctx.Err() == nil; n = next.Add(1) {
				name, m := fmt.Sprintf("r%03d", n), own.machine()
				for range 30 {
					_ = m.Step([]byte(name)) // never fails
				}
				r, err := own.Create(ctx, name, m, o)
				if err != nil {
					return err
				}
				sums, err := play(r, m, uint64(n), frames)
				if err = errors.Join(err, r.Flush()); err == nil {
					_, err = own.History(ctx, named(name)) // nothing live is lost
				}
				if err = errors.Join(err, r.Close(ctx)); err != nil {
					return err
				}
				if done.Store(name, sums); n > recordings/4 && fsys.Size() < lowest.Load() {
					lowest.Store(fsys.Size())
				}
			}
			if own.warned("cap") || own.warned("could not") {
				return fmt.Errorf("a recorder was warned: %v", own.warnings)
			}
			return nil
		})
	}
	var others errgroup.Group
	seeker, collector := open(), open()
	others.Go(func() error {
		return repeat(ctx, 5*time.Millisecond, func() error { return seekAny(seeker, &done, next.Load()) })
	})
	others.Go(func() error {
		return repeat(ctx, time.Second, func() error {
			_, err := collector.Collect(t.Context(), replay.CollectOptions{})
			return err
		})
	})
	check(t, errors.Join(writers.Wait(), others.Wait()))

	t.Logf("of a cap of %d, at most %d and at least %d were in use", limit, fsys.Peak(), lowest.Load())
	if fsys.Peak() > limit || lowest.Load() < limit/2 {
		t.Error("the store passed its cap, or was emptied too far")
	}
	f.holds("pinned", pinned)
	if got := f.info("pinned").Keyframes; got != 21 {
		t.Errorf("the pinned recording has %d keyframes", got)
	}
	f.sound()
	evictions := must(f.Evictions(t.Context()))(t)
	listings := must(f.List(t.Context(), ""))(t)
	if len(evictions) == 0 || len(evictions)+len(listings) != recordings+1 {
		t.Fatalf("%d recordings were evicted and %d are left", len(evictions), len(listings))
	}
	if !slices.IsSortedFunc(evictions, func(a, b replay.Eviction) int { return a.Written.Compare(b.Written) }) {
		t.Error("the evictions are not in the order of writing")
	}
	for _, l := range listings[1:] {
		if last := evictions[len(evictions)-1]; l.Branches[0].Written.Before(last.Written) {
			t.Errorf("%s outlived %s, which is newer", l.Name, last.Recording)
		}
	}
}

func repeat(ctx context.Context, pause time.Duration, do func() error) error {
	for ctx.Err() == nil {
		if err := do(); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

// seekAny checks a frame of one of the first n recordings, if it is still there.
func seekAny(f *fixture, done *sync.Map, n int64) error {
	name := fmt.Sprintf("r%03d", n-rand.Int64N(min(n+1, 300)))
	stored, ok := done.Load(name)
	if !ok {
		return nil
	}
	sums, m := stored.([]uint64), f.machine()
	frame := 1 + rand.IntN(len(sums))
	p, err := f.Play(f.tb.Context(), named(name), m, replay.PlayOptions{})
	if err == nil {
		err = p.Seek(f.tb.Context(), replay.Frame(frame))
	}
	switch {
	case errors.Is(err, replay.ErrNotFound):
		return nil
	case err == nil && (m.Sum() != sums[frame-1] || f.warned("")):
		return fmt.Errorf("frame %d of %s is wrong, or came with a warning: %v", frame, name, f.warnings)
	}
	return err
}

// summary returns each action's kind and recording, without the collections.
func summary(report replay.CollectReport) (s []string) {
	for _, a := range report.Actions {
		if a.Kind != replay.ActionCollect {
			s = append(s, fmt.Sprint(a.Kind, " ", a.Recording))
		}
	}
	return s
}

func TestTheCapTakesItsStepsInOrder(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t)
	f.machine = heavy(2048)
	sums := map[string][]uint64{}
	for i, name := range []string{"pinned", "old", "new"} {
		sums[name] = f.record(name, uint64(i), 7200, replay.RecordOptions{})
	}
	check(t, f.Pin(ctx, "pinned", true))
	f.machine = func() *toy.Machine { m := heavy(2048)(); m.Inexact = true; return m }
	f.record("inexact", 4, 600, replay.RecordOptions{})
	f.machine = heavy(2048)
	sums["live"] = f.record("live", 5, 7200, replay.RecordOptions{})
	r := must(f.Resume(ctx, named("live"), f.machine(), replay.RecordOptions{}))(t)
	must(f.Collect(ctx, replay.CollectOptions{}))(t)

	size := f.size()
	if report := must(f.Collect(ctx, replay.CollectOptions{Cap: size * 21 / 20}))(t); len(summary(report)) > 0 {
		t.Fatalf("a store that fits was cut: %v", summary(report))
	}
	if report := must(f.Collect(ctx, replay.CollectOptions{Cap: size * 19 / 20}))(t); !slices.Equal(summary(report), []string{"thin old"}) || report.After > size*19/20 {
		t.Fatalf("a small excess led to %+v", report)
	}
	collect := func(limit int64, want ...string) replay.CollectReport {
		t.Helper()
		size := f.size()
		if report := must(f.Collect(ctx, replay.CollectOptions{Cap: limit, DryRun: true}))(t); !slices.Equal(summary(report), want) || f.size() != size {
			t.Fatalf("the dry run plans %v, and leaves %d bytes of %d", summary(report), f.size(), size)
		}
		report := must(f.Collect(ctx, replay.CollectOptions{Cap: limit}))(t)
		if !slices.Equal(summary(report), want) {
			t.Fatalf("got %+v", report)
		}
		return report
	}
	// There is room for the pinned recording, and for the live one at a quarter of its keyframes.
	protected := f.bytesOf("pinned") + f.bytesOf("live")*35/100
	collect(protected*32/31, "thin live", "thin old", "thin new", "thin old", "thin new", "evict old", "evict new", "evict inexact")
	if report := collect(1000, "thin live"); !report.OverCap || !f.warned("past its cap") {
		t.Fatalf("got %+v, and the warnings %v", report, f.warnings)
	}
	check(t, r.Close(ctx))
	if a, b := f.info("pinned").Keyframes, f.info("live").Keyframes; a != 241 || b != 5 {
		t.Errorf("%d pinned and %d live keyframes are left", a, b)
	}
	f.holds("pinned", sums["pinned"])
	f.holds("live", sums["live"])
}

func TestRecordingGoesOnPastACapThatCannotBeHeld(t *testing.T) {
	t.Parallel()
	needs.FullRun(t, "it collects again and again over 100,000 frames")
	f := fixtureAt(t, objects.FS(faultfs.New()), replay.Options{Cap: 100_000})
	sums := f.record("long", 1, 100_000, replay.RecordOptions{})
	if !f.warned("past its cap of 100 kB") || f.info("long").Keyframes > 500 {
		t.Errorf("got %+v, and the warnings %v", f.info("long"), f.warnings)
	}
	f.holds("long", sums)
}

func TestEveryFrameOfAThinnedRecordingIsAsBefore(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t)
	tiers := must(replay.ParseTiers("5s:60,20s:120,600"))(t)
	sums := f.record("game", 1, 2400, replay.RecordOptions{Tiers: tiers})
	var got []replay.Frame
	for frame, err := range must(f.History(ctx, named("game")))(t).Keyframes(ctx, 0) {
		got = append(got, must(frame, err)(t))
	}
	want := []replay.Frame{0, 600, 1200, 1320, 1440, 1560, 1680, 1800, 1920, 2040, 2100, 2160, 2220, 2280, 2340, 2400}
	if !slices.Equal(got, want) {
		t.Fatalf("the keyframes are %v", got)
	}
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	f.seeks("game", sums, rand.New(rand.NewPCG(1, 2)).Perm(len(sums))...)
}

func TestTiersReadAsTheyArePrinted(t *testing.T) {
	const text = "5m:120,1h:600,1800"
	if tiers := must(replay.ParseTiers(text))(t); tiers.String() != text || !slices.Equal(tiers, replay.DefaultTiers()) {
		t.Errorf("got %v", tiers)
	}
	for bad, why := range map[string]string{"": "neither", "5m:x,9": "5m:x", "5m:10": "no age", "1h:10,5m:20,30": "young to old", "0": "every 0"} {
		_, err := replay.ParseTiers(bad)
		wantError(t, err, nil, why)
	}
}

func TestARepeatedRunAndAForkCostLittle(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.machine = heavy(1024)
	repacked := func() int64 {
		must(f.Collect(t.Context(), replay.CollectOptions{Repack: true}))(t)
		return f.size()
	}
	f.record("once", 1, 9000, replay.RecordOptions{})
	once := repacked()
	f.record("twice", 1, 9000, replay.RecordOptions{})
	twice := repacked()
	must(f.Fork(t.Context(), named("once"), 5000, ""))(t)
	if forked := repacked(); twice > once+1000 || forked > twice+4000 {
		t.Errorf("the store took %d, then %d, then %d bytes", once, twice, forked)
	}
	if u := must(f.Usage(t.Context()))(t); u.Shared < once*9/10 || u.Recordings[1].Bytes > 1000 {
		t.Errorf("the usage is %+v", u)
	}
}
