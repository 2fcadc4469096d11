package replay_test

import (
	"fmt"
	"testing"

	"github.com/reel/reel/replay"
)

func TestForkKeepsBothFuturesAtEveryKindOfBoundary(t *testing.T) {
	f := newFixture(t)
	root := f.record("game", 1, 4200, replay.RecordOptions{})
	for _, at := range []int{0, 1, 29, 30, 31, 1023, 1024, 1025, 2047, 2048, 2049, 4199, 4200} {
		name := must(f.Fork(t.Context(), named("game"), replay.Frame(at), ""))(t).String()
		if want := fmt.Sprintf("game/root-at-%d-1", at); name != want {
			t.Fatalf("the fork is named %s, not %s", name, want)
		}
		f.holds(name, root[:at+1])
		sums := f.resume(name, root[:at+1], 2, 70)
		f.seeks(name, sums, at+1, at, max(at-1, 0), at+70)
		if info := f.info(name); info.Parent != "root" || int(info.ForkFrame) != at || int(info.Keyframes) != (at+70)/30+1 {
			t.Errorf("got %+v for a fork at %d", info, at)
		}
	}
	f.holds("game", root)
	f.sound()
}

func TestForkOfALiveBranchTakesFramesFromItsJournal(t *testing.T) {
	f := newFixture(t)
	sums := f.record("game", 1, 100, replay.RecordOptions{})
	m := f.machine()
	r := must(f.Resume(t.Context(), named("game"), m, replay.RecordOptions{}))(t)
	sums = append(sums, must(play(r, m, 2, 2500))(t)...)
	check(t, r.Flush())
	if info := f.info("game"); !info.Live || info.Frames != 2600 || info.Keyframes != 87 {
		t.Fatalf("got %+v", info)
	}
	f.holds("game", sums)
	must(f.Fork(t.Context(), named("game"), 2222, "side"))(t)
	check(t, r.Close(t.Context()))
	check(t, f.Remove(t.Context(), named("game/root")))
	must(f.Collect(t.Context(), replay.CollectOptions{}))(t)
	f.holds("game/side", sums[:2223])
	f.sound()
}

func TestAncestryNamesTheOwnerOfEachFrame(t *testing.T) {
	f := newFixture(t)
	root := f.record("game", 1, 600, replay.RecordOptions{})
	child := must(f.Fork(t.Context(), named("game"), 500, ""))(t)
	f.resume(child.String(), root[:501], 2, 300)
	grandchild := must(f.Fork(t.Context(), child, 700, ""))(t)
	early := must(f.Fork(t.Context(), grandchild, 500, ""))(t)
	if grandchild.Branch != "root-at-700-1" || early.Branch != "root-at-500-2" {
		t.Fatalf("the forks are named %s and %s", grandchild, early)
	}
	l := must(f.List(t.Context(), "game"))(t)[0]
	for frame, want := range map[replay.Frame]string{0: "root", 500: "root", 501: child.Branch, 700: child.Branch, 701: ""} {
		if owner, _ := l.Owner(grandchild.Branch, frame); owner.Name.Branch != want {
			t.Errorf("frame %d belongs to %q, not %q", frame, owner.Name.Branch, want)
		}
	}
	check(t, f.Remove(t.Context(), child))
	if info := f.info(grandchild.String()); info.Parent != "root" || info.ForkFrame != 500 {
		t.Errorf("after its parent's removal the fork is %+v", info)
	}
}

func TestForkRefusesWhatCannotBe(t *testing.T) {
	f := newFixture(t)
	f.record("game", 1, 10, replay.RecordOptions{})
	_, err := f.Fork(t.Context(), named("game"), 11, "")
	wantError(t, err, replay.ErrNotFound, "frame 11 is past the end")
	_, err = f.Fork(t.Context(), named("game"), 5, "root")
	wantError(t, err, replay.ErrExists, "game/root")
	_, err = f.Fork(t.Context(), named("game"), 5, "../x")
	wantError(t, err, replay.ErrBadName, "../x")
	_, err = f.Fork(t.Context(), named("game/other"), 5, "")
	wantError(t, err, replay.ErrNotFound, "game/other")
}
