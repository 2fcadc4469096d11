package replay_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func TestALostBranchHidesNoOtherRecordingAndIsRemovedAlone(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.record("good", 1, 100, replay.RecordOptions{})
	sums := f.record("bad", 2, 100, replay.RecordOptions{})
	must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	old, _ := largest(t, fsys, "packs")
	must(f.Fork(ctx, named("bad"), 50, "lost"))(t)
	lost := slices.DeleteFunc(must(afero.Glob(fsys, "packs/*.pack"))(t), func(path string) bool { return filepath.ToSlash(path) == old })
	check(t, f.Pin(ctx, "good", true)) // puts the names in another pack
	loseWithTwin(t, fsys, filepath.ToSlash(lost[0]))

	f = fixtureAt(t, objects.FS(fsys), replay.Options{})
	if names := f.branches(); !slices.Equal(names, []string{"good/root"}) || !f.warned("bad/lost") {
		t.Errorf("the list is %v, with the warnings %q", names, f.warnings)
	}
	_, err := f.List(ctx, "bad")
	wantError(t, err, replay.ErrCorrupt, "bad/lost")
	wantError(t, f.Remove(ctx, named("bad/root")), replay.ErrCorrupt, "bad/lost")
	check(t, f.Remove(ctx, named("bad/lost")))
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	f.sound()
	f.holds("bad", sums)
}

func TestALostListOfEvictionsDoesNotStopCollection(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.record("old", 1, 100, replay.RecordOptions{})
	must(f.Collect(ctx, replay.CollectOptions{Cap: 1}))(t)
	lost, _ := largest(t, fsys, "packs")
	sums := f.record("new", 2, 100, replay.RecordOptions{})
	check(t, fsys.Remove(lost))

	f = fixtureAt(t, objects.FS(fsys), replay.Options{})
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	if !f.warned("evictions") {
		t.Errorf("the warnings are %q", f.warnings)
	}
	f.sound()
	f.holds("new", sums)
}

func TestRecordingNamesAreThoseWithAPrefix(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"run", "run-2", "run-10", "walk"} {
		r := must(f.Create(t.Context(), name, toy.New(32), replay.RecordOptions{}))(t)
		check(t, r.Close(t.Context()))
		must(f.Fork(t.Context(), r.Name(), 0, "run-3"))(t)
	}
	for prefix, want := range map[string][]string{"run-": {"run-10", "run-2"}, "": {"run", "run-10", "run-2", "walk"}, "x": nil} {
		got := must(replaybridge.OfStore(f.Store).RecordingNames(t.Context(), prefix))(t)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("with %q got %q, want %q", prefix, got, want)
		}
	}
}
