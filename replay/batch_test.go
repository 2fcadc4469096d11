package replay_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func (f *fixture) batch() *replay.Batch {
	return must(f.Batch(f.tb.Context(), replay.BatchOptions{}))(f.tb)
}

// forkIn forks in a batch, plays on, and returns the sums of all the new branch's frames.
func (f *fixture) forkIn(b *replay.Batch, from string, past []uint64, name string, frames int) []uint64 {
	f.tb.Helper()
	m := f.machine()
	r := must(b.Fork(f.tb.Context(), named(from), replay.Frame(len(past)-1), name, m, replay.RecordOptions{}))(f.tb)
	if m.Sum() != past[len(past)-1] {
		f.tb.Fatalf("the fork of %s is not in the state of frame %d", from, len(past)-1)
	}
	sums := slices.Concat(past, must(play(r, m, uint64(len(past)+frames), frames))(f.tb))
	check(f.tb, r.Close(f.tb.Context()))
	return sums
}

// described returns all that can be read of a store's branches, but for their times. A
// keyframe is given by the RAM that it restores, since some cores save bytes that mean nothing.
func described(t *testing.T, s *replay.Store, m emu.Machine) (all []any) {
	ctx := t.Context()
	for _, l := range must(s.List(ctx, ""))(t) {
		for _, b := range l.Branches {
			h := must(s.History(ctx, b.Name))(t)
			b.Written, b.Identity = time.Time{}, ""
			all = append(all, b, h.Runs(), h.Attachments(), l.Header, l.ROMPath)
			for entry, err := range h.Entries(ctx, 1) {
				save, _ := h.SaveBefore(ctx, entry.Frame)
				all = append(all, fmt.Sprint(must(entry, err)(t), save))
			}
			for frame, err := range h.Keyframes(ctx, 0) {
				check(t, m.Restore(must(h.State(ctx, must(frame, err)(t)))(t)))
				all = append(all, frame)
				for _, region := range m.(emu.Memory).RAM() {
					all = append(all, xxh3.Hash(region.Data))
				}
			}
		}
	}
	return all
}

// searchBothWays grows the same random tree with a Batch and with Fork and Resume.
func searchBothWays(t *testing.T, newMachine func() (emu.Machine, error), rounds, mostFrames int) {
	ctx := t.Context()
	search := func(f *fixture, b *replay.Batch) {
		random, m := rand.New(rand.NewPCG(1, 2)), must(newMachine())(t)
		create := f.Create
		if b != nil {
			create = b.Create
		}
		r := must(create(ctx, "run", m, replay.RecordOptions{KeyframeEvery: 10, ROMPath: "game"}))(t)
		var names []replay.Name
		var ends []replay.Frame
		for round := range rounds {
			for range random.IntN(mostFrames) {
				check(t, r.Step(replay.Entry{Input: []byte{byte(1 + random.IntN(3))}}))
				if random.IntN(20) == 0 {
					check(t, errors.Join(r.Save([]byte{byte(round)}), r.SetMeta("round", fmt.Sprint(round))))
				}
			}
			check(t, r.Close(ctx))
			names, ends = append(names, r.Name()), append(ends, r.Frame())
			i := len(names) - 1 - random.IntN(min(len(names), 5))
			at := []replay.Frame{ends[i], ends[i] / 10 * 10, replay.Frame(random.IntN(int(ends[i]) + 1))}[random.IntN(3)]
			o := replay.RecordOptions{Run: &replay.Run{Bot: "test", Seed: uint64(round)}, Attachments: map[string][]byte{fmt.Sprint(round % 2): {1}}}
			flush := random.IntN(6) == 0
			if b == nil {
				r = must(f.Resume(ctx, must(f.Fork(ctx, names[i], at, ""))(t), m, o))(t)
				continue
			}
			if flush {
				check(t, b.Flush(ctx))
			}
			r = must(b.Fork(ctx, names[i], at, "", m, o))(t)
		}
		check(t, r.Close(ctx))
	}
	single, batched := newFixture(t), newFixture(t)
	search(single, nil)
	b := batched.batch()
	search(batched, b)
	check(t, b.Close(ctx))
	m := must(newMachine())(t)
	got, want := described(t, batched.Store, m), described(t, single.Store, m)
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("the batch made %.200v in place of %.200v", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("the batch made %d things in place of %d", len(got), len(want))
	}
	for _, name := range batched.branches() {
		if report := must(batched.Verify(ctx, named(name), newMachine, replay.VerifyOptions{}))(t); report.DivergedAt != 0 || len(report.Damaged) > 0 {
			t.Errorf("%s: %+v", name, report)
		}
	}
	batched.sound()
}

func TestABatchMakesWhatForkAndResumeMake(t *testing.T) {
	t.Parallel()
	t.Run("a toy that snapshots disturb", func(t *testing.T) { searchBothWays(t, newFixture(t).newMachine, 60, 300) })
	for _, system := range []string{"NES", "SNES", "GBA"} {
		t.Run(system, func(t *testing.T) {
			needs.FullRun(t, "it plays a console")
			o := libretro.Options{ROM: testrom.Path(t, system)}
			searchBothWays(t, func() (emu.Machine, error) { return testrom.Open(t, o), nil }, 8, 30)
		})
	}
}

type stepCounter struct {
	*toy.Machine
	steps int
}

func (m *stepCounter) Step(input []byte) error {
	m.steps++
	return m.Machine.Step(input)
}

func TestReturningToAKeyframeReplaysNothing(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	sums := f.record("run", 1, 90, replay.RecordOptions{})
	m, b := &stepCounter{Machine: f.machine()}, f.batch()
	check(t, must(b.Fork(ctx, named("run"), 60, "", m, replay.RecordOptions{}))(t).Close(ctx))
	if m.steps != 0 || m.Sum() != sums[60] {
		t.Errorf("a fork took %d steps", m.steps)
	}
	check(t, must(f.Resume(ctx, named("run"), m, replay.RecordOptions{NoPicture: true}))(t).Close(ctx))
	if m.steps != 0 || m.Sum() != sums[90] {
		t.Errorf("resuming took %d steps", m.steps)
	}
	check(t, must(f.Resume(ctx, named("run"), m, replay.RecordOptions{}))(t).Close(ctx))
	if m.steps != 30 {
		t.Errorf("resuming with a picture took %d steps", m.steps)
	}
}

func TestManyGoroutinesShareABatchBesideACollector(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	f, other := fixtureAt(t, objects.FS(fsys), replay.Options{}), fixtureAt(t, objects.FS(fsys), replay.Options{})
	var mu sync.Mutex
	names, sums := []string{"run/root"}, map[string][]uint64{"run/root": f.record("run", 1, 100, replay.RecordOptions{})}
	b := must(f.Batch(ctx, replay.BatchOptions{Memory: 64 << 10}))(t)
	var workers sync.WaitGroup
	for w := range uint64(4) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(w, 0))
			for i := range 40 {
				mu.Lock()
				from, name := names[random.IntN(len(names))], fmt.Sprintf("w%d-%d", w, i)
				past := sums[from][:1+random.IntN(len(sums[from]))]
				mu.Unlock()
				made := f.forkIn(b, from, past, name, 100)
				mu.Lock()
				names, sums["run/"+name] = append(names, "run/"+name), made
				mu.Unlock()
			}
		})
	}
	for range 4 {
		check(t, b.Flush(ctx))
		must(other.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	}
	workers.Wait()
	check(t, b.Close(ctx))
	for name, want := range sums {
		other.seeks(name, want, len(want)-1, len(want)/2)
	}
	other.sound()
}

func TestALongRecordingInABatchIsCommittedAsItGrows(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	f, other := fixtureAt(t, objects.FS(fsys), replay.Options{}), fixtureAt(t, objects.FS(fsys), replay.Options{})
	b, m := f.batch(), f.machine()
	r := must(b.Create(ctx, "slow", m, replay.RecordOptions{}))(t)
	sums := append([]uint64{m.Sum()}, must(play(r, m, 1, 50))(t)...)
	for len(other.branches()) == 0 || other.info("slow").Frames < 50 { // with no call that asks for it
		time.Sleep(20 * time.Millisecond)
	}
	if !other.info("slow").Live {
		t.Error("it is not live")
	}
	wantError(t, other.Remove(ctx, named("slow")), replay.ErrBusy, "slow")
	sums = append(sums, must(play(r, m, 2, 50))(t)...)
	fork := f.forkIn(b, "slow", sums[:78], "fork", 10)
	check(t, f.Close()) // which closes the batch, and that the recorder
	wantError(t, r.Step(replay.Entry{}), nil, "closed")
	other.holds("slow", sums)
	other.holds("slow/fork", fork)
	check(t, other.Remove(ctx, named("slow")))
}

func TestABatchRefusesMistakesAtOnceAndGoesOn(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	sums := f.record("run", 1, 50, replay.RecordOptions{})
	b := f.batch()
	made := f.forkIn(b, "run", sums, "new", 10)
	fork := func(from string, at replay.Frame, name string) error {
		_, err := b.Fork(ctx, named(from), at, name, f.machine(), replay.RecordOptions{})
		return err
	}
	wantError(t, fork("run", 5, "root"), replay.ErrExists, "run/root")
	wantError(t, fork("run", 5, "new"), replay.ErrExists, "run/new")
	wantError(t, fork("run", 5, "a/b"), replay.ErrBadName, "")
	wantError(t, fork("run/none", 5, ""), replay.ErrNotFound, "run/none")
	wantError(t, fork("run", 51, ""), replay.ErrNotFound, "past the end")
	wantError(t, fork("run/new", 61, ""), replay.ErrNotFound, "past the end")
	wantError(t, fork("run/new", -1, ""), replay.ErrNotFound, "before the start")
	_, err := b.Create(ctx, "run", f.machine(), replay.RecordOptions{})
	wantError(t, err, replay.ErrExists, "run")

	// A parent may go while its fork is still in the batch.
	child := f.forkIn(b, "run/new", made, "child", 10)
	check(t, errors.Join(f.Remove(ctx, named("run/new")), b.Close(ctx), b.Close(ctx)))
	f.holds("run/child", child)
	wantError(t, fork("run", 5, ""), nil, "the batch is closed")
}

func TestABatchKeepsItsFramesWhenAnotherWriterTakesTheName(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	f, other := fixtureAt(t, objects.FS(fsys), replay.Options{}), fixtureAt(t, objects.FS(fsys), replay.Options{})
	b, m := f.batch(), f.machine()
	r := must(b.Create(ctx, "run", m, replay.RecordOptions{}))(t) // which holds nothing to commit yet
	theirs := other.record("run", 2, 20, replay.RecordOptions{})
	ours := append([]uint64{m.Sum()}, must(play(r, m, 1, 40))(t)...)
	check(t, errors.Join(r.Close(ctx), b.Close(ctx)))
	f.holds("run", theirs)
	f.holds("run-2", ours)
	if !f.warned("run-2") {
		t.Errorf("the warnings are %q", f.warnings)
	}
}

func TestAFailedCommitStopsABatch(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	sums := f.record("run", 1, 50, replay.RecordOptions{})
	b := f.batch()
	fsys.Inject(func(op faultfs.Op) error {
		if op.Kind == faultfs.Rename {
			return syscall.EIO
		}
		return nil
	})
	f.forkIn(b, "run", sums, "lost", 10)
	wantError(t, b.Flush(ctx), syscall.EIO, "commit a batch")
	_, err := b.Fork(ctx, named("run"), 5, "", f.machine(), replay.RecordOptions{})
	wantError(t, err, syscall.EIO, "")
	wantError(t, b.Close(ctx), syscall.EIO, "")
}

// batching makes a recording and forks in two commits, while another goroutine collects.
func batching(ctx context.Context, s *replay.Store, p *promises) error {
	b, err := s.Batch(ctx, replay.BatchOptions{})
	if err != nil {
		return err
	}
	collected := make(chan error, 1)
	go func() { collected <- repacking(ctx, s, p) }()
	ends := map[string]replay.Frame{}
	playOn := func(r *replay.Recorder, err error) error {
		for i := 0; err == nil && i < 20; i++ {
			err = r.Step(crashEntry(r.Frame() + 1))
		}
		if err != nil {
			return err
		}
		ends[r.Name().String()] = r.Frame()
		return r.Close(ctx)
	}
	o := replay.RecordOptions{KeyframeEvery: crashEvery}
	err = playOn(b.Create(ctx, "c", crashMachine(), o))
	for i, from := range []string{"a/root", "a/fork-0", "c/root", "a/fork-1"} {
		if err == nil {
			err = playOn(b.Fork(ctx, named(from), 15, fmt.Sprint("fork-", i), crashMachine(), o))
		}
		if err == nil && i%2 == 1 {
			err = b.Flush(ctx)
			for name, end := range ends {
				_ = p.acknowledge(name, end, err)
			}
		}
	}
	return errors.Join(err, b.Close(ctx), <-collected)
}
func TestABatchHoldsTheCapAndSparesWhatItWrites(t *testing.T) {
	t.Parallel()
	const limit = 300_000
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: limit})
	f.machine = heavy(2048)
	b := f.batch()
	var last []uint64
	for i := range 150 {
		m := f.machine()
		check(t, m.Step([]byte{byte(i)})) // for a start state of its own
		r := must(b.Create(ctx, fmt.Sprint("episode-", i), m, replay.RecordOptions{}))(t)
		last = append([]uint64{m.Sum()}, must(play(r, m, uint64(i), 100))(t)...)
		check(t, r.Close(ctx))
	}
	check(t, b.Close(ctx))
	if fsys.Peak() > limit || len(must(f.Evictions(ctx))(t)) == 0 {
		t.Errorf("the store reached %d bytes, with the warnings %q", fsys.Peak(), f.warnings)
	}
	f.holds("episode-149", last)
	f.sound()
}
