package replay_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func TestClosingAStoreFinishesItsRecorders(t *testing.T) {
	ctx, at := t.Context(), objects.Dir(t.TempDir())
	first := fixtureAt(t, at, replay.Options{})
	m := first.machine()
	r := must(first.Create(ctx, "run", m, replay.RecordOptions{}))(t)
	sums := append([]uint64{m.Sum()}, must(play(r, m, 1, 100))(t)...)
	check(t, first.Close())

	second := fixtureAt(t, at, replay.Options{})
	sums = second.resume("run", sums, 2, 50)
	for name, call := range map[string]func() error{
		"Step":           func() error { return r.Step(replay.Entry{}) },
		"Record":         func() error { return r.Record(replay.Entry{}) },
		"RecordObserved": func() error { return r.RecordObserved(replay.Entry{}, replay.Observed{}) },
		"SetMeta":        func() error { return r.SetMeta("k", "v") },
		"Save":           func() error { return r.Save(nil) },
		"Flush":          r.Flush,
		"Close":          func() error { return r.Close(ctx) },
	} {
		t.Run(name, func(t *testing.T) { wantError(t, call(), nil, "store was closed") })
	}
	if m.Frame() != 100 {
		t.Errorf("the machine was stepped on to frame %d", m.Frame())
	}
	second.holds("run", sums)
	second.sound()
}

func TestAStoreClosedUnderARunningRecorderKeepsEachFrameThatWasTaken(t *testing.T) {
	at := objects.Dir(t.TempDir())
	first := fixtureAt(t, at, replay.Options{})
	m := first.machine()
	r := must(first.Create(t.Context(), "run", m, replay.RecordOptions{}))(t)
	sums := append([]uint64{m.Sum()}, must(play(r, m, 1, 100))(t)...)
	closed := make(chan error)
	go func() { closed <- first.Close() }()
	var err error
	for seed := uint64(0); err == nil && !t.Failed(); seed++ {
		var more []uint64
		more, err = play(r, m, seed, 10)
		sums = append(sums, more...)
		runtime.Gosched()
		if len(sums) > 5_000_000 {
			t.Error("the recorder goes on")
		}
	}
	check(t, <-closed)
	wantError(t, err, nil, "store was closed")
	fixtureAt(t, at, replay.Options{}).holds("run", sums)
}

func TestClosingAStoreReportsARecorderThatCannotFinish(t *testing.T) {
	disk, broken := faultfs.New(), errors.New("the disk is gone")
	f := fixtureAt(t, objects.FS(disk), replay.Options{})
	r := must(f.Create(t.Context(), "run", f.machine(), replay.RecordOptions{}))(t)
	disk.Inject(func(faultfs.Op) error { return broken })
	check(t, r.Step(replay.Entry{}))
	wantError(t, f.Close(), broken, "run/root")
	wantError(t, r.Flush(), broken, "")
}

func TestClosingARecorderAgainGivesTheSameResult(t *testing.T) {
	ctx, disk, broken := t.Context(), faultfs.New(), errors.New("the disk is gone")
	f := fixtureAt(t, objects.FS(disk), replay.Options{})
	r := must(f.Create(ctx, "sound", f.machine(), replay.RecordOptions{}))(t)
	check(t, r.Close(ctx))
	check(t, r.Close(ctx))

	r = must(f.Create(ctx, "failed", f.machine(), replay.RecordOptions{}))(t)
	disk.Inject(func(faultfs.Op) error { return broken })
	check(t, r.Step(replay.Entry{}))
	wantError(t, r.Close(ctx), broken, "")
	wantError(t, r.Close(ctx), broken, "")
}
