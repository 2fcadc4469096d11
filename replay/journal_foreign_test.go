package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// goOn adds frames to "game" in a copy of a disk: first some that are sealed, and then some
// in the journal of a recorder that is killed.
func goOn(t *testing.T, start *faultfs.FS, past []uint64, seed uint64, sealed, unsealed int) (*faultfs.FS, []uint64) {
	fsys := start.Clone()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	sums := f.resume("game", past, seed, sealed)
	if unsealed == 0 {
		return fsys, sums
	}
	m := f.machine()
	r := must(f.Resume(t.Context(), named("game"), m, replay.RecordOptions{KeyframeEvery: 7}))(t)
	died := make(chan struct{})
	fsys.Inject(func(op faultfs.Op) error {
		if strings.Contains(op.Path, "packs/") && op.Kind == faultfs.Write {
			<-died
			return syscall.EIO
		}
		return nil
	})
	sums = append(sums, must(play(r, m, seed+100, unsealed))(t)...)
	check(t, r.Flush())
	left := fsys.Kill()
	close(died)
	wantError(t, r.Close(t.Context()), nil, "")
	return left, sums
}

func TestAJournalOfAnotherCopyBecomesItsOwnFuture(t *testing.T) {
	t.Parallel()
	start := faultfs.New()
	past := fixtureAt(t, objects.FS(start), replay.Options{}).record("game", 1, 100, replay.RecordOptions{})
	// Each copy's sealed and unsealed frames.
	for _, c := range [][4]int{{50, 0, 0, 80}, {50, 0, 0, 20}, {0, 50, 0, 80}, {50, 0, 50, 30}, {50, 0, 70, 30}, {70, 0, 50, 30}, {50, 20, 50, 30}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			here, ours := goOn(t, start, past, 2, c[0], c[1])
			there, theirs := goOn(t, start, past, 3, c[2], c[3])
			for path, data := range filesOf(t, there) {
				if path != "manifest" {
					check(t, afero.WriteFile(here, path, data, 0o600))
				}
			}
			f := fixtureAt(t, objects.FS(here), replay.Options{})
			if report := must(f.Verify(t.Context(), named("game"), f.newMachine, replay.VerifyOptions{}))(t); report.DivergedAt != 0 {
				t.Fatalf("before the recovery, a reader joins two futures: %+v", report)
			}
			if len(must(f.Fsck(t.Context(), nil))(t).Problems) == 0 {
				t.Error("fsck finds nothing to recover")
			}
			for range 2 {
				f, _ = recovered(t, here)
				f.hasFutures(ours, theirs)
				f.sound()
				must(f.Collect(t.Context(), replay.CollectOptions{}))(t)
			}
			if left := journalFiles(t, here); !slices.Equal(left, nil) {
				t.Errorf("journals are left: %v", left)
			}
		})
	}
}
