package replay_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
)

func TestAListerAgreesWithListAndRereadsOnlyAfterACommit(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.record("run", 1, 100, replay.RecordOptions{})
	lister := replaybridge.NewLister[replay.Listing](f.Store, "run")
	list := func() *replay.Listing {
		t.Helper()
		got := must(lister.List(ctx))(t)
		if diff := cmp.Diff(must(f.List(ctx, "run"))(t)[0].Branches, got.Branches); diff != "" {
			t.Fatal(diff)
		}
		return got
	}
	if first := list(); list() != first {
		t.Error("a store that has not changed was read again")
	}
	name, m := must(f.Fork(ctx, named("run"), 50, "side"))(t), f.machine()
	r := must(f.Resume(ctx, name, m, replay.RecordOptions{}))(t)
	for range 2 {
		must(play(r, m, 2, 40))(t)
		check(t, r.Flush())
		if side := list().Branches[1]; !side.Live || side.Frames != r.Frame() {
			t.Errorf("at frame %d, the branch is listed as %+v", r.Frame(), side)
		}
	}
	check(t, r.Close(ctx))

	identity := list().Branches[1].Identity
	check(t, f.Move(ctx, name, named("run/wide")))
	must(f.Fork(ctx, named("run"), 50, "side"))(t)
	if b := list().Branches; b[1].Identity == identity || b[2].Identity != identity || f.opened("run/wide").Identity() != identity {
		t.Errorf("the identity %s did not go with the renamed branch: %+v", identity, b)
	}
	check(t, f.Remove(ctx, named("run")))
	_, err := lister.List(ctx)
	wantError(t, err, replay.ErrNotFound, "run")
}
