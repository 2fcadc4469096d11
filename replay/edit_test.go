package replay_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func (f *fixture) opened(name string) *replay.History {
	f.tb.Helper()
	return must(f.History(f.tb.Context(), named(name)))(f.tb)
}

func (f *fixture) logOf(name string) (log []replay.Logged) {
	f.tb.Helper()
	for l, err := range f.opened(name).Entries(f.tb.Context(), 1) {
		check(f.tb, err)
		log = append(log, l)
	}
	return log
}

func (f *fixture) entriesOf(name string) (entries []replay.Entry) {
	for _, l := range f.logOf(name) {
		entries = append(entries, l.Entry)
	}
	return entries
}

func (f *fixture) planEdits(name string, edits ...replay.Edit) *replay.EditPlan {
	f.tb.Helper()
	h := f.opened(name)
	return must(h.PlanEdits(h.Len(), edits...))(f.tb)
}

// equalsStraight requires that a branch is what recording the entries from frame 0 gives.
func (f *fixture) equalsStraight(name string, entries []replay.Entry) {
	f.tb.Helper()
	ctx, other, m := f.tb.Context(), newFixture(f.tb), f.machine()
	r := must(other.Create(ctx, "straight", m, replay.RecordOptions{}))(f.tb)
	sums := []uint64{m.Sum()}
	for _, e := range entries {
		check(f.tb, r.Step(e))
		sums = append(sums, m.Sum())
	}
	check(f.tb, r.Close(ctx))
	if diff := cmp.Diff(other.logOf("straight"), f.logOf(name), cmpopts.EquateEmpty()); diff != "" {
		f.tb.Fatalf("the log of %s is not that of straight play:\n%s", name, diff)
	}
	f.holds(name, sums)
}

// randomEdits returns edits in any order, the frame before the first, and what they make of the entries.
func randomEdits(random *rand.Rand, entries []replay.Entry, other *replay.History, others []replay.Entry) (edits []replay.Edit, fork int, edited []replay.Entry) {
	fork = random.IntN(len(entries) + 1)
	edited = slices.Clone(entries[:fork])
	for done := fork; ; {
		count, input := min(1+random.IntN(40), len(entries)-done), []byte{byte(random.Uint32())}
		first, last := replay.Frame(done+1), replay.Frame(done+count)
		gap := random.IntN(200)
		switch kind := random.IntN(7); {
		case kind == 0:
			from := random.IntN(len(others) + 1)
			edits = append(edits, replay.Splice(first-1, other, replay.Frame(from)))
			edited, done = append(edited, others[from:]...), len(entries)
		case kind < 3 || count == 0:
			edits = append(edits, replay.InsertEntries(first, 33, input))
			edited, gap = append(edited, slices.Repeat([]replay.Entry{{Input: input}}, 33)...), gap+1
		case kind < 5:
			edits, done = append(edits, replay.DeleteEntries(first, last)), done+count
		default:
			edits = append(edits, replay.SetInput(first, last, input))
			for _, e := range entries[done : done+count] {
				e.Input = input
				edited, done = append(edited, e), done+1
			}
		}
		next := min(done+gap, len(entries))
		edited, done = append(edited, entries[done:next]...), next
		if done == len(entries) {
			random.Shuffle(len(edits), func(i, j int) { edits[i], edits[j] = edits[j], edits[i] })
			return edits, fork, edited
		}
	}
}

func TestEditsOfEditsEqualStraightRecordings(t *testing.T) {
	t.Parallel()
	for seed, tiers := range []replay.Tiers{nil, must(replay.ParseTiers("600"))(t)} {
		f, random := newFixture(t), rand.New(rand.NewPCG(uint64(seed), 0))
		sums := f.record("run", 1, 1300, replay.RecordOptions{Tiers: tiers})
		f.record("other", 2, 900, replay.RecordOptions{})
		names := []string{"run/root"}
		for range 10 {
			parent := names[random.IntN(len(names))]
			edits, fork, want := randomEdits(random, f.entriesOf(parent), f.opened("other"), f.entriesOf("other"))
			plan := f.planEdits(parent, edits...)
			name := must(plan.Record(t.Context(), f.machine(), replay.EditOptions{}))(t).String()
			if info := f.info(name); int(info.ForkFrame) != fork || info.Parent != named(parent).Branch || int(plan.Len()) != len(want) {
				t.Fatalf("%v made %+v of a plan for %d frames; want %d, and a fork of %s at %d", edits, info, plan.Len(), len(want), parent, fork)
			}
			f.equalsStraight(name, want)
			names = append(names, name)
		}
		f.holds("run", sums)
		f.sound()
	}
}

func TestAnEditPlaysOnlyWhatFollowsTheFirstChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.record("run", 1, 3000, replay.RecordOptions{Meta: meta{"player": "a"}, Run: &replay.Run{Bot: "random"}})
	f.note("run", meta{"score": "9"}, 0)
	f.mark("run", "before", 2900)
	f.mark("run", "after", 2901)
	m := f.machine()
	must(f.planEdits("run", replay.DeleteEntries(2901, 2901)).Record(t.Context(), m, replay.EditOptions{Branch: "cut"}))(t)
	if m.Steps != 2999-2880 {
		t.Errorf("the machine took %d steps", m.Steps)
	}
	f.hasMarks("run/cut", "before@2900")
	f.hasMeta("run/cut", meta{"player": "a"})
	if runs := f.opened("run/cut").Runs(); len(runs) != 2 || runs[1].From != 2900 || runs[1].Bot != "" {
		t.Errorf("the runs are %+v; want the bot's to end at the fork", runs)
	}
}

func TestABranchCanBeEditedWhileItIsRecorded(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t)
	m := f.machine()
	r := must(f.Create(ctx, "run", m, replay.RecordOptions{}))(t)
	must(play(r, m, 1, 100))(t)
	check(t, r.Flush())
	want, plan := slices.Delete(f.entriesOf("run"), 70, 75), f.planEdits("run", replay.DeleteEntries(71, 75))
	must(plan.Record(ctx, f.machine(), replay.EditOptions{Branch: "early"}))(t)
	must(plan.Record(ctx, f.machine(), replay.EditOptions{Branch: "late", Progress: func(done, _ replay.Frame) {
		if done == 10 {
			must(play(r, m, 2, 50))(t)
			check(t, r.Close(ctx))
			must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
		}
	}}))(t)
	f.equalsStraight("run/early", want)
	f.equalsStraight("run/late", want)
	f.sound()
}

func TestAnEditOfLargeStatesEqualsAStraightRecording(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.machine = func() *toy.Machine { return toy.New(1<<20 + 4096) }
	f.record("run", 1, 100, replay.RecordOptions{})
	must(f.planEdits("run", replay.DeleteEntries(35, 35)).Record(t.Context(), f.machine(), replay.EditOptions{Branch: "cut"}))(t)
	f.equalsStraight("run/cut", slices.Delete(f.entriesOf("run"), 34, 35))
	f.sound()
}

func TestInputsAreLaidInFromWhereTheyPart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	write := replay.Entry{Writes: []replay.Write{{Region: toy.Region, Offset: 16, Data: []byte{1}}}}
	h := f.take("run", f.machine(), take{frames: 100, entries: map[replay.Frame]replay.Entry{81: write}})
	for _, c := range []struct{ frames, pressed, fork int }{{120, 41, 40}, {60, 1, 0}, {60, 0, 60}, {90, 0, 80}} {
		inputs, want := make([][]byte, c.frames), make([]replay.Entry, c.frames)
		if c.pressed > 0 {
			inputs[c.pressed-1], want[c.pressed-1].Input = []byte{1}, []byte{1}
		}
		plan := must(h.PlanInputs(t.Context(), slices.Values(inputs)))(t)
		if int(plan.Fork()) != c.fork {
			t.Errorf("%+v parts at %d", c, plan.Fork())
		}
		f.equalsStraight(must(plan.Record(t.Context(), f.machine(), replay.EditOptions{}))(t).String(), want)
	}
}

func TestWrongEditsAreNamedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.record("run", 1, 100, replay.RecordOptions{})
	h, set, remove := f.opened("run"), replay.SetInput, replay.DeleteEntries
	insert := func(before, count replay.Frame) replay.Edit { return replay.InsertEntries(before, count, nil) }
	for why, edits := range map[string][]replay.Edit{
		"setting entries 5 to 9 overlaps deleting entry 9":             {remove(9, 9), set(20, 20, nil), set(5, 9, nil)},
		"deleting entries 5 to 9 overlaps inserting 2 before entry 9":  {remove(5, 9), insert(9, 2)},
		"overlaps inserting 1 before entry 5":                          {insert(5, 1), insert(5, 1)},
		"splicing after frame 50 overlaps setting entry 90":            {set(90, 90, nil), replay.Splice(50, h, 0)},
		"deleting entries 40 to 51 overlaps splicing":                  {remove(40, 51), replay.Splice(50, h, 0)},
		"100 to 101 goes past the end of run/root, which is frame 100": {set(100, 101, nil)},
		"before entry 102 goes past the end":                           {insert(102, 1)},
		"after frame 101 goes past the end":                            {replay.Splice(101, h, 0)},
		"from frame 101 of run/root, which has frames 0 to 100":        {replay.Splice(5, h, 101)},
		"the first entry is 1":                                         {remove(0, 3)},
		"9 to 5 runs backwards":                                        {remove(9, 5)},
		"needs a count from 1":                                         {insert(5, 0)},
		"more than the limit":                                          {insert(5, 1<<24)},
		"does nothing":                                                 {{}},
	} {
		_, err := h.PlanEdits(h.Len(), edits...)
		wantError(t, err, replay.ErrBadEdit, why)
	}
	m := f.machine()
	_, err := f.planEdits("run", remove(5, 5)).Record(t.Context(), m, replay.EditOptions{Branch: "root"})
	wantError(t, err, replay.ErrExists, "run/root")
	if m.Steps > 0 {
		t.Errorf("a name that is taken cost %d steps", m.Steps)
	}
}

func TestAnEditThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.record("run", 1, 300, replay.RecordOptions{})
	plan, size := f.planEdits("run", replay.DeleteEntries(50, 50)), f.size()

	ctx, cancel := context.WithCancel(t.Context())
	_, err := plan.Record(ctx, f.machine(), replay.EditOptions{Progress: func(done, _ replay.Frame) {
		if done == 200 {
			cancel()
		}
	}})
	wantError(t, err, context.Canceled, "")
	wrong := f.machine()
	wrong.WrongFrom = 40
	_, err = plan.Record(t.Context(), wrong, replay.EditOptions{})
	wantError(t, err, replay.ErrDiverged, "cannot record on from run/root: the replay diverged at frame 40")
	if len(f.branches()) != 1 || f.size() != size {
		t.Errorf("the store has %v in %d bytes, and had %d", f.branches(), f.size(), size)
	}

	_, err = plan.Record(t.Context(), f.machine(), replay.EditOptions{Progress: func(done, _ replay.Frame) {
		if done == 200 {
			check(t, f.Remove(t.Context(), named("run")))
			f.record("run", 2, 300, replay.RecordOptions{})
		}
	}})
	wantError(t, err, replay.ErrNotFound, "replaced")
}

func TestAnEditIsWholeOrAbsentAfterACrashAtAnyOperation(t *testing.T) {
	t.Parallel()
	before := faultfs.New()
	f := fixtureAt(t, objects.FS(before), replay.Options{})
	f.record("run", 1, 100, replay.RecordOptions{})
	want := slices.Delete(f.entriesOf("run"), 9, 10)
	check(t, f.Close())
	outcomes := map[int]bool{}
	for strike, struck := 0, true; struck; strike++ {
		fsys, ops := before.Clone(), 0
		f := fixtureAt(t, objects.FS(fsys), replay.Options{})
		plan := f.planEdits("run", replay.DeleteEntries(10, 10))
		fsys.Inject(func(faultfs.Op) error {
			ops++
			if ops > strike {
				return errors.New("the power is off")
			}
			return nil
		})
		_, err := plan.Record(t.Context(), f.machine(), replay.EditOptions{Branch: "cut"})
		struck = ops > strike
		after := fixtureAt(t, objects.FS(fsys.Crash(uint64(strike))), replay.Options{})
		outcomes[len(after.branches())] = true
		if err == nil || len(after.branches()) > 1 {
			after.equalsStraight("run/cut", want)
		}
	}
	if fmt.Sprint(outcomes) != "map[1:true 2:true]" {
		t.Errorf("the stores had these numbers of branches: %v", outcomes)
	}
}
