package replay_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
)

// swappableFutures makes "run" with 100 frames in common and then, in ours and theirs,
// so many frames of each one's own. Swap gives ours their future in place of its own.
func swappableFutures(ours, theirs *fixture, ourFrames, theirFrames int) (theirSums []uint64, swap func()) {
	t, ctx := ours.tb, ours.tb.Context()
	ours.machine = func() *toy.Machine { return toy.New(512) } // undisturbed, so that a Player caches it
	theirs.machine = ours.machine
	shared := ours.record("run", 1, 100, replay.RecordOptions{KeyframeEvery: 1000})
	must(replay.Sync(ctx, theirs.Store, ours.Store, replay.SyncOptions{}))(t)
	ours.resume("run", shared, 2, ourFrames)
	return theirs.resume("run", shared, 3, theirFrames), func() {
		check(t, ours.Remove(ctx, named("run")))
		must(replay.Sync(ctx, ours.Store, theirs.Store, replay.SyncOptions{KeepBoth: true}))(t)
		must(ours.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	}
}

func TestARefreshedHistoryGivesTheFutureThatTookItsPlace(t *testing.T) {
	for _, theirFrames := range []int{0, 50, 100, 2000} {
		ctx := t.Context()
		ours, theirs := newFixture(t), newFixture(t)
		_, swap := swappableFutures(ours, theirs, 100, theirFrames)
		h, want := must(ours.History(ctx, named("run")))(t), must(theirs.History(ctx, named("run")))(t)
		must(h.Entry(ctx, 150))(t)
		swap()
		check(t, h.Refresh(ctx))
		_, err := h.Entry(ctx, want.Len()+1)
		wantError(t, err, replay.ErrNotFound, "past the end")
		for frame := replay.Frame(1); frame <= want.Len(); frame++ {
			if !reflect.DeepEqual(must(h.Entry(ctx, frame))(t), must(want.Entry(ctx, frame))(t)) {
				t.Fatalf("with %d frames of theirs, entry %d is the old one", theirFrames, frame)
			}
		}
	}
}

func TestAPlayerForgetsTheFutureThatWasReplaced(t *testing.T) {
	step := func(ctx context.Context, p *replay.Player) error { return p.Step(ctx) }
	seek := func(to replay.Frame) func(context.Context, *replay.Player) error {
		return func(ctx context.Context, p *replay.Player) error { return p.Seek(ctx, to) }
	}
	for name, c := range map[string]struct {
		theirFrames int
		move        func(context.Context, *replay.Player) error
		want        replay.Frame
	}{
		"stays":                         {300, seek(250), 250},
		"seeks on":                      {300, seek(260), 260},
		"seeks back past cached states": {300, seek(200), 200},
		"steps":                         {300, step, 251},
		"is past the new end":           {50, step, 150},
		"gives its state": {300, func(ctx context.Context, p *replay.Player) error {
			_, err := p.State(ctx)
			return err
		}, 250},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			ours, theirs := newFixture(t), newFixture(t)
			sums, swap := swappableFutures(ours, theirs, 200, c.theirFrames)
			m := ours.machine()
			p := must(ours.Play(ctx, named("run"), m, replay.PlayOptions{At: 250}))(t)
			if p.CacheBytes() == 0 {
				t.Fatal("nothing is cached")
			}
			swap()
			check(t, p.History().Refresh(ctx))
			check(t, c.move(ctx, p))
			_, diverged := p.Diverged()
			if p.Frame() != c.want || m.Sum() != sums[c.want] || diverged {
				t.Errorf("it is at frame %d, diverged %v; want the new future's frame %d", p.Frame(), diverged, c.want)
			}
		})
	}
}

func TestAPlayerThatRefreshesItselfInASeekArrivesInTheNewFuture(t *testing.T) {
	ctx, ours, theirs := t.Context(), newFixture(t), newFixture(t)
	sums, swap := swappableFutures(ours, theirs, 1200, 1200)
	m := ours.machine()
	p := must(ours.Play(ctx, named("run"), m, replay.PlayOptions{At: 1010}))(t)
	swap()
	check(t, p.Seek(ctx, 1100))
	_, diverged := p.Diverged()
	if m.Sum() != sums[1100] || diverged {
		t.Errorf("it is not at the new future's frame 1100; diverged %v", diverged)
	}
}

func TestAPlayerKeepsItsPlaceWhileItsBranchGrows(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	f.record("run", 1, 100, replay.RecordOptions{})
	watcher := f.machine()
	p := must(f.Play(ctx, named("run"), watcher, replay.PlayOptions{At: 100}))(t)
	restores := watcher.Restores
	follow := func() {
		check(t, p.History().Refresh(ctx))
		for !p.AtEnd() {
			check(t, p.Step(ctx))
		}
	}
	for _, frames := range []int{10, 904, 0, 1500} { // the second ends at frame 1,024, with its chunk
		m := f.machine()
		r := must(f.Resume(ctx, named("run"), m, replay.RecordOptions{}))(t)
		must(play(r, m, 2, frames))(t)
		check(t, r.Flush())
		follow()
		must(play(r, m, 3, 5))(t)
		check(t, r.Close(ctx))
		follow()
		if watcher.Sum() != m.Sum() || watcher.Restores != restores {
			t.Fatalf("at frame %d the player has restored %d more times", p.Frame(), watcher.Restores-restores)
		}
	}
}
