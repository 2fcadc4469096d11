package replay_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
)

// prune pushes with Prune, and returns each result but "current" as "NAME RESULT".
func (f *fixture) prune(dst *fixture, names ...string) string {
	f.tb.Helper()
	var lines []string
	for _, b := range must(f.sync(dst, replay.SyncOptions{Prune: true}, names...))(f.tb).Branches {
		if b.Result != replay.SyncCurrent {
			lines = append(lines, fmt.Sprint(b.To, " ", b.Result))
		}
	}
	return strings.Join(lines, ", ")
}

func (f *fixture) prunes(dst *fixture, want string, names ...string) {
	f.tb.Helper()
	if got := f.prune(dst, names...); got != want {
		f.tb.Fatalf("the prune gave %q; want %q", got, want)
	}
	dst.sound()
}

func (f *fixture) remove(names ...string) {
	f.tb.Helper()
	for _, name := range names {
		check(f.tb, f.Remove(f.tb.Context(), named(name)))
	}
}

func (f *fixture) has(want string) {
	f.tb.Helper()
	if got := strings.Join(f.branches(), " "); got != want {
		f.tb.Fatalf("the store has %q; want %q", got, want)
	}
}

// twoTrees returns two stores that both have run/root, its fork run/a and that one's fork run/b.
func twoTrees(t *testing.T) (here, there *fixture, sums map[string][]uint64) {
	here, there = newFixture(t), newFixture(t)
	sums = map[string][]uint64{"root": here.record("run", 1, 40, replay.RecordOptions{})}
	must(here.Fork(t.Context(), named("run"), 10, "a"))(t)
	sums["a"] = here.resume("run/a", sums["root"][:11], 2, 30)
	must(here.Fork(t.Context(), named("run/a"), 20, "b"))(t)
	sums["b"] = here.resume("run/b", sums["a"][:21], 3, 30)
	here.push(there)
	return here, there, sums
}

func TestAPruneCarriesARemovalOnAndAPlainSyncDoesNot(t *testing.T) {
	t.Parallel()
	here, there, sums := twoTrees(t)
	third := newFixture(t)
	there.push(third)
	here.resume("run/a", sums["a"], 4, 10) // the copies are shorter
	check(t, there.Move(t.Context(), named("run/a"), named("run/moved")))
	here.remove("run/a")
	here.push(there)
	there.has("run/b run/moved run/root")
	here.prunes(there, "run/moved removed")
	here.prunes(there, "")
	there.prunes(third, "run/a removed")
	for _, f := range []*fixture{there, third} {
		must(f.Collect(t.Context(), replay.CollectOptions{}))(t)
		f.has("run/b run/root")
		f.holds("run/b", sums["b"])
		if b := f.info("run/b"); b.Parent != "root" || b.ForkFrame != 10 {
			t.Errorf("the fork is now %+v", b)
		}
	}
}

func TestAPruneSparesFramesThatTheSenderNeverHad(t *testing.T) {
	t.Parallel()
	for _, frames := range [][2]int{{0, 5}, {5, 5}, {10, 5}} {
		here, there, sums := twoTrees(t)
		here.resume("run/a", sums["a"], 4, frames[0])
		gained := there.resume("run/a", sums["a"], 5, frames[1])
		here.remove("run/a", "run/b")
		here.prunes(there, "run/a gained, run/b removed")
		there.holds("run/a", gained)
	}
}

func TestAPruneSparesWhatIsPinnedOrBeingRecorded(t *testing.T) {
	t.Parallel()
	here, there, _ := twoTrees(t)
	here.remove("run/a")
	check(t, there.Pin(t.Context(), "run", true))
	here.prunes(there, "run/a pinned")
	check(t, there.Pin(t.Context(), "run", false))
	r := must(there.Resume(t.Context(), named("run/a"), there.machine(), replay.RecordOptions{}))(t)
	here.prunes(there, "run/a gained")
	check(t, r.Close(t.Context()))
	here.prunes(there, "run/a removed") // it gained none
}

func TestACopyTakenWhileItsBranchWasRecordedIsPruned(t *testing.T) {
	t.Parallel()
	here, there, _ := twoTrees(t)
	m := here.machine()
	r := must(here.Resume(t.Context(), named("run/a"), m, replay.RecordOptions{}))(t)
	must(play(r, m, 4, 10))(t)
	check(t, r.Flush())
	here.push(there)
	must(play(r, m, 5, 10))(t)
	check(t, r.Close(t.Context()))
	here.remove("run/a")
	here.prunes(there, "run/a removed")
}

func TestARecordingThatWasRemovedWholeGoesWholeOrStays(t *testing.T) {
	t.Parallel()
	here, there, _ := twoTrees(t)
	must(there.Fork(t.Context(), named("run"), 5, "theirs"))(t)
	here.remove("run/b", "run")
	here.prunes(there, "run/a gained, run/b removed, run/root gained")
	there.remove("run/theirs")
	sums := here.record("run", 9, 10, replay.RecordOptions{})
	here.prunes(there, "run/a removed, run/root removed, run/root created")
	there.has("run/root")
	there.holds("run", sums)
	if left := must(there.CountRemovals(t.Context()))(t); left > 0 {
		t.Errorf("%d removals outlive their recording", left)
	}
}

func TestAFutureThatWasPulledAndRemovedGivesWayToTheSenders(t *testing.T) {
	t.Parallel()
	here, there, sums := twoTrees(t)
	ours := here.resume("run", sums["root"], 4, 10)
	there.resume("run", sums["root"], 5, 10)
	here.pull(there)
	here.remove("run/root-2")
	here.prunes(there, "run/root removed, run/root created")
	there.holds("run", ours)
	there.holds("run/b", sums["b"])
	if a := there.info("run/a"); a.Parent != "root" || a.ForkFrame != 10 {
		t.Errorf("the fork is now %+v", a)
	}
}

func TestNamesChooseWhatIsPruned(t *testing.T) {
	t.Parallel()
	here, there, _ := twoTrees(t)
	here.record("other", 5, 10, replay.RecordOptions{})
	here.push(there)
	here.remove("run/a", "run/b", "other")
	_, err := here.sync(there, replay.SyncOptions{Prune: true}, "run/a", "run/slip")
	wantError(t, err, replay.ErrNotFound, "run/slip")
	here.prunes(there, "run/a removed", "run/a")
	here.prunes(there, "other/root removed", "other")
	there.has("run/b run/root")
}

func TestNeitherAnEvictionNorAnAbsenceIsPruned(t *testing.T) {
	t.Parallel()
	here, there, _ := twoTrees(t)
	there.record("theirs", 5, 10, replay.RecordOptions{})
	here.remove("run/a")
	here.pull(there, "run")
	here.prunes(there, "") // it is back
	must(here.Collect(t.Context(), replay.CollectOptions{Cap: 1}))(t)
	here.has("")
	here.prunes(there, "")
	there.has("run/a run/b run/root theirs/root")
}

func TestCopiesOfAStoreOfFormat1ArePruned(t *testing.T) {
	t.Parallel()
	fsys := inMemory(t, "testdata/format-1.txtar")
	here, there := fixtureOn(t, fsys.Clone()), fixtureOn(t, fsys)
	check(t, errors.Join(there.Pin(t.Context(), "run", false), here.SetMetaWithoutMachine(t.Context(), named("run/root"), meta{"k": "v"})))
	here.remove("run/root", "saves")
	here.prunes(there, "saves/root pinned, run/root removed")
}

func TestAPruneThatIsCutRemovesNothing(t *testing.T) {
	t.Parallel()
	here, _, _ := twoTrees(t)
	fsys := faultfs.New()
	here.push(fixtureOn(t, fsys))
	here.remove("run")
	here.record("run", 9, 10, replay.RecordOptions{})
	for cut, done := 0, false; !done; cut++ {
		copied, left := fsys.Clone(), cut
		there := fixtureOn(t, copied)
		copied.Inject(func(op faultfs.Op) error {
			if left--; left < 0 && mutates(op) {
				return errors.New("cut")
			}
			return nil
		})
		_, err := here.sync(there, replay.SyncOptions{Prune: true})
		copied.Inject(nil)
		done = err == nil
		if got := strings.Join(fixtureOn(t, copied.Clone()).branches(), " "); got != "run/root" && (done || got != "run/a run/b run/root") {
			t.Fatalf("a cut at %d left %q: %v", cut, got, err)
		}
	}
}

func TestAForkMadeUnderAPruneKeepsItsRecording(t *testing.T) {
	t.Parallel()
	here, _, sums := twoTrees(t)
	fsys := faultfs.New()
	there, rival := fixtureOn(t, fsys), fixtureOn(t, fsys)
	here.push(there)
	here.remove("run")
	here.record("new", 9, 10, replay.RecordOptions{})
	forked := false
	o := replay.SyncOptions{Prune: true, Progress: func(replay.Frame, int64) {
		if !forked {
			forked = true
			must(rival.Fork(t.Context(), named("run/b"), 30, "late"))(t)
		}
	}}
	must(here.sync(there, o))(t)
	there.has("new/root run/a run/b run/late run/root")
	there.holds("run/late", sums["b"][:31])
}

func TestLostTombstonesCostOnlyTheirPruning(t *testing.T) {
	t.Parallel()
	fsys, there := faultfs.New(), newFixture(t)
	f := fixtureOn(t, fsys)
	f.record("old", 1, 10, replay.RecordOptions{})
	f.push(there)
	f.remove("old")
	f.record("new", 2, 10, replay.RecordOptions{})
	g := graphOf(t, fsys)
	f = g.without(g.ref(schema.TombstonesRef(1)))
	_, err := f.sync(there, replay.SyncOptions{Prune: true})
	wantError(t, err, replay.ErrCorrupt, "removed branches")
	f.remove("new")
	must(f.Collect(t.Context(), replay.CollectOptions{}))(t)
	f.sound()
	f.prunes(there, "new/root removed")
	there.has("old/root")
}

func TestTombstonesTakeASmallShareOfTheCapAndTheLatestAreKept(t *testing.T) {
	t.Parallel()
	needs.FullRun(t, "it removes 4,000 branches")
	const limit = 2 << 20
	ctx, there := t.Context(), newFixture(t)
	f := fixtureAt(t, objects.FS(afero.NewMemMapFs()), replay.Options{Cap: limit})
	for i := range 8 {
		name := fmt.Sprint("run", i)
		f.record(name, 1, 10, replay.RecordOptions{})
		check(t, f.ForkMany(ctx, named(name+"/root"), 5, 499))
		if i == 0 || i == 4 {
			f.push(there)
		}
		f.remove(name)
	}
	must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	if size := f.size(); size > limit/32 {
		t.Errorf("the tombstones take %d bytes", size)
	}
	f.prune(there)
	if left := there.branches(); len(left) != 500 || slices.Contains(left, "run4/root") {
		t.Errorf("%d branches are left", len(left))
	}
}
