package replay_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay"
)

func (f *fixture) sync(dst *fixture, o replay.SyncOptions, names ...string) (replay.SyncReport, error) {
	for _, name := range names {
		o.Names = append(o.Names, named(name))
	}
	return replay.Sync(f.tb.Context(), dst.Store, f.Store, o)
}

func (f *fixture) push(dst *fixture, names ...string) replay.SyncReport {
	f.tb.Helper()
	return must(f.sync(dst, replay.SyncOptions{}, names...))(f.tb)
}

func (f *fixture) pull(src *fixture, names ...string) replay.SyncReport {
	f.tb.Helper()
	return must(src.sync(f, replay.SyncOptions{KeepBoth: true}, names...))(f.tb)
}

// hasFutures requires that a store's branches are exactly these, under any names.
func (f *fixture) hasFutures(futures ...[]uint64) {
	f.tb.Helper()
	names := f.branches()
	for _, sums := range futures {
		i := slices.IndexFunc(names, func(name string) bool { return int(f.info(name).Frames) == len(sums)-1 })
		if i < 0 {
			f.tb.Fatalf("none of %v has %d frames", names, len(sums)-1)
		}
		f.holds(names[i], sums)
		names = slices.Delete(names, i, i+1)
	}
	if len(names) > 0 {
		f.tb.Fatalf("the branches %v are too many", names)
	}
	f.sound()
}

// roundTrip is what every kind of remote must do.
func roundTrip(t *testing.T, remote *fixture) {
	ctx, a, b := t.Context(), newFixture(t), newFixture(t)
	o := replay.RecordOptions{Meta: map[string]string{"k": "v"}, Attachments: map[string][]byte{"map": {1}}, Run: &replay.Run{Seed: 3}}
	root := a.record("game", 1, 3000, o)
	side := a.resume(must(a.Fork(ctx, named("game"), 2500, "side"))(t).String(), root[:2501], 2, 900)
	must(a.Fork(ctx, named("game/side"), 100, "early"))(t)
	check(t, a.Import(ctx, replay.States{Recording: "saves", Frames: []replay.Frame{5, 9}, Load: func(dst []byte, i int) ([]byte, error) {
		return fmt.Append(dst, "state ", i), nil
	}}))
	m := a.machine()
	r := must(a.Resume(ctx, named("game"), m, replay.RecordOptions{}))(t)
	root = append(root, must(play(r, m, 3, 100))(t)...)
	check(t, errors.Join(r.Save([]byte("mind")), r.Flush()))

	a.push(remote)
	b.pull(remote)
	b.holds("game", root)
	root = append(root, must(play(r, m, 4, 50))(t)...)
	check(t, r.Close(ctx))
	if report := a.push(remote, "game/root"); report.Branches[0].Frames != 50 {
		t.Errorf("the second push gave %+v", report)
	}
	b.pull(remote)
	if diff := cmp.Diff(must(a.List(ctx, ""))(t), must(b.List(ctx, ""))(t), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the stores differ: %s", diff)
	}
	b.holds("game", root)
	b.holds("game/side", side)
	remote.seeks("game/side", side, 3000)
	here, there := must(a.History(ctx, named("game")))(t), must(b.History(ctx, named("game")))(t)
	for entry, err := range here.Entries(ctx, 1) {
		if diff := cmp.Diff(must(entry, err)(t), must(there.Entry(ctx, entry.Frame))(t)); diff != "" {
			t.Fatal(diff)
		}
	}
	if state := must(must(b.History(ctx, named("saves")))(t).State(ctx, 9))(t); string(state) != "state 1" ||
		must(there.SaveBefore(ctx, 3150))(t).Frame != 3100 || there.Runs()[0].Seed != 3 || len(must(there.Attachment(ctx, "map"))(t)) != 1 {
		t.Error("an imported state, a save, a seed or an attachment did not arrive")
	}

	// Nothing moves again, whatever either side has done with its keyframes and names.
	must(a.Collect(ctx, replay.CollectOptions{}))(t)
	must(a.Collect(ctx, replay.CollectOptions{Cap: a.size() * 4 / 5}))(t)
	must(remote.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	check(t, errors.Join(a.Move(ctx, named("game"), named("moved")), a.Move(ctx, named("moved/side"), named("moved/way"))))
	if up, down := a.push(remote), a.pull(remote); up.Bytes+down.Bytes != 0 || a.info("moved").Keyframes == remote.info("game").Keyframes {
		t.Errorf("with nothing new, got %+v and %+v", up, down)
	}
	remote.sound()
}

// twoFutures has two stores play one branch on differently.
func twoFutures(t *testing.T, remote *fixture) {
	a, b, c := newFixture(t), newFixture(t), newFixture(t)
	past := a.record("game", 1, 1500, replay.RecordOptions{})
	a.push(remote)
	b.pull(remote)
	won, lost := a.resume("game", past, 2, 100), b.resume("game", past, 3, 200)
	c.pull(b)
	a.push(remote)
	_, err := b.sync(remote, replay.SyncOptions{})
	wantError(t, err, replay.ErrConflict, "game/root has another future there after frame 1500; pull first")
	remote.hasFutures(won)
	if got := b.pull(remote).Branches[0]; got.Result != replay.SyncKeptBoth || got.To.Branch != "root-2" || b.info("game/root-2").ForkFrame != 1500 {
		t.Fatalf("the pull gave %+v", got)
	}
	b.holds("game", lost)
	b.push(remote)
	// Each future still grows as itself.
	won, lost = a.resume("game", won, 4, 10), b.resume("game", lost, 5, 10)
	for range 2 {
		for _, f := range []*fixture{a, b, c} {
			f.pull(remote)
			f.push(remote)
		}
	}
	for _, f := range []*fixture{a, b, c, remote} {
		f.hasFutures(won, lost)
	}
}

func TestSyncKeepsStrangersOfOneName(t *testing.T) {
	a, b, remote := newFixture(t), newFixture(t), newFixture(t)
	root := a.record("game", 1, 600, replay.RecordOptions{})
	b.pull(a)
	futures := [][]uint64{root}
	for i, f := range []*fixture{a, b} {
		fork := must(f.Fork(t.Context(), named("game"), 500, ""))(t)
		futures = append(futures, f.resume(fork.String(), root[:501], uint64(i), 10+i), f.record("own", 7, 20+i, replay.RecordOptions{}))
	}
	for range 2 {
		for _, f := range []*fixture{a, b} {
			f.push(remote)
			f.pull(remote)
		}
	}
	want := []string{"game/root", "game/root-at-500-1", "game/root-at-500-1-2", "own-2/root", "own/root"}
	for _, f := range []*fixture{a, b, remote} {
		if f.hasFutures(futures...); !slices.Equal(slices.Sorted(slices.Values(f.branches())), want) {
			t.Errorf("got %v", f.branches())
		}
	}
}

func TestSyncSendsSharedHistoryOnceInEitherOrder(t *testing.T) {
	a, remote := newFixture(t), newFixture(t)
	root := a.record("game", 1, 30000, replay.RecordOptions{})
	side := a.resume(must(a.Fork(t.Context(), named("game"), 29900, "side"))(t).String(), root[:29901], 2, 50)
	first, second := a.push(remote, "game/side"), a.push(remote, "game/root")
	if remote.hasFutures(root, side); second.Bytes > first.Bytes/10 || remote.info("game/side").Parent != "root" {
		t.Errorf("the fork took %d bytes and its parent %d", first.Bytes, second.Bytes)
	}
}

func TestSyncLeavesALiveBranchAlone(t *testing.T) {
	a, b := newFixture(t), newFixture(t)
	past := a.record("game", 1, 50, replay.RecordOptions{})
	b.pull(a)
	sums := a.resume("game", past, 2, 50)
	r := must(b.Resume(t.Context(), named("game"), b.machine(), replay.RecordOptions{}))(t)
	_, err := a.sync(b, replay.SyncOptions{})
	wantError(t, err, replay.ErrBusy, "game/root is being recorded")
	check(t, r.Close(t.Context()))
	a.push(b)
	b.holds("game", sums)
}

func TestAThinSyncSeeksAtOnceAndIsRepaired(t *testing.T) {
	a, b := newFixture(t), newFixture(t)
	sums := a.record("game", 1, 20000, replay.RecordOptions{})
	if report := must(a.sync(b, replay.SyncOptions{Thin: true}))(t); report.Bytes > 3*20000 || b.info("game").Keyframes != 1 {
		t.Errorf("got %+v and %+v", report, b.info("game"))
	}
	b.holds("game", sums)
	must(b.Verify(t.Context(), named("game"), b.newMachine, replay.VerifyOptions{Repair: true}))(t)
	if b.holds("game", sums); b.info("game").Keyframes != a.info("game").Keyframes {
		t.Errorf("after the repair got %+v", b.info("game"))
	}
	a.machine = func() *toy.Machine { m := toy.New(64); m.Inexact = true; return m }
	a.record("inexact", 1, 90, replay.RecordOptions{})
	if must(a.sync(b, replay.SyncOptions{Thin: true}))(t); b.info("inexact").Keyframes != 4 {
		t.Errorf("an inexact machine's keyframes were left out: %+v", b.info("inexact"))
	}
}

func TestACutSyncLeavesTheReceiverWholeAndResendsNoFinishedPack(t *testing.T) {
	t.Parallel()
	a := newFixture(t)
	a.machine = heavy(1024)
	sums := a.record("game", 1, 7000, replay.RecordOptions{})
	start := faultfs.New()
	own := fixtureAt(t, objects.FS(start), replay.Options{Cap: 512 << 10}).record("own", 2, 10, replay.RecordOptions{})
	var whole int64
	resent := []int64{}
	for cut := -1; ; cut++ {
		fsys := start.Clone()
		var left atomic.Pointer[faultfs.FS]
		var changes atomic.Int64
		fsys.Inject(func(op faultfs.Op) error {
			if mutates(op) && changes.Add(1) == int64(cut+1) {
				left.Store(fsys.Crash(uint64(cut)))
				return syscall.EPIPE
			}
			return nil
		})
		report, err := a.sync(fixtureAt(t, objects.FS(fsys), replay.Options{}), replay.SyncOptions{})
		if left.Load() == nil {
			if check(t, err); cut >= 0 {
				break
			}
			whole = report.Bytes
			continue
		}
		b := fixtureAt(t, objects.FS(left.Load()), replay.Options{})
		b.sound()
		b.holds("own", own)
		resent = append(resent, a.push(b).Bytes)
		b.machine = a.machine
		b.seeks("game", sums, 1500, 7000)
		b.sound()
	}
	// Each pack that was finished before the cut lowers what is sent again.
	steps := slices.CompactFunc(slices.Clone(resent), func(x, y int64) bool { return max(x-y, y-x) < whole/10 })
	if len(steps) < 4 || resent[len(resent)-1] > whole/4 {
		t.Errorf("of %d bytes, later syncs sent %v", whole, resent)
	}
}

func TestADamagedSourceIsRefused(t *testing.T) {
	t.Parallel()
	fsys, sums := packed(t, 64, 100)
	path, data := largest(t, fsys, "packs")
	check(t, fsys.Remove(twinOf(path)))
	b := newFixture(t)
	own := b.record("own", 2, 10, replay.RecordOptions{})
	refused := func(fsys *faultfs.FS, words string) {
		t.Helper()
		_, err := fixtureAt(t, objects.FS(fsys), replay.Options{}).sync(b, replay.SyncOptions{KeepBoth: true})
		wantError(t, err, replay.ErrCorrupt, words)
		b.hasFutures(own)
	}
	// The objects come first. A reader gets past most damage to the index after them.
	for at := 20; at < len(data)/2; at += len(data) / 16 {
		damaged := flipped(t, fsys, path, at)
		problems := must(fixtureOn(t, damaged).Fsck(t.Context(), nil))(t).Problems
		if slices.ContainsFunc(problems, func(p replay.Problem) bool { return p.Lost || p.What != "" && p.What != "a keyframe" }) {
			refused(damaged, path)
			continue
		}
		// What costs no frame is left out alone.
		c := newFixture(t)
		c.machine = heavy(64)
		c.pull(fixtureOn(t, damaged))
		c.hasFutures(sums)
	}
	missing := fsys.Clone()
	check(t, missing.Remove(path))
	refused(missing, "missing")
	short := fsys.Clone()
	file := must(short.OpenFile(path, 2, 0))(t)
	check(t, errors.Join(file.Truncate(int64(len(data)-9)), file.Close()))
	refused(short, path)
	for _, bad := range []string{"../x/", "game/../x", "game/a\x00"} {
		renamed := fsys.Clone()
		s := must(objects.Open(t.Context(), objects.FS(renamed), objects.Options{}))(t)
		check(t, s.Read(t.Context(), func(root objects.ID) error {
			id := must(refs.Get(t.Context(), s, root, "game/root"))(t)
			return s.Update(t.Context(), objects.TxOptions{}, func(tx *objects.Tx) error {
				return refs.Commit(t.Context(), tx, refs.Update{Name: bad, New: id})
			})
		}))
		refused(renamed, strings.TrimRight(bad, "\x00"))
	}
	b.pull(fixtureAt(t, objects.FS(fsys), replay.Options{}))
	b.machine = heavy(64)
	b.holds("game", sums)
}

func TestAReceiverThinsButNeverEvicts(t *testing.T) {
	t.Parallel()
	fsys := faultfs.New()
	a, b := newFixture(t), fixtureAt(t, objects.FS(fsys), replay.Options{Cap: 1_000_000})
	a.machine, b.machine = heavy(2048), heavy(2048)
	own := b.record("own", 1, 9000, replay.RecordOptions{})
	fits := a.record("fits", 2, 7000, replay.RecordOptions{})
	a.record("huge", 3, 20000, replay.RecordOptions{})
	if a.push(b, "fits"); b.info("own").Keyframes == 301 {
		t.Fatal("the transfer needed no room")
	}
	_, err := a.sync(b, replay.SyncOptions{}, "huge")
	wantError(t, err, replay.ErrOverCap, "the cap is 1.0 MB")
	if b.hasFutures(own, fits); fsys.Peak() > 1_000_000 || b.size() > 700_000 {
		t.Errorf("the store reached %d bytes, and is left with %d", fsys.Peak(), b.size())
	}
}

func TestABundlePlaysStraightFromItsBytes(t *testing.T) {
	ctx, a := t.Context(), newFixture(t)
	sums := a.record("game", 1, 2000, replay.RecordOptions{})
	a.record("private", 2, 10, replay.RecordOptions{})
	var file bytes.Buffer
	check(t, a.Export(ctx, &file, replay.SyncOptions{Names: []replay.Name{named("game")}}))
	bundle := fixtureAt(t, objects.Bundle(bytes.NewReader(file.Bytes()), int64(file.Len())), replay.Options{})
	bundle.hasFutures(sums)
	if report := a.pull(bundle); report.Bytes != 0 {
		t.Errorf("its own bundle was new to the store: %+v", report)
	}
	wantError(t, bundle.Remove(ctx, named("game")), nil, "read-only")
}

func TestRacingSyncsOfOneThingUnderTwoNamesMakeOneCopy(t *testing.T) {
	a, b, remote := newFixture(t), newFixture(t), newFixture(t)
	race := func() {
		t.Helper()
		raced := false
		must(a.sync(remote, replay.SyncOptions{Progress: func(replay.Frame, int64) {
			if !raced {
				raced = true
				b.push(remote)
			}
		}}))(t)
	}
	sums := a.record("game", 1, 100, replay.RecordOptions{})
	b.pull(a)
	check(t, b.Move(t.Context(), named("game"), named("renamed")))
	race()
	remote.hasFutures(sums)

	must(a.Fork(t.Context(), named("game"), 50, "one"))(t)
	b.pull(a)
	check(t, b.Move(t.Context(), named("renamed/one"), named("renamed/other")))
	race()
	remote.hasFutures(sums, sums[:51])
}

func TestFuturesThatArriveChildFirstStayATree(t *testing.T) {
	a, b, c := newFixture(t), newFixture(t), newFixture(t)
	sums := a.record("game", 1, 100, replay.RecordOptions{})
	b.pull(a)
	ours, theirs := a.resume("game", sums, 2, 50), b.resume("game", sums, 3, 60)
	a.pull(b)
	a.push(c, "game/root-2")
	a.push(c)
	c.hasFutures(ours, theirs)
	if root, fork := c.info("game/root"), c.info("game/root-2"); root.Parent != "" || fork.Parent != "root" {
		t.Fatalf("root is a fork of %q, and root-2 of %q", root.Parent, fork.Parent)
	}
}
