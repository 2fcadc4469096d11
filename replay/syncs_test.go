package replay_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// syncsOf returns the mean number of syncs of a piece of work, merges included.
func syncsOf(t *testing.T, work func(f *fixture, i int)) float64 {
	const (
		times = 60
		// A busy machine may hold a try up until its journal's sync falls due. It is not counted.
		journalDue = 200 * time.Millisecond
	)
	fsys := faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.record("game", 1, 100, replay.RecordOptions{})
	var syncs atomic.Int64
	fsys.Inject(func(op faultfs.Op) error {
		if op.Kind == faultfs.Sync {
			syncs.Add(1)
		}
		return nil
	})
	var total, counted int64
	for i := 0; counted < times && i < 10*times; i++ {
		before, start := syncs.Load(), time.Now()
		work(f, i)
		if time.Since(start) < journalDue {
			total += syncs.Load() - before
			counted++
		}
	}
	if counted < times {
		t.Skip("the machine is too busy")
	}
	f.sound()
	t.Logf("%.2f syncs", float64(total)/times)
	return float64(total) / times
}

func TestAShortRecordingTakesTheSyncsOfTwoCommits(t *testing.T) {
	syncs := syncsOf(t, func(f *fixture, i int) { f.record(fmt.Sprint("episode", i), uint64(i), 100, replay.RecordOptions{}) })
	if syncs > 12 {
		t.Errorf("a recording takes %.2f syncs", syncs)
	}
}

func TestARoundOfASearchTakesTheSyncsOfTwoCommits(t *testing.T) {
	names, rng := []replay.Name{named("game")}, rand.New(rand.NewPCG(1, 2))
	syncs := syncsOf(t, func(f *fixture, i int) {
		ctx, from, m := t.Context(), names[rng.IntN(len(names))], f.machine()
		name := must(f.Fork(ctx, from, must(f.History(ctx, from))(t).Len(), ""))(t)
		r := must(f.Resume(ctx, name, m, replay.RecordOptions{}))(t)
		must(play(r, m, uint64(i), 100))(t)
		check(t, r.Close(ctx))
		names = append(names, name)
	})
	if syncs > 12 {
		t.Errorf("a round takes %.2f syncs", syncs)
	}
}

func TestAShortRecordingGoesToItsJournalIfItsCommitFailsOrStalls(t *testing.T) {
	for _, stalls := range []bool{false, true} {
		fsys := faultfs.New()
		f := fixtureAt(t, objects.FS(fsys), replay.Options{})
		m := f.machine()
		r := must(f.Create(t.Context(), "game", m, replay.RecordOptions{}))(t)
		sums := []uint64{m.Sum()}
		sums = append(sums, must(play(r, m, 1, 100))(t)...)
		after, journalClosed := fsys, make(chan struct{})
		fsys.Inject(func(op faultfs.Op) error {
			if op.Kind == faultfs.Close && strings.HasSuffix(op.Path, ".log") {
				close(journalClosed)
			}
			if op.Kind != faultfs.Create || op.Path != "manifest.new" {
				return nil
			}
			if stalls {
				<-journalClosed
				after = fsys.Clone()
			}
			return syscall.EIO
		})
		wantError(t, r.Close(t.Context()), syscall.EIO, "game/root")
		fixtureAt(t, objects.FS(after.Crash(0)), replay.Options{}).holds("game", sums)
	}
}

// The removal has found the branch idle, and is held up before its commit.
func TestARemovalThatOverlapsAResumeTakesNoAcknowledgedFrame(t *testing.T) {
	for _, flushesFirst := range []bool{true, false} {
		ctx, fsys := t.Context(), faultfs.New()
		f := fixtureAt(t, objects.FS(fsys), replay.Options{})
		f.record("game", 1, 100, replay.RecordOptions{})
		held, goOn, removed := make(chan struct{}), make(chan struct{}), make(chan error)
		var holding atomic.Bool
		fsys.Inject(func(op faultfs.Op) error {
			if op.Kind == faultfs.Create && strings.HasSuffix(op.Path, ".claim") && !holding.Swap(true) {
				close(held)
				<-goOn
			}
			return nil
		})
		go func() { removed <- f.Remove(ctx, named("game")) }()
		<-held
		m := f.machine()
		r := must(f.Resume(ctx, named("game"), m, replay.RecordOptions{}))(t)
		if flushesFirst {
			must(play(r, m, 2, 1))(t)
			check(t, r.Flush())
			close(goOn)
			wantError(t, <-removed, replay.ErrBusy, "game/root")
			check(t, r.Close(ctx))
			continue
		}
		close(goOn)
		check(t, <-removed)
		must(play(r, m, 2, 1))(t)
		wantError(t, r.Flush(), replay.ErrNotFound, "game/root")
		wantError(t, r.Close(ctx), replay.ErrNotFound, "game/root")
		f.sound()
	}
}

// The pack is deleted, and then its claim. Were only the second durable, the pack would pass for an unknown commit.
func TestAPackThatCouldNotBeSyncedLeavesNoDoubtAfterAPowerCut(t *testing.T) {
	fsys := faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.record("game", 1, 10, replay.RecordOptions{})
	fsys.Inject(func(op faultfs.Op) error {
		if op.Kind == faultfs.Sync && strings.HasSuffix(op.Path, ".pack") {
			return syscall.EIO
		}
		return nil
	})
	wantError(t, f.Pin(t.Context(), "game", true), syscall.EIO, "")
	for seed := range uint64(100) {
		fixtureAt(t, objects.FS(fsys.Crash(seed)), replay.Options{}).sound()
	}
}

func TestALargeChangeTakesOnePackUnlessAnotherOvertakesIt(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		ctx, fsys := t.Context(), faultfs.New()
		f, other := fixtureAt(t, objects.FS(fsys), replay.Options{}), fixtureAt(t, objects.FS(fsys), replay.Options{})
		f.record("game", 1, 10, replay.RecordOptions{})
		var sets []replay.States
		for i := range 100 {
			load := func([]byte, int) ([]byte, error) {
				noise := make([]byte, 2000)
				_, err := rand.NewChaCha8([32]byte{byte(i)}).Read(noise)
				return noise, err
			}
			sets = append(sets, replay.States{Recording: fmt.Sprint("set", i), Frames: []replay.Frame{0}, Load: load})
		}
		var packs atomic.Int64
		fsys.Inject(func(op faultfs.Op) error {
			if op.Kind == faultfs.Create && strings.HasSuffix(op.Path, ".pack") && packs.Add(1) == 1 && overtaken {
				return other.Pin(ctx, "game", true)
			}
			return nil
		})
		check(t, f.Import(ctx, sets...))
		listed := must(f.List(ctx, ""))(t)
		if len(listed) != 101 || listed[0].Pinned != overtaken || !overtaken && packs.Load() != 1 {
			t.Errorf("overtaken is %v: there are %d recordings in %d packs, and pinned is %v", overtaken, len(listed), packs.Load(), listed[0].Pinned)
		}
		f.sound()
	}
}
