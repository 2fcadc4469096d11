package replay_test

import (
	"math"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func TestAFutureThatLosesItsEndKeepsItsNameAndIsReported(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"run-000/root", "run-000/root-2"} {
		t.Run(victim, func(t *testing.T) {
			ctx, l := t.Context(), newFleet(t, 1)
			other, past := l.clone(), l.sums["run-000/root"]
			ours, theirs := fixtureAt(t, objects.FS(l.fsys), replay.Options{}), fixtureAt(t, objects.FS(other.fsys), replay.Options{})
			l.sums["run-000/root"] = ours.resume("run-000", past, 1, 50)
			l.sums["run-000/root-2"] = theirs.resume("run-000", past, 2, 60)
			must(replay.Sync(ctx, ours.Store, theirs.Store, replay.SyncOptions{KeepBoth: true}))(t)
			logs := logPlaces(t, l.fsys)
			lost := place{logs[victim][0][0].file, 0, math.MaxInt}
			check(t, l.fsys.Remove(lost.file))

			f, report := recovered(t, l.fsys)
			l.requireAll(f, report, func(name string) bool { return lost.hits(logs[name]) })
			if len(report.Lost) == 0 {
				t.Error("no loss is reported")
			}
		})
	}
}

func TestAPinThatOnlyAStrayPackKnowsIsKept(t *testing.T) {
	t.Parallel()
	l := newFleet(t, 4)
	must(fixtureAt(t, objects.FS(l.fsys), replay.Options{}).Collect(t.Context(), replay.CollectOptions{Repack: true}))(t)
	old := filesOf(t, l.fsys)["manifest"]
	check(t, fixtureAt(t, objects.FS(l.fsys), replay.Options{}).Pin(t.Context(), "run-000", true))
	l.pinned["run-000"] = true
	check(t, afero.WriteFile(l.fsys, "manifest", old, 0o600))
	for path := range filesOf(t, l.fsys) {
		if strings.HasSuffix(path, ".receipt") { // which format 1 does not have
			check(t, l.fsys.Remove(path))
		}
	}
	f, report := recovered(t, l.fsys)
	l.requireAll(f, report, nil)
}
