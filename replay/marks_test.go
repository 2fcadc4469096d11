package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func (f *fixture) mark(branch, name string, frame replay.Frame) {
	f.tb.Helper()
	check(f.tb, f.SetMark(f.tb.Context(), named(branch), replay.Mark{Name: name, Frame: frame}))
}

// hasMarks requires exactly these marks, each written as NAME@FRAME.
func (f *fixture) hasMarks(branch string, want ...string) {
	f.tb.Helper()
	var got []string
	for _, m := range must(f.History(f.tb.Context(), named(branch)))(f.tb).Marks() {
		got = append(got, fmt.Sprintf("%s@%d", m.Name, m.Frame))
	}
	if !slices.Equal(got, want) {
		f.tb.Fatalf("%s has the marks %v; want %v", branch, got, want)
	}
}

func TestAForkInheritsTheMarksUpToItsFrameAsTheyAreNow(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t)
	sums := f.record("run", 1, 100, replay.RecordOptions{Meta: meta{"at": "metadata"}})
	for name, frame := range map[string]replay.Frame{"start": 0, "at": 50, "after": 51, "moved on": 10, "moved back": 90, "gone": 20} {
		f.mark("run", name, frame)
	}
	f.mark("run", "moved on", 80)
	f.mark("run", "moved back", 30)
	check(t, f.RemoveMark(ctx, named("run"), "gone"))

	must(f.Fork(ctx, named("run"), 50, "fork"))(t)
	batch := must(f.Batch(ctx, replay.BatchOptions{}))(t)
	check(t, must(batch.Fork(ctx, named("run"), 50, "batched", f.machine(), replay.RecordOptions{}))(t).Close(ctx))
	f.mark("run/batched", "at", 50) // before the batch has been flushed
	check(t, batch.Close(ctx))
	for _, name := range []string{"run/fork", "run/batched"} {
		f.resume(name, sums[:51], 2, 50) // which must not bring the later ones to light
		f.hasMarks(name, "start@0", "moved back@30", "at@50")
		f.hasMeta(name, meta{"at": "metadata"})
	}
	check(t, f.RemoveMark(ctx, named("run/fork"), "at"))
	f.hasMarks("run", "start@0", "moved back@30", "at@50", "after@51", "moved on@80")
}

func TestASyncMergesMarksByName(t *testing.T) {
	t.Parallel()
	laptop, desk := twoCopies(t, nil)
	laptop.mark("run", "gone", 1)
	laptop.mark("run", "both", 2)
	laptop.push(desk)
	check(t, desk.RemoveMark(t.Context(), named("run"), "gone"))
	desk.mark("run", "both", 3)
	laptop.mark("run", "both", 15)
	laptop.mark("run", "laptop", 5)
	desk.note("run", nil, 10)
	desk.mark("run", "desk", 25)
	laptop.pull(desk)
	laptop.push(desk)
	for _, f := range []*fixture{laptop, desk} {
		f.hasMarks("run", "laptop@5", "both@15", "desk@25")
		must(f.Fork(t.Context(), named("run"), 10, "fork"))(t)
		f.hasMarks("run/fork", "laptop@5")
	}
}

func TestABranchCanBeMarkedWhileItIsRecorded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	m := f.machine()
	r := must(f.Create(t.Context(), "run", m, replay.RecordOptions{}))(t)
	sums := append([]uint64{m.Sum()}, must(play(r, m, 1, 40))(t)...)
	check(t, r.Flush())
	f.mark("run", "live", 40)
	sums = append(sums, must(play(r, m, 2, 40))(t)...)
	check(t, r.Close(t.Context()))
	f.hasMarks("run", "live@40")
	f.holds("run", sums)
}

func TestARecoveryFindsTheLatestMarks(t *testing.T) {
	t.Parallel()
	fsys := faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.record("run", 1, 20, replay.RecordOptions{})
	f.mark("run", "gone", 1)
	f.mark("run", "moved", 2)
	old := must(afero.ReadFile(fsys, "manifest"))(t)
	f.mark("run", "moved", 3)
	check(t, f.RemoveMark(t.Context(), named("run"), "gone"))
	check(t, f.Close())
	check(t, afero.WriteFile(fsys, "manifest", old, 0o600))
	f, _ = recovered(t, fsys)
	f.hasMarks("run", "moved@3")
}

func TestAWrongMarkIsRefused(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t)
	f.record("run", 1, 20, replay.RecordOptions{})
	for _, name := range []string{"", "500", "007", "+5", "1.5", "1,200", "99999999999999999999", "1m30s", "-30s", "-x", "END", "a@b", "a/b", "a\n"} {
		wantError(t, f.SetMark(ctx, named("run"), replay.Mark{Name: name}), replay.ErrBadName, "mark name")
	}
	wantError(t, f.SetMark(ctx, named("run"), replay.Mark{Name: "a", Frame: 21}), replay.ErrNotFound, "past the end")
	wantError(t, f.SetMark(ctx, named("run"), replay.Mark{Name: "a", Frame: -1}), replay.ErrNotFound, "before the start")
	wantError(t, f.SetMark(ctx, named("run"), replay.Mark{Name: "a", Note: strings.Repeat("x", 1001)}), nil, "limit is 1000")
	wantError(t, f.RemoveMark(ctx, named("run"), "a"), replay.ErrNotFound, `mark "a"`)
	f.hasMarks("run")
}
