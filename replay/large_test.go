package replay_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
)

// largeSize is enough for a tree of three levels.
const largeSize = 3 << 19

func fillRandomly(b []byte) { _, _ = rand.NewChaCha8([32]byte{}).Read(b) }

// large makes machines of random bytes, of which each frame overwrites churn in a row.
func large(size, churn int) func() *toy.Machine {
	return func() *toy.Machine {
		m := toy.New(size)
		m.Churn = churn
		fillRandomly(m.RAM()[0].Data[16:])
		return m
	}
}

func largeFixture(t *testing.T, fsys *faultfs.FS, limit int64) *fixture {
	f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: limit})
	f.machine = large(largeSize, 512)
	return f
}

var everyFifth = replay.RecordOptions{KeyframeEvery: 5}

func TestLargeStatesAreRecordedForkedSyncedAndExported(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), largeFixture(t, faultfs.New(), replay.NoCap)
	sums := f.record("big", 1, 20, everyFifth)
	if size := f.size(); size > largeSize*5/4 {
		t.Errorf("five states of %d bytes take %d", largeSize, size)
	}
	at, traffic := metered(t, objects.FS(faultfs.New()))
	bucket := fixtureAt(t, at, replay.Options{Cap: replay.NoCap})
	f.push(bucket)
	sums = f.resume("big", sums, 2, 5)
	before := traffic.read.Load() + traffic.written.Load()
	f.push(bucket)
	if moved := traffic.read.Load() + traffic.written.Load() - before; moved > largeSize/10 {
		t.Errorf("a push of one more keyframe moved %d bytes", moved)
	}
	must(f.Fork(ctx, named("big"), 12, "fork"))(t)
	forked := f.resume("big/fork", sums[:13], 3, 10)
	f.push(bucket)

	pulled := largeFixture(t, faultfs.New(), replay.NoCap)
	pulled.pull(bucket)
	var file bytes.Buffer
	check(t, pulled.Export(ctx, &file, replay.SyncOptions{}))
	bundle := fixtureAt(t, objects.Bundle(bytes.NewReader(file.Bytes()), int64(file.Len())), replay.Options{})
	bundle.machine = f.machine
	bundle.holds("big", sums)
	bundle.holds("big/fork", forked)
	bundle.sound()
}

// Here journals fill every few keyframes, and tiers thin all that they may.
func TestAJournalOfLargeStatesOutlivesThinningAndAKill(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	f := largeFixture(t, fsys, 8<<20)
	f.machine = large(largeSize, 8<<10)
	m := f.machine()
	r := must(f.Create(ctx, "big", m, replay.RecordOptions{KeyframeEvery: 5, Tiers: replay.Tiers{{Every: 1000}}}))(t)
	sums := append([]uint64{m.Sum()}, must(play(r, m, 1, 42))(t)...)
	check(t, r.Close(ctx))
	r = must(f.Resume(ctx, named("big"), m, replay.RecordOptions{}))(t)
	for seed := range uint64(4) {
		sums = append(sums, must(play(r, m, seed, 10))(t)...)
		check(t, r.Flush())
		must(f.Collect(ctx, replay.CollectOptions{}))(t)
		if u := must(f.Usage(ctx))(t); u.Journals > largeSize/4 {
			t.Errorf("the journals take %d bytes", u.Journals)
		}
		after := largeFixture(t, fsys.Clone().Kill(), 0)
		after.machine = f.machine
		last := replay.Frame(len(sums) - 3)
		inJournal := must(must(after.History(ctx, named("big")))(t).State(ctx, last))(t)
		must(after.Collect(ctx, replay.CollectOptions{}))(t)
		sealed := must(must(after.History(ctx, named("big")))(t).State(ctx, last))(t)
		restored := f.machine()
		check(t, restored.Restore(sealed))
		if !bytes.Equal(inJournal, sealed) || restored.Sum() != sums[last] || len(after.warnings) > 0 {
			t.Fatalf("frame %d is not as recorded; warnings: %v", last, after.warnings)
		}
		after.sound()
	}
	check(t, r.Close(ctx))
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	if n := f.info("big").Keyframes; n != 2 {
		t.Errorf("%d keyframes are left, and not just the first and the last", n)
	}
}

// A stretchy is a machine whose input gives its state's size, in units of 256 KiB.
type stretchy struct{ all, state []byte }

func (m *stretchy) Snapshot(dst []byte) ([]byte, error) { return append(dst, m.state...), nil }
func (m *stretchy) Restore([]byte) error                { return nil }
func (m *stretchy) Step(input []byte) error {
	m.all[1000]++
	m.state = m.all[:int(input[0])<<18]
	return nil
}

func TestStatesMayTurnLargeAndSmall(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t)
	m := &stretchy{all: make([]byte, 2<<20)}
	fillRandomly(m.all)
	r := must(f.Create(ctx, "a", m, replay.RecordOptions{KeyframeEvery: 1}))(t)
	states := [][]byte{nil}
	for _, size := range []byte{1, 5, 6, 4, 1, 8, 5} {
		check(t, r.Step(replay.Entry{Input: []byte{size}}))
		states = append(states, slices.Clone(m.state))
	}
	check(t, r.Flush())
	f.hasStates("a", states)
	check(t, r.Close(ctx))
	f.hasStates("a", states)
	f.sound()
}

// hasStates requires a keyframe at each frame from 0.
func (f *fixture) hasStates(name string, states [][]byte) {
	f.tb.Helper()
	h := must(f.History(f.tb.Context(), named(name)))(f.tb)
	for frame, want := range states {
		if !bytes.Equal(must(h.State(f.tb.Context(), replay.Frame(frame)))(f.tb), want) {
			f.tb.Errorf("the state at frame %d of %s differs", frame, name)
		}
	}
}

func statesOf(name string, states [][]byte) replay.States {
	set := replay.States{Recording: name, Load: func(dst []byte, i int) ([]byte, error) { return append(dst, states[i]...), nil }}
	for i := range states {
		set.Frames = append(set.Frames, replay.Frame(i))
	}
	return set
}

func TestImportedLargeStatesShareWhatFollowsAnInsertion(t *testing.T) {
	t.Parallel()
	states := [][]byte{make([]byte, largeSize)}
	fillRandomly(states[0])
	for i := range 9 {
		states = append(states, slices.Insert(slices.Clone(states[i]), 100, []byte("inserted")[:1+i%8]...))
	}
	f := newFixture(t)
	check(t, f.Import(t.Context(), statesOf("a", states), statesOf("b", states[3:])))
	f.hasStates("a", states)
	f.hasStates("b", states[3:])
	if size := f.size(); size > largeSize*21/20 {
		t.Errorf("ten states of %d bytes take %d", largeSize, size)
	}
}

func TestALostPieceIsFoundAndMended(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	whole := largeFixture(t, fsys, replay.NoCap)
	sums := whole.record("big", 1, 15, everyFifth)
	g := graphOf(t, fsys)
	pieces := g.ofKind(schema.KindPiece)
	ofStart, ofLastKeyframe := pieces[len(pieces)/2], pieces[len(pieces)-1]
	without := func(piece objects.ID) *fixture {
		f := g.without(piece)
		f.machine = whole.machine
		return f
	}

	f := without(ofStart)
	if lost := f.lostBranches(); len(lost) != 1 {
		t.Errorf("without a piece of the start state, fsck says that %v are lost", lost)
	}
	must(f.repairFrom(whole))(t)
	f.sound()
	f.seeks("big", sums, 0, 15)

	f = without(ofLastKeyframe)
	problems := must(f.Fsck(ctx, nil))(t).Problems
	if len(problems) != 1 || problems[0].Lost || problems[0].From != 15 {
		t.Errorf("without a piece of the last keyframe, fsck finds %+v", problems)
	}
	if report := must(f.Verify(ctx, named("big"), f.newMachine, replay.VerifyOptions{Repair: true}))(t); report.Rebuilt != 1 {
		t.Errorf("the repair reports %+v", report)
	}
	f.sound()

	// A recording goes on without the keyframe that its journal would stand on.
	f = without(ofLastKeyframe)
	f.seeks("big", f.resume("big", sums, 2, 7), 22)
	must(must(f.History(ctx, named("big")))(t).State(ctx, 20))(t)

	// The root is there, which says nothing of its pieces.
	f = without(ofStart)
	check(t, f.Remove(ctx, named("big")))
	f.pull(whole)
	f.sound()
}

func TestLargeStatesAreRecovered(t *testing.T) {
	t.Parallel()
	fsys := faultfs.New()
	f := largeFixture(t, fsys, replay.NoCap)
	sums := f.record("big", 1, 15, everyFifth)
	check(t, fsys.Remove("manifest"))
	found, _ := recovered(t, fsys)
	found.machine = f.machine
	found.holds("big", sums)
	found.sound()
}

func TestALargeStateThatWasStoredWholeKeepsItsID(t *testing.T) {
	t.Parallel()
	fsys := faultfs.New()
	f := largeFixture(t, fsys, replay.NoCap)
	sums := f.record("old", 1, 0, everyFifth)
	state := pack.Object{Kind: schema.KindState, Body: must(f.machine().Snapshot(nil))(t)}
	g := graphOf(t, fsys)
	tree := g.objects[g.ofKind(schema.KindHeader)[0]].Links[0]
	g.replace(tree, state)
	old := g.without()
	old.machine = f.machine
	sums = old.resume("old", sums, 2, 12)

	copied := faultfs.New()
	other := largeFixture(t, copied, replay.NoCap)
	old.push(other)
	other.holds("old", sums)
	other.sound()
	if _, has := graphOf(t, copied).objects[state.ID()]; !has {
		t.Error("the copy lacks the whole state")
	}
}

// replace puts an object in the place of another, and renews all that is above it.
func (g *graph) replace(id objects.ID, with pack.Object) {
	renamed := map[objects.ID]objects.ID{}
	for i, old := range g.order {
		o := g.objects[old]
		if old == id {
			o = with
		}
		for n, link := range o.Links {
			o.Links[n] = renamed[link]
		}
		renamed[old], g.order[i], g.objects[o.ID()] = o.ID(), o.ID(), o
	}
	g.root = renamed[g.root]
}

// recordUnderCap records a large machine beside a small recording. It requires that
// the store never passes its cap and that nothing is evicted, and returns the store's peak size.
func recordUnderCap(tb testing.TB, size, churn, frames int, limit int64) int64 {
	fsys := faultfs.New()
	f := fixtureAt(tb, objects.FS(fsys), replay.Options{Cap: limit})
	bystander := f.record("bystander", 1, 100, replay.RecordOptions{})
	m := quickCheck{large(size, churn)()}
	r := must(f.Create(tb.Context(), "big", m, replay.RecordOptions{}))(tb)
	stepFor(tb, r, frames)
	check(tb, r.Close(tb.Context()))
	if evicted := must(f.Evictions(tb.Context()))(tb); fsys.Peak() > limit || len(evicted) > 0 {
		tb.Errorf("under a cap of %d the store reached %d, and evicted %v", limit, fsys.Peak(), evicted)
	}
	f.holds("bystander", bystander)
	f.sound()
	return fsys.Peak()
}

// A quickCheck is checked by the running hash at the start of its RAM, and not by all of it.
type quickCheck struct{ *toy.Machine }

func (m quickCheck) Checksum() uint64 { return binary.LittleEndian.Uint64(m.RAM()[0].Data[8:]) }

func stepFor(tb testing.TB, r *replay.Recorder, frames int) {
	for range frames {
		check(tb, r.Step(replay.Entry{Input: fmt.Append(nil, r.Frame()%7)}))
	}
}

func TestAStateOfSeveralPacksStaysUnderTheCap(t *testing.T) {
	t.Parallel()
	recordUnderCap(t, largeSize, 256, 600, 8<<20)
}
