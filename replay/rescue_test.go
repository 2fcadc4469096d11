package replay_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
)

// A graph is all the objects that a store's root reaches, from which copies of the
// store can be made that have lost some of them altogether.
type graph struct {
	tb      testing.TB
	root    objects.ID
	order   []objects.ID
	objects map[objects.ID]pack.Object
	store   *objects.Store
}

func graphOf(tb testing.TB, fsys *faultfs.FS) *graph {
	return graphIn(tb, must(objects.Open(tb.Context(), objects.FS(fsys), objects.Options{}))(tb))
}

func graphIn(tb testing.TB, store *objects.Store) *graph {
	g := &graph{tb: tb, objects: map[objects.ID]pack.Object{}, store: store}
	var visit func(id objects.ID)
	visit = func(id objects.ID) {
		if _, seen := g.objects[id]; seen {
			return
		}
		g.objects[id] = must(g.store.Get(tb.Context(), id))(tb)
		for _, link := range g.objects[id].Links {
			visit(link)
		}
		g.order = append(g.order, id)
	}
	check(tb, g.store.Read(tb.Context(), func(root objects.ID) error {
		g.root = root
		visit(root)
		return nil
	}))
	return g
}

// ref returns the description that a ref such as "game/" or "game/root" leads to.
func (g *graph) ref(name string) objects.ID {
	return must(refs.Get(g.tb.Context(), g.store, g.root, name))(g.tb)
}

// link returns one of a branch's links, such as schema.LinkLastChunk.
func (g *graph) link(branch, role string) objects.ID {
	return must(schema.DecodeBranch[replay.Frame](g.objects[g.ref(branch)]))(g.tb).Links[role]
}

func (g *graph) ofKind(kind pack.Kind) []objects.ID {
	return slices.DeleteFunc(slices.Clone(g.order), func(id objects.ID) bool { return g.objects[id].Kind != kind })
}

func (g *graph) without(lost ...objects.ID) *fixture {
	return fixtureAt(g.tb, objects.FS(g.filesWithout(lost...)), replay.Options{})
}

func (g *graph) filesWithout(lost ...objects.ID) *faultfs.FS {
	ctx, fsys := g.tb.Context(), faultfs.New()
	s := must(objects.Open(ctx, objects.FS(fsys), objects.Options{Create: true, Cap: objects.NoCap}))(g.tb)
	check(g.tb, s.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		for _, id := range g.order {
			if !slices.Contains(lost, id) {
				must(tx.Put(ctx, g.objects[id], pack.Hint{}))(g.tb)
			}
		}
		return tx.Commit(ctx, func(objects.ID) (objects.ID, error) { return g.root, nil })
	}))
	check(g.tb, s.Close())
	return fsys
}

func fixtureOn(tb testing.TB, fsys *faultfs.FS) *fixture {
	return fixtureAt(tb, objects.FS(fsys), replay.Options{Cap: replay.NoCap})
}

func (f *fixture) repairFrom(src *fixture, names ...string) (replay.SyncReport, error) {
	return src.sync(f, replay.SyncOptions{KeepBoth: true, Repair: true}, names...)
}

// having returns the source's names of the branches with a result.
func having(report replay.SyncReport, result replay.SyncResult) (names []string) {
	for _, b := range report.Branches {
		if b.Result == result {
			names = append(names, b.From.String())
		}
	}
	slices.Sort(names)
	return names
}

// lostBranches returns the branches that fsck says have lost frames.
func (f *fixture) lostBranches() (names []string) {
	for _, p := range must(f.Fsck(f.tb.Context(), nil))(f.tb).Problems {
		if p.Lost {
			names = append(names, p.Branch.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// withDamagedLog returns a copy of fsys with one byte flipped, which costs some
// branches their logs, the wanted one among them if that is given, and not all.
func withDamagedLog(t *testing.T, fsys *faultfs.FS, wanted string) (damaged *faultfs.FS, lost []string) {
	t.Helper()
	all := len(fixtureOn(t, fsys).branches())
	for _, file := range must(afero.ReadDir(fsys, "packs"))(t) {
		for at := 40; at < int(file.Size()) && strings.HasSuffix(file.Name(), ".pack"); at += 1 + int(file.Size())/24 {
			damaged = flipped(t, fsys, "packs/"+file.Name(), at)
			lost = fixtureOn(t, damaged).lostBranches()
			if len(lost) > 0 && len(lost) < all && (wanted == "" || slices.Contains(lost, wanted)) {
				return damaged, lost
			}
		}
	}
	t.Fatal("no byte that was tried damages a log")
	return nil, nil
}

func TestOneDamagedBlockOfLogsAmong300Recordings(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	good, sums := fixtureOn(t, fsys), map[string][]uint64{}
	for i := range 300 {
		name := fmt.Sprintf("episode-%03d", i)
		sums[name+"/root"] = good.record(name, uint64(i), 200, replay.RecordOptions{KeyframeEvery: 500})
	}
	must(good.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	damaged, lost := withDamagedLog(t, fsys, "")
	f, saved := fixtureOn(t, damaged), newFixture(t)

	report, err := f.sync(saved, replay.SyncOptions{})
	wantError(t, err, replay.ErrCorrupt, lost[0])
	if diff := cmp.Diff(lost, having(report, replay.SyncDamaged)); diff != "" || len(saved.branches()) != 300-len(lost) {
		t.Fatalf("with %d damaged, %d were saved: %s", len(lost), len(saved.branches()), diff)
	}
	saved.sound()
	for _, name := range saved.branches() {
		saved.seeks(name, sums[name], 200)
	}

	// What was saved cannot mend what was not.
	report, err = f.repairFrom(saved)
	if wantError(t, err, replay.ErrCorrupt, "cannot supply"); !slices.Equal(having(report, replay.SyncDamaged), lost) {
		t.Fatalf("got %v", having(report, replay.SyncDamaged))
	}
	if mended := having(must(f.repairFrom(good))(t), replay.SyncRepaired); !slices.Equal(mended, lost) {
		t.Fatalf("%v were mended, of %v", mended, lost)
	}
	f.sound()
	for _, name := range lost {
		f.holds(name, sums[name])
	}
	t.Logf("%d of 300 were damaged", len(lost))
}

// A family is a store with one of each kind of object, and the sums of its branches.
func family(t *testing.T) (*faultfs.FS, map[string][]uint64) {
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureOn(t, fsys)
	o := replay.RecordOptions{KeyframeEvery: 700, Attachments: map[string][]byte{"map": {1}}}
	root := f.record("game", 1, 2200, o)
	m := f.machine()
	r := must(f.Resume(ctx, named("game"), m, replay.RecordOptions{}))(t)
	root = append(root, must(play(r, m, 3, 10))(t)...)
	check(t, errors.Join(r.Save([]byte("mind")), r.Close(ctx)))
	side := f.resume(must(f.Fork(ctx, named("game"), 1500, "side"))(t).String(), root[:1501], 2, 100)
	return fsys, map[string][]uint64{"game/root": root, "game/side": side, "other/root": f.record("other", 4, 50, o)}
}

func TestRepairMendsTheLossOfAnyObject(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	remotes := map[string]func(remote *fixture, sums map[string][]uint64){
		"the same": func(*fixture, map[string][]uint64) {},
		"longer and renamed": func(remote *fixture, sums map[string][]uint64) {
			sums["game/root"] = remote.resume("game", sums["game/root"], 7, 900)
			check(t, errors.Join(remote.Move(ctx, named("game"), named("moved")), remote.Move(ctx, named("moved/side"), named("moved/way"))))
		},
		"thin": nil,
	}
	for what, change := range remotes {
		t.Run(what, func(t *testing.T) {
			fsys, sums := family(t)
			f, remote := fixtureOn(t, fsys), newFixture(t)
			must(f.sync(remote, replay.SyncOptions{Thin: change == nil}))(t)
			check(t, f.Pin(ctx, "game", true))
			if change != nil {
				change(remote, sums)
			}
			g := graphOf(t, fsys)
			for _, id := range g.order[:len(g.order)-1] { // the names are this store's own
				f := g.without(id)
				report, err := f.repairFrom(remote)
				if err != nil || len(having(report, replay.SyncRepaired)) == 0 {
					t.Fatalf("without an object of kind %d, got %+v: %v", g.objects[id].Kind, report, err)
				}
				f.sound()
				for name, sums := range sums {
					f.seeks(name, sums, len(sums)/2, len(sums)-1)
				}
				listings := must(f.List(ctx, ""))(t)
				if len(f.branches()) != 3 || !listings[0].Pinned || listings[1].Pinned || f.info("game/side").Parent != "root" {
					t.Fatalf("without an object of kind %d, the repair left %+v", g.objects[id].Kind, listings)
				}
			}
		})
	}
}

func TestRepairKeepsFramesThatTheRemoteLacks(t *testing.T) {
	fsys, sums := family(t)
	f, remote := fixtureOn(t, fsys), newFixture(t)
	f.push(remote)
	longer := f.resume("game", sums["game/root"], 9, 3000)
	g := graphOf(t, fsys)
	chunks := g.objects[g.link("game/root", schema.LinkChunks)].Links

	f = g.without(append(g.ofKind(schema.KindTable), chunks[0], chunks[1])...)
	must(f.repairFrom(remote))(t)
	f.sound()
	f.holds("game", longer)

	// The remote has only the first frames of the third chunk.
	f = g.without(chunks[0], chunks[2])
	report, err := f.repairFrom(remote)
	wantError(t, err, replay.ErrCorrupt, "the frames up to 3072")
	if !slices.Equal(having(report, replay.SyncDamaged), []string{"game/root"}) || !slices.Equal(having(report, replay.SyncRepaired), []string{"game/side"}) {
		t.Errorf("got %+v", report)
	}
	f.seeks("game", longer, 500, 5000)
}

func TestRepairDropsNoKeyframeThatCannotBeRebuilt(t *testing.T) {
	fsys := faultfs.New()
	f, remote := fixtureOn(t, fsys), newFixture(t)
	f.machine = func() *toy.Machine { m := toy.New(64); m.Inexact = true; return m }
	sums := f.record("game", 1, 40, replay.RecordOptions{})
	f.push(remote)
	f.resume("game", sums, 2, 100)
	g := graphOf(t, fsys)
	states, want := g.ofKind(schema.KindState), f.info("game").Keyframes
	f = g.without(states[len(states)-1])
	_, err := f.repairFrom(remote)
	if wantError(t, err, replay.ErrCorrupt, "cannot supply"); f.info("game").Keyframes != want {
		t.Errorf("got %+v", f.info("game"))
	}
	_, err = f.sync(newFixture(t), replay.SyncOptions{})
	wantError(t, err, replay.ErrCorrupt, "game/root")
}

// repairsFrom is what every kind of remote must do for a damaged store, and as one.
func repairsFrom(t *testing.T, remote *fixture) {
	fsys, sums := family(t)
	fixtureOn(t, fsys).push(remote)
	g := graphOf(t, fsys)
	f := g.without(slices.Concat(g.ofKind(schema.KindChunk), g.ofKind(schema.KindState), g.ofKind(schema.KindHeader))...)
	if mended := having(must(f.repairFrom(remote))(t), replay.SyncRepaired); len(mended) != 3 {
		t.Errorf("%v were mended", mended)
	}
	f.hasFutures(sums["game/root"], sums["game/side"], sums["other/root"])
}

func TestASyncSavesAllThatTheLossOfAnObjectLeavesSound(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	fsys, sums := family(t)
	g := graphOf(t, fsys)
	for _, id := range g.order[:len(g.order)-1] {
		f, saved := g.without(id), newFixture(t)
		want := []string{"game/root", "game/side", "other/root"}
		for _, p := range must(f.Fsck(ctx, nil))(t).Problems {
			want = slices.DeleteFunc(want, func(name string) bool {
				if g.objects[id].Kind == schema.KindBranch {
					return g.ref(name) == id
				}
				return name == p.Branch.String() && (p.Lost || strings.Contains(p.What, "attachment")) || p.Branch == replay.Name{Recording: named(name).Recording}
			})
		}
		_, err := f.sync(saved, replay.SyncOptions{})
		var damage replay.LeftOut
		if !slices.Equal(saved.branches(), want) || errors.As(err, &damage) != (len(want) < 3) || err != nil && damage[0].Store != f.Store {
			t.Fatalf("without an object of kind %d, %v were saved and not %v: %v", g.objects[id].Kind, saved.branches(), want, err)
		}
		if err == nil && !f.warned("left out") {
			t.Errorf("without an object of kind %d there was no warning", g.objects[id].Kind)
		}
		saved.sound()
		for _, name := range want {
			saved.seeks(name, sums[name], len(sums[name])-1)
		}
	}
}

func TestABundleHasTheSoundBranches(t *testing.T) {
	fsys, sums := family(t)
	g := graphOf(t, fsys)
	var file bytes.Buffer
	err := g.without(g.link("game/side", schema.LinkLastChunk)).Export(t.Context(), &file, replay.SyncOptions{Names: []replay.Name{named("game")}})
	wantError(t, err, replay.ErrCorrupt, "game/side")
	fixtureAt(t, objects.Bundle(bytes.NewReader(file.Bytes()), int64(file.Len())), replay.Options{}).hasFutures(sums["game/root"])
}

func TestDamageAtTheDestinationStopsOnlyItsOwnRecording(t *testing.T) {
	fsys, sums := family(t)
	g, f := graphOf(t, fsys), fixtureOn(t, fsys.Clone())
	f.resume("game", sums["game/root"], 5, 10)
	other := f.resume("other", sums["other/root"], 6, 10)
	for _, id := range []objects.ID{g.ref("game/"), g.ref("game/root"), g.link("game/root", schema.LinkChunks)} {
		dst := g.without(id)
		report, err := f.sync(dst, replay.SyncOptions{})
		var damage replay.LeftOut
		if !errors.As(err, &damage) || damage[0].Store != dst.Store || !slices.Contains(having(report, replay.SyncDamaged), "game/root") {
			t.Fatalf("got %+v: %v", report, err)
		}
		dst.holds("other", other)
	}
}

func TestWhatACollectionTakesUnderASyncIsNotDamage(t *testing.T) {
	ctx, a, b := t.Context(), newFixture(t), newFixture(t)
	first := a.record("first", 1, 100, replay.RecordOptions{})
	sums := a.record("second", 2, 100, replay.RecordOptions{})
	raced := false
	must(a.sync(b, replay.SyncOptions{Progress: func(replay.Frame, int64) {
		if !raced {
			raced = true
			sums = a.resume("second", sums, 3, 50)
			must(a.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
		}
	}}))(t)
	if b.hasFutures(first, sums); len(a.warnings) > 0 {
		t.Errorf("the warnings are %v", a.warnings)
	}
}

func TestALostPageOfNamesCostsOnlyTheBranchesOnIt(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureOn(t, fsys)
	for i := range 40 {
		f.record(fmt.Sprint("run", i), uint64(i), 5, replay.RecordOptions{})
	}
	must(f.Fork(ctx, named("run0"), 2, "side"))(t)
	g := graphOf(t, fsys)
	pages := g.ofKind(1)
	for _, page := range pages[:len(pages)-1] {
		want := slices.DeleteFunc(f.branches(), func(name string) bool {
			// A recording has two refs, and its branches need one of them.
			own := g.ref(named(name).Recording + "/")
			others := slices.DeleteFunc(slices.Clone(g.objects[page].Links), func(id objects.ID) bool { return id == own })
			return slices.Contains(others, g.ref(name)) || len(g.objects[page].Links)-len(others) == 2
		})
		damaged, saved := g.without(page), newFixture(t)
		_, err := damaged.sync(saved, replay.SyncOptions{})
		if !errors.As(err, new(*refs.PageError)) || !slices.Equal(damaged.branches(), want) || !slices.Equal(saved.branches(), want) {
			t.Fatalf("of %d branches, %d are listed and %d saved: %v", len(want), len(damaged.branches()), len(saved.branches()), err)
		}
		// A copy of the store has the very page.
		must(damaged.repairFrom(f))(t)
		damaged.sound()
	}
}

func TestListingGoesOnBesideADamagedBranch(t *testing.T) {
	ctx := t.Context()
	fsys, _ := family(t)
	g := graphOf(t, fsys)
	f := g.without(g.ref("game/side"))
	listings, damage, err := f.ListPastDamage(ctx, "")
	if check(t, err); len(damage) != 1 || damage[0].Name != named("game/side") || len(listings) != 2 || len(listings[0].Branches) != 1 {
		t.Fatalf("%v are listed, without %v", listings, damage)
	}
}

func TestTheCapIsHeldByWayOfTheSoundRecordings(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: 1_500_000})
	f.machine = heavy(2048)
	f.record("sound", 2, 100, replay.RecordOptions{})
	f.record("oldest", 1, 1500, replay.RecordOptions{})
	keyframes := f.info("oldest").Keyframes
	damaged, _ := withDamagedLog(t, fsys, "oldest/root")
	f = fixtureAt(t, objects.FS(damaged), replay.Options{})
	f.machine = heavy(2048)
	for i := range 8 {
		f.record(fmt.Sprint("new", i), uint64(10+i), 6000, replay.RecordOptions{}) // the same seed would store the lost chunk again
	}
	if f.info("oldest").Keyframes != keyframes || damaged.Peak() > 1_500_000 || !f.warned("oldest/root is damaged") {
		t.Fatalf("the store reached %d bytes, with %+v and the warnings %v", damaged.Peak(), f.info("oldest"), f.warnings)
	}
	report := must(f.Collect(ctx, replay.CollectOptions{Cap: 1000}))(t)
	wantError(t, report.LeftOut.Err(), replay.ErrCorrupt, "oldest/root")
	if len(f.branches()) != 10 {
		t.Errorf("only %v are left, under a cap that the damaged recording passes by itself", f.branches())
	}
	report = must(f.Collect(ctx, replay.CollectOptions{Cap: f.bytesOf("oldest") + 30_000}))(t)
	if report.OverCap || len(f.branches()) > 2 || f.info("oldest").Keyframes != keyframes {
		t.Errorf("%v are left", f.branches())
	}
}

// givesUpNothing requires that a store in which nothing can be collected lets a
// recorder pass the cap with one warning, and that gc changes nothing.
func givesUpNothing(t *testing.T, f *fixture, idle string) {
	t.Helper()
	ctx, before := t.Context(), f.info(idle)
	check(t, f.SetCap(ctx, 300_000))
	f.machine = heavy(2048)
	sums := f.record("new", 1, 9000, replay.RecordOptions{})
	if len(f.warnings) != 1 || !f.warned("recover or repair") {
		t.Errorf("the warnings are %q", f.warnings)
	}
	report, err := f.Collect(ctx, replay.CollectOptions{})
	wantError(t, err, replay.ErrCorrupt, "")
	again, _ := f.Collect(ctx, replay.CollectOptions{})
	if report.Before < 300_000 || again.Before != report.Before || f.info(idle).Keyframes != before.Keyframes || f.info("new").Keyframes != 301 {
		t.Errorf("the store went from %d to %d bytes, with %+v and %+v", report.Before, again.Before, f.info(idle), f.info("new"))
	}
	f.seeks("new", sums, 9000)
}

func TestWhereLinksAreLostTheCapGivesUpNothing(t *testing.T) {
	t.Parallel()
	fsys, _ := family(t)
	f := fixtureOn(t, fsys)
	must(f.Collect(t.Context(), replay.CollectOptions{Repack: true}))(t)
	before := must(afero.Glob(fsys, "packs/*"))(t)
	must(f.Fork(t.Context(), named("other"), 20, "lost"))(t)
	after := must(afero.Glob(fsys, "packs/*"))(t)
	check(t, f.Pin(t.Context(), "other", true)) // puts the names in another pack
	for _, path := range after {
		if !slices.Contains(before, path) && !strings.HasSuffix(path, ".receipt") {
			check(t, fsys.Remove(path))
		}
	}
	givesUpNothing(t, fixtureOn(t, fsys), "game")
}

func TestUnderAnOldManifestTheCapGivesUpNothing(t *testing.T) {
	t.Parallel()
	fsys, _ := family(t)
	old := must(afero.ReadFile(fsys, "manifest"))(t)
	fixtureOn(t, fsys).record("later", 1, 10, replay.RecordOptions{})
	check(t, afero.WriteFile(fsys, "manifest", old, 0o600))
	f := fixtureOn(t, fsys)
	givesUpNothing(t, f, "game")
	_, err := f.Collect(t.Context(), replay.CollectOptions{DryRun: true})
	wantError(t, err, replay.ErrNeedsRecovery, "")
	_, err = f.repairFrom(newFixture(t))
	wantError(t, err, replay.ErrNeedsRecovery, "")
}

func TestRepairLeavesNoTraceOfDamageToAnyFile(t *testing.T) {
	t.Parallel()
	fsys, sums := family(t)
	good := fixtureOn(t, fsys)
	must(good.Collect(t.Context(), replay.CollectOptions{Repack: true}))(t)
	for _, file := range must(afero.ReadDir(fsys, "packs"))(t) {
		path, gone := "packs/"+file.Name(), fsys.Clone()
		check(t, gone.Remove(path))
		cases := map[string]*faultfs.FS{"deleted": gone}
		for at := 0; at < int(file.Size()); at += 1 + int(file.Size())/25 {
			cases[fmt.Sprint("flipped at ", at)] = flipped(t, fsys, path, at)
		}
		for what, damaged := range cases {
			f := fixtureOn(t, damaged)
			_, err := f.repairFrom(good)
			problems := must(f.Fsck(t.Context(), nil))(t).Problems
			if err != nil || len(problems) > 0 {
				t.Fatalf("with %s %s, got %v, and fsck found %+v", path, what, err, problems)
			}
			f.seeks("game", sums["game/root"], 2210)
		}
	}
}
