package replay_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/schema"
)

var sparse = replay.RecordOptions{KeyframeEvery: 400}

// fork forks a branch of "game" and plays on. It returns the sums of all its frames.
func (f *fixture) fork(from string, sums []uint64, at int, name string, seed uint64, frames int) []uint64 {
	f.tb.Helper()
	must(f.Fork(f.tb.Context(), named("game/"+from), replay.Frame(at), name))(f.tb)
	if frames == 0 {
		return sums[:at+1]
	}
	return f.resume("game/"+name, sums[:at+1], seed, frames)
}

func (f *fixture) entries(name string) (log []replay.Logged) {
	f.tb.Helper()
	for l, err := range must(f.History(f.tb.Context(), named(name)))(f.tb).Entries(f.tb.Context(), 1) {
		check(f.tb, err)
		log = append(log, l)
	}
	return log
}

// straight records a log in one go.
func (f *fixture) straight(name string, log []replay.Logged) {
	f.tb.Helper()
	r := must(f.Create(f.tb.Context(), name, f.machine(), sparse))(f.tb)
	for _, l := range log {
		check(f.tb, r.Step(l.Entry))
	}
	check(f.tb, r.Close(f.tb.Context()))
}

// chain returns a branch's chunks, from the first.
func (g *graph) chain(branch string) (ids []objects.ID) {
	for links := []objects.ID{g.link(branch, schema.LinkLastChunk)}; len(links) > 0 && !links[0].IsZero(); links = g.objects[links[0]].Links {
		ids = slices.Insert(ids, 0, links[0])
	}
	return ids
}

func (g *graph) chunk(id objects.ID) *inputlog.Chunk[int64] {
	return must(inputlog.DecodeChunk[int64](g.objects[id]))(g.tb)
}

// logSize returns how many entries all the chunks hold, and in how many bytes.
func (g *graph) logSize() (entries int64, size int) {
	for _, id := range g.ofKind(schema.KindChunk) {
		c := g.chunk(id)
		entries, size = entries+c.Last()-c.First+1, size+len(g.objects[id].Body)
	}
	return entries, size
}

func TestAForkStoresOnlyItsOwnFramesHereAndWhereItIsPushed(t *testing.T) {
	here, there := faultfs.New(), faultfs.New()
	f, remote := fixtureOn(t, here), fixtureOn(t, there)
	root := f.record("game", 1, 1000, sparse)
	_, before := graphOf(t, here).logSize()
	f.fork("root", root, 800, "empty", 0, 0)
	side := f.resume("game/side", f.fork("root", root, 800, "side", 2, 60), 3, 40)
	if _, after := graphOf(t, here).logSize(); after-before > before/6 {
		t.Errorf("1,000 frames took %d bytes, and a fork with 100 took %d", before, after-before)
	}
	f.fork("side", side, 850, "deeper", 4, 100)
	f.fork("root", root, 1000, "onward", 5, 20)
	f.push(remote)
	for _, fsys := range []*faultfs.FS{here, there} {
		g := graphOf(t, fsys)
		if entries, _ := g.logSize(); entries != 1220 || len(g.chain("game/side")) != 2 {
			t.Errorf("the chunks hold %d entries, and the fork has %d chunks", entries, len(g.chain("game/side")))
		}
	}

	var file bytes.Buffer
	check(t, f.Export(t.Context(), &file, replay.SyncOptions{Names: []replay.Name{named("game/side")}}))
	bundle := must(objects.Open(t.Context(), objects.Bundle(bytes.NewReader(file.Bytes()), int64(file.Len())), objects.Options{}))(t)
	defer bundle.Close()
	if entries, _ := graphIn(t, bundle).logSize(); entries != 900 {
		t.Errorf("the bundle of a fork of 900 frames holds %d entries", entries)
	}
}

func TestForksOfForksEqualStraightRecordings(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureOn(t, fsys)
	thinned := sparse
	thinned.Tiers = replay.Tiers{{Every: 1600}}
	sums := map[string][]uint64{"root": f.record("game", 1, 1100, thinned)}
	for i, c := range []struct {
		name, from string
		at, frames int
	}{
		{"start", "root", 0, 50}, {"middle", "root", 500, 100}, {"empty", "middle", 550, 0}, {"earlier", "middle", 400, 30},
		{"atFork", "middle", 500, 10}, {"atEnd", "middle", 600, 100}, {"reaching", "atEnd", 650, 374}, {"crossing", "atEnd", 700, 1400},
		{"before", "root", 1023, 1}, {"at", "reaching", 1024, 10}, {"after", "crossing", 1025, 10}, {"ofEmpty", "empty", 550, 5},
	} {
		sums[c.name] = f.fork(c.from, sums[c.from], c.at, c.name, uint64(i+2), c.frames)
	}
	straightFS := faultfs.New()
	straight := fixtureOn(t, straightFS)
	logs := map[string][]replay.Logged{}
	for name := range sums {
		straight.straight(name, f.entries("game/"+name))
		logs[name] = straight.entries(name)
	}
	forked, wanted := graphOf(t, fsys), graphOf(t, straightFS)
	for name, log := range logs {
		full := len(log) / inputlog.ChunkFrames
		if !slices.Equal(forked.chain("game/" + name)[:full], wanted.chain(name + "/root")[:full]) {
			t.Errorf("the full chunks of %s are not those of a straight recording", name)
		}
	}
	holdsAll := func(f *fixture) {
		t.Helper()
		f.sound()
		for name, sums := range sums {
			f.holds("game/"+name, sums)
			if !reflect.DeepEqual(f.entries("game/"+name), logs[name]) {
				t.Fatalf("the log of %s is not that of a straight recording", name)
			}
		}
	}
	holdsAll(f)

	// Forks that arrive before their parents get other chunks there.
	remoteFS := faultfs.New()
	remote := fixtureOn(t, remoteFS)
	f.push(remote, "game/ofEmpty")
	f.push(remote, "game/atEnd")
	f.push(remote)
	if g := graphOf(t, remoteFS); slices.Equal(g.chain("game/atEnd"), forked.chain("game/atEnd")) || !slices.Equal(g.chain("game/root"), forked.chain("game/root")) {
		t.Error("the fork should have other chunks at the remote, and the root the same")
	}
	for _, report := range []replay.SyncReport{f.push(remote), f.pull(remote)} {
		if report.Bytes > 0 || len(having(report, replay.SyncCurrent)) != len(sums) {
			t.Errorf("got %+v", report)
		}
	}
	sums["atEnd"] = remote.resume("game/atEnd", sums["atEnd"], 20, 30)
	logs["atEnd"] = remote.entries("game/atEnd")
	f.pull(remote)
	holdsAll(remote)

	for _, parent := range []string{"middle", "root"} {
		check(t, f.Remove(ctx, named("game/"+parent)))
		delete(sums, parent)
	}
	must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	if n := f.info("game/crossing").Keyframes; n > 3 {
		t.Errorf("%d keyframes are left after thinning", n)
	}
	holdsAll(f)
}

func TestALongLineOfForksHasFewChunks(t *testing.T) {
	fsys := faultfs.New()
	f := fixtureOn(t, fsys)
	sums, from := f.record("game", 1, 5, sparse), "root"
	for i := range 20 {
		name := fmt.Sprint("fork", i)
		sums, from = f.fork(from, sums, len(sums)-2, name, uint64(i), 3), name
	}
	g := graphOf(t, fsys)
	if most, joined := len(g.chain("game/fork14")), len(g.chain("game/fork15")); most != 16 || joined != 1 {
		t.Errorf("the forks have %d and %d chunks", most, joined)
	}
	f.holds("game/"+from, sums)
	f.sound()
}

func TestForksOfLargeEntriesKeepTheirFullChunks(t *testing.T) {
	ctx, fsys, random := t.Context(), faultfs.New(), rand.New(rand.NewPCG(1, 1))
	f := fixtureOn(t, fsys)
	large := func(name string, frames int) {
		r := must(f.Resume(ctx, named(name), f.machine(), replay.RecordOptions{}))(t)
		for range frames { // four fill a chunk
			check(t, r.Step(replay.Entry{Input: []byte{1}, Human: bytes.Repeat([]byte{byte(random.Uint32())}, 64<<10)}))
		}
		check(t, r.Close(ctx))
	}
	f.record("game", 1, 0, sparse)
	large("game/root", 74)
	must(f.Fork(ctx, named("game"), 70, "short"))(t)
	large("game/short", 3)
	must(f.Fork(ctx, named("game/short"), 72, "long"))(t)
	large("game/long", 9)
	f.straight("straight", f.entries("game/long"))
	g := graphOf(t, fsys)
	if own := g.chunk(g.link("game/short", schema.LinkLastChunk)); own.First != 71 {
		t.Errorf("the fork's chunk begins at %d", own.First)
	}
	if !slices.Equal(g.chain("game/long"), g.chain("straight/root")) {
		t.Error("a fork that filled a chunk does not have the chunks of a straight recording")
	}
	f.sound()
}

func TestAForkThatCrossesAStretchIsStillTheSameFuture(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	sums := f.fork("root", f.record("game", 1, 1000, sparse), 900, "side", 2, 50)
	watcher := f.machine()
	p := must(f.Play(ctx, named("game/side"), watcher, replay.PlayOptions{At: 950}))(t)
	restores := watcher.Restores
	sums = f.resume("game/side", sums, 3, 200)
	check(t, f.Remove(ctx, named("game/root")))
	must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	check(t, p.History().Refresh(ctx))
	for !p.AtEnd() {
		check(t, p.Step(ctx))
	}
	if watcher.Sum() != sums[1150] || watcher.Restores != restores {
		t.Errorf("at frame %d the player has restored %d more times", p.Frame(), watcher.Restores-restores)
	}
}

// threeGenerations has a root of 1,000 frames, "side" from 500 to 600, and "deep" from 550 to 650.
func threeGenerations(t *testing.T) (f *fixture, g *graph, deep []uint64) {
	fsys := faultfs.New()
	f = fixtureOn(t, fsys)
	side := f.fork("root", f.record("game", 1, 1000, replay.RecordOptions{}), 500, "side", 2, 100)
	deep = f.fork("side", side, 550, "deep", 3, 100)
	return f, graphOf(t, fsys), deep
}

func TestRepairMendsAForkFromARemoteWithOtherChunks(t *testing.T) {
	f, g, deep := threeGenerations(t)
	remote := newFixture(t)
	f.push(remote, "game/deep")
	remote.resume("game/deep", deep, 4, 10)
	for i, id := range g.chain("game/deep") {
		f := g.without(id)
		_, _ = f.repairFrom(remote) // its ancestors' later frames may stay lost
		if slices.Contains(f.lostBranches(), "game/deep") {
			t.Fatalf("without chunk %d, the fork stays damaged", i)
		}
		f.seeks("game/deep", deep, 10, 520, 650)
	}
}

func TestRepairCutsAForksChunkFromItsParentAtTheRemote(t *testing.T) {
	fsys := faultfs.New()
	f, remote := fixtureOn(t, fsys), newFixture(t)
	root := f.record("game", 1, 600, sparse)
	side := f.fork("root", root, 500, "side", 2, 10)
	f.resume("game", root, 3, 100)
	f.push(remote, "game/root")
	g := graphOf(t, fsys)
	f = g.without(g.chain("game/side")[0])
	must(f.repairFrom(remote))(t)
	f.sound()
	f.holds("game/side", side)
}

func TestRepairTakesNoOtherFutureForALostChunk(t *testing.T) {
	fsys := faultfs.New()
	f, remote := fixtureOn(t, fsys), newFixture(t)
	side := f.fork("root", f.record("game", 1, 600, sparse), 500, "side", 0, 0)
	f.push(remote)
	f.resume("game/side", side, 2, 50)
	remote.resume("game/side", side, 3, 50)
	g := graphOf(t, fsys)
	_, err := g.without(g.link("game/side", schema.LinkLastChunk)).repairFrom(remote)
	wantError(t, err, replay.ErrCorrupt, "the frames up to 550")
}

func TestRecoveryGivesAForkNoneOfItsParentsLaterFrames(t *testing.T) {
	_, g, deep := threeGenerations(t)
	f, _ := recovered(t, g.filesWithout(g.link("game/deep", schema.LinkLastChunk)))
	f.holds("game/deep", deep[:551])
	f.sound()
}

func TestAForkWithAHoleInItsLastStretchCanStillGrow(t *testing.T) {
	_, g, deep := threeGenerations(t)
	f := g.without(g.chain("game/deep")[1])
	f.seeks("game/deep", f.resume("game/deep", deep, 4, 500), 100, 700, 1150)
}

// withLog returns a store in which one branch has another last chunk and table of chunks.
func (g *graph) withLog(branch string, last objects.ID, table objects.ID, added ...pack.Object) *fixture {
	ctx, fsys := g.tb.Context(), g.filesWithout()
	b := must(schema.DecodeBranch[replay.Frame](g.objects[g.ref(branch)]))(g.tb)
	b.Link(schema.LinkLastChunk, last)
	b.Link(schema.LinkChunks, table)
	s := must(objects.Open(ctx, objects.FS(fsys), objects.Options{}))(g.tb)
	check(g.tb, s.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		for _, o := range append(added, b.Encode()) {
			must(tx.Put(ctx, o, pack.Hint{}))(g.tb)
		}
		return tx.Commit(ctx, func(root objects.ID) (objects.ID, error) {
			return refs.Apply(ctx, tx, root, refs.Update{Name: branch, Old: g.ref(branch), New: b.Encode().ID()})
		})
	}))
	check(g.tb, s.Close())
	return fixtureOn(g.tb, fsys)
}

func TestSyncRefusesAForkWhoseTableIsNotItsChain(t *testing.T) {
	_, g, _ := threeGenerations(t)
	chain := g.chain("game/deep")
	other := &inputlog.Chunk[int64]{Before: chain[0], First: 501}
	for range 50 {
		other.Add(inputlog.Row{})
	}
	page := g.objects[g.link("game/deep", schema.LinkChunks)]
	page.Links = []objects.ID{chain[0], other.Encode().ID(), chain[2]}
	f := g.withLog("game/deep", chain[2], page.ID(), other.Encode(), page)
	_, err := f.sync(newFixture(t), replay.SyncOptions{}, "game/deep")
	wantError(t, err, replay.ErrCorrupt, "not the chain")
}

func TestFsckBlamesABadEntryOnlyOnBranchesThatHaveIt(t *testing.T) {
	fsys := faultfs.New()
	f := fixtureOn(t, fsys)
	root := f.record("game", 1, 10, sparse)
	f.fork("root", root, 9, "early", 0, 0)
	c := &inputlog.Chunk[int64]{First: 1}
	for range 9 {
		c.Add(inputlog.Row{})
	}
	c.Add(inputlog.ReadRow(wire.NewReader([]byte{0, 0, 1, 9, 0, 0, 0, 0}))) // its write is cut short
	g := graphOf(t, fsys)
	page := g.objects[g.link("game/root", schema.LinkChunks)]
	page.Links = []objects.ID{c.Encode().ID()}
	for branch, want := range map[string][]string{"game/early": nil, "game/root": {"game/root"}} {
		if got := g.withLog(branch, page.Links[0], page.ID(), c.Encode(), page).lostBranches(); !slices.Equal(got, want) {
			t.Errorf("with the chunk in %s, fsck blames %q", branch, got)
		}
	}
}
