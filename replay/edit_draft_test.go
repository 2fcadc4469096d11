package replay_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
)

// randomEdit returns one edit of some entries, and what it makes of them.
func randomEdit(random *rand.Rand, entries []replay.Entry) (replay.Edit, []replay.Entry) {
	at := random.IntN(len(entries) + 1)
	count, input := min(1+random.IntN(40), len(entries)-at), []byte{byte(random.IntN(3))}
	first, last, edited := replay.Frame(at+1), replay.Frame(at+count), slices.Clone(entries)
	switch kind := random.IntN(4); {
	case kind == 0 || count == 0:
		return replay.InsertEntries(first, 20, input), slices.Insert(edited, at, slices.Repeat([]replay.Entry{{Input: input}}, 20)...)
	case kind == 1:
		return replay.DeleteEntries(first, last), slices.Delete(edited, at, at+count)
	}
	for i := range count {
		edited[at+i].Input = input
	}
	return replay.SetInput(first, last, input), edited
}

func TestADraftPlaysAndRecordsAsItsEntriesWouldStraight(t *testing.T) {
	t.Parallel()
	for seed, budget := range []int64{0, 2048, replay.NoCache} {
		f, random, ctx := newFixture(t), rand.New(rand.NewPCG(uint64(seed), 1)), t.Context()
		sums := f.record("run", 1, 500, replay.RecordOptions{})
		h, m := f.opened("run"), f.machine()
		player := must(f.Play(ctx, named("run"), m, replay.PlayOptions{CacheBytes: budget}))(t).DraftPlayer()
		drafts, logs := []replay.EditDraft{{}}, [][]replay.Entry{f.entriesOf("run")}
		for range 25 {
			from := max(0, len(drafts)-1-random.IntN(3)) // as after an undo
			edit, entries := randomEdit(random, logs[from])
			draft := must(drafts[from].With(ctx, h, edit))(t)
			drafts, logs = append(drafts, draft), append(logs, entries)
			name := must(must(draft.Plan(h))(t).Record(ctx, f.machine(), replay.EditOptions{}))(t)
			f.equalsStraight(name.String(), entries)

			straight := f.machine()
			kept := must(f.Play(ctx, name, straight, replay.PlayOptions{}))(t)
			must(player.Use(draft))(t)
			for range 12 {
				to, seek := replay.Frame(random.IntN(len(entries)+1)), player.Seek
				if random.IntN(3) == 0 {
					to, seek = to-to%replay.DefaultKeyframeEvery, player.Reach
				}
				check(t, seek(ctx, to))
				if random.IntN(4) == 0 {
					must(player.State(ctx))(t)
				}
				check(t, kept.Seek(ctx, to))
				if player.Frame() != to || m.Sum() != straight.Sum() {
					t.Fatalf("after %v, frame %d of the draft is not that of %s", edit, to, name)
				}
			}
		}
		f.holds("run", sums)
	}
}

func TestAnEditOfADraftReplaysOnlyFromTheSnapshotBeforeIt(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.record("run", 1, 3000, replay.RecordOptions{})
	h, m := f.opened("run"), f.machine()
	player := must(f.Play(ctx, named("run"), m, replay.PlayOptions{}))(t).DraftPlayer()
	var draft replay.EditDraft
	for _, c := range []struct {
		edited, shown replay.Frame
		steps         int
	}{{1000, 1005, 15}, {1001, 2000, 1010}, {1990, 2000, 20}, {2001, 2001, 1}} {
		draft, m.Steps = must(draft.With(ctx, h, replay.SetInput(c.edited, c.edited, []byte("new"))))(t), 0
		must(player.Use(draft))(t)
		check(t, player.Seek(ctx, c.shown))
		if m.Steps != c.steps {
			t.Errorf("showing frame %d after an edit of entry %d took %d steps, want %d", c.shown, c.edited, m.Steps, c.steps)
		}
	}
}

func TestADraftKnowsItsBranchAndItsBounds(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.record("run", 1, 100, replay.RecordOptions{})
	f.record("other", 1, 100, replay.RecordOptions{})
	h := f.opened("run")
	draft := must(replay.EditDraft{}.With(ctx, h, replay.InsertEntries(10, 5, nil), replay.SetInput(55, 55, []byte("new"))))(t)
	if !draft.Edited() || draft.Fork(h) != 9 || draft.Len(h) != 105 {
		t.Errorf("the draft leaves its branch at %d, and ends at %d", draft.Fork(h), draft.Len(h))
	}
	undone := must(draft.With(ctx, h, replay.DeleteEntries(10, 14), replay.SetInput(50, 50, f.entriesOf("run")[49].Input)))(t)
	if undone.Edited() {
		t.Errorf("edits that cancel out leave a change after frame %d", undone.Fork(h))
	}
	_, err := draft.With(ctx, h, replay.DeleteEntries(105, 106))
	wantError(t, err, replay.ErrBadEdit, "past the end")
	_, err = draft.With(ctx, h, replay.Splice(5, h, 5))
	wantError(t, err, replay.ErrBadEdit, "splice")
	_, err = draft.Plan(f.opened("other"))
	wantError(t, err, replay.ErrNotFound, "no longer")
}

func TestADraftTakesNoSnapshotThatARecorderOfTheStartAloneWouldNot(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	machine := func() *toy.Machine {
		m := toy.New(64)
		m.Disturbs = true
		return m
	}
	m, shown, recorded := machine(), machine(), machine()
	r := must(f.Create(ctx, "run", m, replay.RecordOptions{Machine: &emu.Info{Name: "toy", SnapshotDisturbs: true, StartOnly: true}}))(t)
	must(play(r, m, 1, 100))(t)
	check(t, r.Close(ctx))

	h := f.opened("run")
	draft := must(replay.EditDraft{}.With(ctx, h, replay.DeleteEntries(10, 10)))(t)
	player := must(f.Play(ctx, named("run"), shown, replay.PlayOptions{}))(t).DraftPlayer()
	must(player.Use(draft))(t)
	check(t, player.Seek(ctx, draft.Len(h)))
	must(must(draft.Plan(h))(t).Record(ctx, recorded, replay.EditOptions{}))(t)
	if shown.Sum() != recorded.Sum() {
		t.Error("the draft showed another end than was recorded")
	}
}
