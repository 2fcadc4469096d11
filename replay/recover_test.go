package replay_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/remote"
)

var damageStride = flag.Int("stride", 0, "flip every nth byte of a store, in place of a sample")

func fleetSize() int {
	if testing.Short() {
		return 40
	}
	return 300
}

func TestCollectionKeepsCommitsThatAnOldManifestDoesNotKnow(t *testing.T) {
	t.Parallel()
	for _, repacked := range []bool{false, true} {
		ctx, l := t.Context(), newFleet(t, 8)
		old := filesOf(t, l.fsys)["manifest"]
		l.grow(t, "late", 1)
		if repacked {
			must(fixtureAt(t, objects.FS(l.fsys), replay.Options{}).Collect(ctx, replay.CollectOptions{Repack: true}))(t)
		}
		check(t, afero.WriteFile(l.fsys, "manifest", old, 0o600))
		before := filesOf(t, l.fsys)

		f := fixtureAt(t, objects.FS(l.fsys), replay.Options{})
		if !slices.ContainsFunc(must(f.Fsck(ctx, nil))(t).Problems, func(p replay.Problem) bool { return errors.Is(p.Err, replay.ErrNeedsRecovery) }) {
			t.Error("fsck does not report the commits")
		}
		_, err := f.Collect(ctx, replay.CollectOptions{Cap: 1})
		wantError(t, err, replay.ErrCorrupt, "")
		s := must(objects.Open(ctx, objects.FS(l.fsys), objects.Options{}))(t)
		wantError(t, s.Collect(ctx, objects.CollectOptions{Repack: true}), objects.ErrNeedsRecovery, "does not know")
		must(replay.Recover(ctx, objects.FS(l.fsys), replay.RecoverOptions{DryRun: true}))(t)
		if !maps.EqualFunc(before, filesOf(t, l.fsys), bytes.Equal) {
			t.Fatal("the files have changed")
		}

		f, report := recovered(t, l.fsys)
		l.requireAll(f, report, nil)
		f.sound()
		must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
		l.requireAll(f, report, nil)
	}
}

func TestWhatIsRecordedOnAnOldManifestIsKeptToo(t *testing.T) {
	t.Parallel()
	l := newFleet(t, 8)
	must(fixtureAt(t, objects.FS(l.fsys), replay.Options{}).Collect(t.Context(), replay.CollectOptions{Repack: true}))(t)
	old := filesOf(t, l.fsys)["manifest"]
	check(t, fixtureAt(t, objects.FS(l.fsys), replay.Options{}).Pin(t.Context(), "run-000", true))
	l.pinned["run-000"] = true
	check(t, afero.WriteFile(l.fsys, "manifest", old, 0o600))
	l.grow(t, "later", 8) // which merges packs
	f, report := recovered(t, l.fsys)
	l.requireAll(f, report, nil)
	f.sound()
}

func TestLosingAnyOneFileCostsOnlyTheLogsInIt(t *testing.T) {
	t.Parallel()
	l := newFleet(t, fleetSize())
	logs := logPlaces(t, l.fsys)
	for path, data := range filesOf(t, l.fsys) {
		faults := map[string][]byte{"deleted": nil, "emptied": {}, "cut in half": data[:len(data)/2], "cut by a byte": data[:len(data)-1]}
		for i, files := range l.past {
			if old := files[path]; old != nil && !bytes.Equal(old, data) {
				faults[fmt.Sprint("older ", i)] = old
			}
		}
		for fault, left := range faults {
			t.Run(path+" "+fault, func(t *testing.T) {
				ctx, fsys := t.Context(), l.fsys.Clone()
				check(t, fsys.Remove(path))
				if left != nil {
					check(t, afero.WriteFile(fsys, path, left, 0o600))
				}
				if len(fault)%2 == 1 { // a collection comes first, and may fail
					if s, err := replay.Open(ctx, objects.FS(fsys), replay.Options{}); err == nil {
						_, _ = s.Collect(ctx, replay.CollectOptions{Repack: true})
						check(t, s.Close())
					}
				}
				before := filesOf(t, fsys)
				f, report := recovered(t, fsys)
				after := filesOf(t, fsys)
				for name := range before {
					if after[name] == nil && !strings.HasSuffix(name, ".receipt") {
						t.Errorf("the recovery deleted %s", name)
					}
				}
				damage := place{path, len(left), len(data)}
				l.requireAll(f, report, func(name string) bool { return damage.hits(logs[name]) })
				if len(report.Lost) == 0 {
					f.sound()
				}
				f.record("afterwards", 1, 10, replay.RecordOptions{})
				must(f.Collect(ctx, replay.CollectOptions{}))(t)
				check(t, f.Remove(ctx, named("afterwards")))
				l.requireAll(f, report, func(name string) bool { return damage.hits(logs[name]) })
			})
		}
	}
}

func TestAFlippedByteOrAZeroedPageCostsOnlyTheLogsInItsBlock(t *testing.T) {
	t.Parallel()
	l := newFleet(t, fleetSize())
	strike := func(t *testing.T) {
		logs := logPlaces(t, l.fsys)
		for path, data := range filesOf(t, l.fsys) {
			if path == "reserve" {
				continue
			}
			stride := max(len(data)/5, 700) | 1
			if *damageStride > 0 {
				stride = *damageStride
			}
			for at := len(data) - 1; at >= 0; at -= stride {
				flip, zeros := bytes.Clone(data), bytes.Clone(data)
				flip[at] ^= 0x10
				page := place{path, max(0, at+1-4096), at + 1}
				clear(zeros[page.from:page.to])
				for damage, damaged := range map[place][]byte{{path, at, at + 1}: flip, page: zeros} {
					t.Run(fmt.Sprint(damage), func(t *testing.T) {
						fsys := l.fsys.Clone()
						check(t, afero.WriteFile(fsys, path, damaged, 0o600))
						if path != "manifest" && len(fixtureAt(t, objects.FS(fsys), replay.Options{}).branches()) != len(l.sums) {
							t.Error("a name is missing before the recovery")
						}
						f, report := recovered(t, fsys)
						l.requireAll(f, report, func(name string) bool { return damage.hits(logs[name]) })
					})
				}
			}
		}
	}
	t.Run("as recorded", strike)
	must(fixtureAt(t, objects.FS(l.fsys), replay.Options{}).Collect(t.Context(), replay.CollectOptions{Repack: true}))(t)
	t.Run("repacked", strike)
}

func TestTwoCopiesPouredTogetherRecoverToTheRecordingsOfBoth(t *testing.T) {
	t.Parallel()
	for _, repacked := range []bool{false, true} {
		ctx, a := t.Context(), newFleet(t, 7)
		b := a.clone()
		a.grow(t, "laptop", 8)
		b.grow(t, "desk", 14)
		fa, fb := fixtureAt(t, objects.FS(a.fsys), replay.Options{}), fixtureAt(t, objects.FS(b.fsys), replay.Options{})
		longer := fa.resume("run-000", a.sums["run-000/root"], 1, 50)
		futures := [][]uint64{fa.resume("run-003", a.sums["run-003/root"], 1, 50), fb.resume("run-003", b.sums["run-003/root"], 2, 60)}
		namesakes := [][]uint64{fa.record("same", 3, 20, replay.RecordOptions{}), fb.record("same", 4, 30, replay.RecordOptions{})}
		check(t, fa.Pin(ctx, "run-004", true))
		if repacked {
			must(fa.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
		}
		for path, data := range filesOf(t, a.fsys) {
			if path == "manifest" {
				path = "manifest.sync-conflict-20260101-120000-ABCDEFG"
			}
			check(t, afero.WriteFile(b.fsys, path, data, 0o600))
		}
		_, err := fb.Collect(ctx, replay.CollectOptions{})
		wantError(t, err, replay.ErrNeedsRecovery, "")

		maps.Copy(b.sums, a.sums)
		maps.Copy(b.pinned, a.pinned)
		b.pinned["run-004"], b.sums["run-000/root"] = true, longer
		b.sums["run-003/root"], b.sums["run-003/root-2"] = futures[1], futures[0]
		b.sums["same/root"], b.sums["same-2/root"] = namesakes[1], namesakes[0]
		for range 2 {
			f, report := recovered(t, b.fsys)
			b.requireAll(f, report, nil)
			f.holds("run-003/root-2", futures[0])
			f.sound()
			must(f.Collect(ctx, replay.CollectOptions{}))(t)
		}
	}
}

func TestRecoverRefusesWhatIsNoStoreAndCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	_, err := replay.Recover(t.Context(), objects.Dir(dir), replay.RecoverOptions{})
	wantError(t, err, replay.ErrNoStore, dir)
	if _, err := os.Stat(dir); err == nil {
		t.Error("it made the folder")
	}
}

// crashAtEachChange calls broken with what a kill or a power cut would leave before
// each operation of some work that changes a file.
func crashAtEachChange(fsys *faultfs.FS, work func(), broken func(*faultfs.FS)) {
	var moments []*faultfs.FS
	fsys.Inject(func(op faultfs.Op) error {
		if mutates(op) {
			moments = append(moments, fsys.Clone())
		}
		return nil
	})
	work()
	moments = append(moments, fsys)
	for i := len(moments) - 1; i >= 0; i -= crashStride() {
		broken(moments[i].Clone().Kill())
		broken(moments[i].Crash(0))
		broken(moments[i].Crash(uint64(i + 1)))
	}
}

func TestACrashAtEveryFileOperationOfTheUpgradeLosesNothing(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), inMemory(t, "testdata/format-1.txtar")
	want := fixtureAt(t, objects.FS(fsys.Clone()), replay.Options{}).contents()
	crashAtEachChange(fsys, func() {
		must(fixtureAt(t, objects.FS(fsys), replay.Options{}).Collect(ctx, replay.CollectOptions{}))(t)
	}, func(left *faultfs.FS) {
		f := fixtureAt(t, objects.FS(left), replay.Options{})
		f.sound()
		must(f.Collect(ctx, replay.CollectOptions{}))(t)
		if got := f.contents(); !slices.Equal(got, want) {
			t.Fatalf("the store holds %q", got)
		}
	})
}

func TestACrashAtEveryFileOperationOfARecoveryLosesNothing(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), newFleet(t, 4)
	other := l.clone()
	l.grow(t, "here", 1)
	other.grow(t, "there", 1)
	// Two copies are poured together, and the manifest and a pack's end are lost.
	for path, data := range filesOf(t, other.fsys) {
		check(t, afero.WriteFile(l.fsys, path, data, 0o600))
	}
	path, data := largest(t, l.fsys, "packs")
	check(t, errors.Join(l.fsys.Remove("manifest"), afero.WriteFile(l.fsys, path, data[:len(data)-1], 0o600)))
	maps.Copy(l.sums, other.sums)
	maps.Copy(l.pinned, other.pinned)
	fsys := durable(t, filesOf(t, l.fsys))
	crashAtEachChange(fsys, func() { recovered(t, fsys) }, func(left *faultfs.FS) {
		if s, err := replay.Open(ctx, objects.FS(left), replay.Options{}); err == nil {
			_, _ = s.Collect(ctx, replay.CollectOptions{}) // which may refuse
			check(t, s.Close())
		}
		f, report := recovered(t, left)
		l.requireAll(f, report, nil)
		f.sound()
	})
}

func TestWhatACrashedWriterLeavesGoesUnaided(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), newFleet(t, 4)
	crashAtEachChange(l.fsys, func() {
		f := fixtureAt(t, objects.FS(l.fsys), replay.Options{})
		check(t, f.Pin(ctx, "run-000", true))
		must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	}, func(left *faultfs.FS) {
		f := fixtureAt(t, objects.FS(left), replay.Options{})
		f.sound()
		must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
		if files := must(afero.Glob(left, "packs/*"))(t); len(files) != 3 {
			t.Fatalf("more than a pack, its twin and a receipt are left: %v", files)
		}
	})
}

func TestNamesThatAreLostTwiceOverAreMadeUp(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), newFleet(t, 7)
	must(fixtureAt(t, objects.FS(l.fsys), replay.Options{}).Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	// The store's one pack is written again without its pages of names, as a stray.
	_, data := largest(t, l.fsys, "packs")
	r, w := must(pack.NewReader(bytes.NewReader(data), int64(len(data)), pack.ReaderOptions{}))(t), pack.NewWriter(pack.WriterOptions{})
	for ordinal := range r.Len() {
		if o := must(r.Read(ordinal, nil))(t); o.Kind != schema.KindRefPage {
			must(w.Add(o, pack.Hint{}))(t)
		}
	}
	f, _ := recovered(t, durable(t, map[string][]byte{"packs/0123-1.pack": must(w.Finish())(t)}))
	lengths := map[int][]uint64{}
	for _, sums := range l.sums {
		lengths[len(sums)] = sums
	}
	names := f.branches()
	for _, name := range names {
		report := must(f.Verify(ctx, named(name), f.newMachine, replay.VerifyOptions{}))(t)
		if !strings.HasPrefix(name, "recovered-") || report.DivergedAt != 0 || lengths[int(report.Frames)+1] == nil {
			t.Errorf("%s: %+v", name, report)
		}
	}
	if len(names) != len(l.sums) {
		t.Errorf("of %d branches, it found %v", len(l.sums), names)
	}
}

func TestAPackOfFormat1ThatHidesItsNamesIsKeptUntilItIsLetGo(t *testing.T) {
	t.Parallel()
	ctx, sound := t.Context(), inMemory(t, "testdata/format-1.txtar")
	want := fixtureAt(t, objects.FS(sound.Clone()), replay.Options{}).contents()
	for path, data := range filesOf(t, sound) {
		if !strings.HasSuffix(path, ".pack") {
			continue
		}
		fsys, ruined := sound.Clone(), slices.Concat(data[:len(data)/2], make([]byte, len(data)-len(data)/2))
		check(t, afero.WriteFile(fsys, path, ruined, 0o600))
		f, _ := recovered(t, fsys)
		_, _ = f.Collect(ctx, replay.CollectOptions{Repack: true}) // which may refuse
		if !bytes.Equal(filesOf(t, fsys)[path], ruined) {
			t.Fatalf("%s was deleted", path)
		}
		wantError(t, must(f.Fsck(ctx, nil))(t).Problems[0].Err, objects.ErrPackKept, "")

		mended := fsys.Clone()
		check(t, afero.WriteFile(mended, path, data, 0o600))
		back, _ := recovered(t, mended)
		if got := back.contents(); !slices.Equal(got, want) {
			t.Errorf("with %s put back, the store holds %q and not %q", path, got, want)
		}
		for _, recording := range []string{"killed", "run", "saves"} {
			if err := f.Remove(ctx, replay.Name{Recording: recording}); !errors.Is(err, replay.ErrNotFound) {
				check(t, err)
			}
		}
		must(f.Collect(ctx, replay.CollectOptions{DropDamaged: true}))(t)
		if filesOf(t, fsys)[path] != nil {
			t.Errorf("%s was not let go", path)
		}
	}
}

// recoversAt puts an old manifest back in a store of any kind, and then a ruined one.
func recoversAt(t *testing.T, address string) {
	ctx, at, here := t.Context(), must(remote.Parse(address))(t), newFixture(t)
	b := must(backend.Open(ctx, at, backend.Options{}))(t)
	defer b.Close()
	first := here.record("first", 1, 100, replay.RecordOptions{})
	here.push(remoteFixture(t, address))
	old := must(b.Load(ctx))(t)
	second := here.record("second", 2, 100, replay.RecordOptions{})
	here.push(remoteFixture(t, address))
	for _, manifest := range [][]byte{old, []byte("ruined")} {
		check(t, b.Update(ctx, func([]byte) ([]byte, error) { return manifest, nil }))
		for _, dryRun := range []bool{true, false} {
			report := must(replay.Recover(ctx, at, replay.RecoverOptions{DryRun: dryRun}))(t)
			if report.Recordings != 2 || len(report.Lost) > 0 || bytes.Equal(must(b.Load(ctx))(t), manifest) != dryRun {
				t.Fatalf("with DryRun %v, got %+v", dryRun, report)
			}
		}
		there := remoteFixture(t, address)
		there.holds("first", first)
		there.holds("second", second)
		there.sound()
	}
}
