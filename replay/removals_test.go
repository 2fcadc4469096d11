package replay_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

type parentage struct {
	parent string
	fork   replay.Frame
}

// parents returns where each branch of the store's one recording leaves its parent.
func (f *fixture) parents(t *testing.T) map[string]parentage {
	found := map[string]parentage{}
	all := must(f.List(t.Context(), ""))(t)[0]
	for i, b := range must(f.List(t.Context(), all.Name))(t)[0].Branches {
		found[b.Name.Branch] = parentage{b.Parent, b.ForkFrame}
		if b.Parent != all.Branches[i].Parent || b.ForkFrame != all.Branches[i].ForkFrame {
			t.Fatalf("listed alone it is %+v, and with all %+v", b, all.Branches[i])
		}
	}
	return found
}

func TestForksPassToTheirGrandparentAndOldRemovalsAreForgotten(t *testing.T) {
	const kept, most = 4, 12
	ctx, rng, f := t.Context(), rand.New(rand.NewPCG(3, 4)), newFixture(t)
	f.KeepRemovals(kept)
	f.record("run", 1, 5000, replay.RecordOptions{KeyframeEvery: 1000})
	want := map[string]parentage{"root": {}}
	for i := range 200 {
		names := slices.Sorted(maps.Keys(want))
		name := names[rng.IntN(len(names))]
		if len(want) <= 1+rng.IntN(most-1) {
			at := max(0, f.info("run/"+name).Frames-replay.Frame(rng.IntN(50)))
			want[must(f.Fork(ctx, named("run/"+name), at, fmt.Sprint("b", i)))(t).Branch] = parentage{name, at}
			continue
		}
		check(t, f.Remove(ctx, named("run/"+name)))
		gone := want[name]
		delete(want, name)
		for fork, p := range want {
			if p.parent == name {
				want[fork] = parentage{gone.parent, min(p.fork, gone.fork)}
			}
		}
		if got := f.parents(t); !maps.Equal(got, want) {
			t.Fatalf("without %s the tree is %v, want %v", name, got, want)
		}
		if n := must(f.CountRemovals(ctx))(t); n > most+2*kept {
			t.Fatalf("%d removals are remembered", n)
		}
	}
	f.sound()
	other := newFixture(t)
	must(replay.Sync(ctx, other.Store, f.Store, replay.SyncOptions{}))(t)
	check(t, f.Move(ctx, named("run"), named("moved")))
	if !maps.Equal(other.parents(t), want) || !maps.Equal(f.parents(t), want) {
		t.Errorf("a copy has %v and the renamed one %v, want %v", other.parents(t), f.parents(t), want)
	}
	check(t, f.Remove(ctx, named("moved")))
	if n := must(f.CountRemovals(ctx))(t); n > 0 {
		t.Errorf("%d removals outlive their recording", n)
	}
}

func TestARemovalSurvivesRecoveryAndAPullUndoesItForTheBranchAlone(t *testing.T) {
	ctx, fsys, other := t.Context(), faultfs.New(), newFixture(t)
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	sums := f.record("run", 1, 100, replay.RecordOptions{})
	must(f.Fork(ctx, named("run"), 20, "middle"))(t)
	f.resume("run/middle", sums[:21], 2, 50)
	must(f.Fork(ctx, named("run/middle"), 60, "leaf"))(t)
	must(replay.Sync(ctx, other.Store, f.Store, replay.SyncOptions{}))(t)
	check(t, f.Remove(ctx, named("run/middle")))
	must(f.Collect(ctx, replay.CollectOptions{}))(t)

	check(t, fsys.Remove("manifest"))
	must(replay.Recover(ctx, objects.FS(fsys), replay.RecoverOptions{}))(t)
	f = fixtureAt(t, objects.FS(fsys), replay.Options{})
	want := map[string]parentage{"root": {}, "leaf": {"root", 20}}
	if got := f.parents(t); !maps.Equal(got, want) {
		t.Errorf("after recovery the tree is %v", got)
	}
	must(replay.Sync(ctx, f.Store, other.Store, replay.SyncOptions{KeepBoth: true}))(t)
	want["middle"] = parentage{"root", 20}
	if got := f.parents(t); !maps.Equal(got, want) || must(f.CountRemovals(ctx))(t) > 0 {
		t.Errorf("after the pull the tree is %v, or the removal is remembered", got)
	}
	f.sound()
}

func TestAForkGetsTheNextCountAmongAnyNumberOfOthers(t *testing.T) {
	for _, n := range []int{1, 63, 64, 65, 99, 100, 101, 999, 1000, 2345} {
		ctx, f := t.Context(), newFixture(t)
		f.record("run", 1, 10, replay.RecordOptions{})
		check(t, f.ForkMany(ctx, named("run/root"), 5, n))
		for _, gap := range []int{n / 2, n * 3 / 4, n - 1} {
			if gap > 0 {
				check(t, f.Remove(ctx, named(fmt.Sprint("run/root-at-5-", gap))))
			}
		}
		if name := must(f.Fork(ctx, named("run"), 5, ""))(t); name.Branch != fmt.Sprint("root-at-5-", n+1) {
			t.Errorf("after %d forks comes %s", n, name)
		}
		if count := must(replaybridge.OfStore(f.Store).CountBranches(ctx, 2))(t); count != 2 {
			t.Errorf("counting up to 2 gave %d", count)
		}
	}
}

func TestAForkARemovalAndASeekReadLittleMoreAmongManyBranches(t *testing.T) {
	ctx := t.Context()
	work := map[string]func(f *fixture){
		"a fork":    func(f *fixture) { must(f.Fork(ctx, named("run"), 5, ""))(t) },
		"a removal": func(f *fixture) { check(t, f.Remove(ctx, named("run/root"))) },
		"a seek": func(f *fixture) {
			check(t, must(f.Play(ctx, named("run/root-at-5-77"), f.machine(), replay.PlayOptions{}))(t).Seek(ctx, 4))
		},
		"a count": func(f *fixture) { must(replaybridge.OfStore(f.Store).CountBranches(ctx, 100))(t) },
	}
	reads := map[string][]int64{}
	for _, n := range []int{500, 20_000} {
		stored := faultfs.New()
		f := fixtureAt(t, objects.FS(stored), replay.Options{})
		f.record("run", 1, 10, replay.RecordOptions{})
		check(t, f.ForkMany(ctx, named("run/root"), 5, n))
		for what, do := range work {
			fsys := stored.Clone()
			var count atomic.Int64
			fsys.Inject(func(op faultfs.Op) error {
				if op.Kind == faultfs.Read {
					count.Add(1)
				}
				return nil
			})
			do(fixtureAt(t, objects.FS(fsys), replay.Options{}))
			reads[what] = append(reads[what], count.Load())
		}
	}
	t.Log(reads)
	for what, counts := range reads {
		if counts[1] > 4*counts[0] {
			t.Errorf("among 40 times the branches, %s takes %d reads and not %d", what, counts[1], counts[0])
		}
	}
}
