package replay_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// crashCap is small, so that short recordings fill journals and packs.
const crashCap = 512 << 10

// crashStride is how many file operations apart these tests strike. Under -short
// they take a sample. The Makefile finds the sweeps by their names.
func crashStride() int {
	if testing.Short() {
		return 7
	}
	return 1
}

// Every branch in these tests plays the same inputs, so that whatever part of
// it survives can be told from its length.
func crashMachine() *toy.Machine {
	m := toy.New(256)
	m.Disturbs, m.Churn = true, 64
	return m
}

func crashEntry(frame replay.Frame) replay.Entry { return replay.Entry{Input: []byte{byte(frame / 7)}} }

const crashEvery = 2

var crashSums = sync.OnceValue(func() []uint64 {
	m := crashMachine()
	_, _ = m.Snapshot(nil)
	sums := []uint64{m.Sum()}
	for frame := replay.Frame(1); frame <= 1000; frame++ {
		_ = crashEntry(frame).Apply(m)
		if frame%crashEvery == 0 {
			_, _ = m.Snapshot(nil)
		}
		sums = append(sums, m.Sum())
	}
	return sums
})

// promises holds how many frames of each branch have been acknowledged.
type promises struct {
	mu     sync.Mutex
	frames map[string]replay.Frame
}

func (p *promises) acknowledge(name string, frames replay.Frame, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.frames[name] = frames
	}
	return err
}

func (p *promises) release(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.frames, name)
}

func (p *promises) clone() *promises {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &promises{frames: maps.Clone(p.frames)}
}

// keptBy returns how a store breaks the promises, before or after it is written to again.
func (p *promises) keptBy(ctx context.Context, fsys *faultfs.FS) error {
	s, err := replay.Open(ctx, objects.FS(fsys), replay.Options{Create: len(p.frames) == 0, Cap: crashCap})
	if err != nil {
		return err
	}
	defer s.Close()
	if err := p.keptIn(ctx, s); err != nil {
		return err
	}
	if _, err := s.Collect(ctx, replay.CollectOptions{}); err != nil {
		return fmt.Errorf("collect: %w", err)
	}
	if u, err := s.Usage(ctx); err != nil || u.Journals > 0 {
		return errors.Join(err, fmt.Errorf("after recovery the usage is %+v", u))
	}
	return p.keptIn(ctx, s)
}

func (p *promises) keptIn(ctx context.Context, s *replay.Store) error {
	if report, err := s.Fsck(ctx, nil); err != nil || len(report.Problems) > 0 {
		return errors.Join(err, fmt.Errorf("fsck found %+v", report.Problems))
	}
	listings, err := s.List(ctx, "")
	if err != nil {
		return err
	}
	owed := maps.Clone(p.frames)
	for _, l := range listings {
		for _, b := range l.Branches {
			m := crashMachine()
			player, err := s.Play(ctx, b.Name, m, replay.PlayOptions{CacheBytes: replay.NoCache})
			for err == nil && !player.AtEnd() {
				if err = player.Seek(ctx, player.Frame()+97); err == nil && m.Sum() != crashSums()[player.Frame()] {
					err = fmt.Errorf("frame %d of %s is wrong", player.Frame(), b.Name)
				}
			}
			if err != nil {
				return err
			}
			if b.Frames >= owed[b.Name.String()] {
				delete(owed, b.Name.String())
			}
		}
	}
	if len(owed) > 0 {
		return fmt.Errorf("acknowledged frames are gone: %v", owed)
	}
	return nil
}

// A scenario is work on a store that notes what it is promised.
type scenario func(ctx context.Context, s *replay.Store, p *promises) error

func (work scenario) run(ctx context.Context, fsys *faultfs.FS, p *promises) error {
	s, err := replay.Open(ctx, objects.FS(fsys), replay.Options{Create: true, Cap: crashCap})
	if err != nil {
		return err
	}
	return errors.Join(work(ctx, s, p), s.Close())
}

// recording creates or resumes a branch, and flushes after each batch of frames.
func recording(name string, batches, frames int) scenario {
	return func(ctx context.Context, s *replay.Store, p *promises) error {
		n, o := named(name), replay.RecordOptions{KeyframeEvery: crashEvery}
		r, err := s.Resume(ctx, n, crashMachine(), o)
		if errors.Is(err, replay.ErrNotFound) {
			r, err = s.Create(ctx, n.Recording, crashMachine(), o)
		}
		if err != nil {
			return err
		}
		err = p.acknowledge(name, r.Frame(), nil)
		for i := 1; err == nil && i <= batches*frames+3; i++ {
			if err = r.Step(crashEntry(r.Frame() + 1)); err == nil && i%frames == 0 {
				err = p.acknowledge(name, r.Frame(), r.Flush())
			}
		}
		return p.acknowledge(name, r.Frame(), errors.Join(err, r.Close(ctx)))
	}
}

func forking(ctx context.Context, s *replay.Store, p *promises) error {
	_, err := s.Fork(ctx, named("a/root"), 33, "fork")
	return p.acknowledge("a/fork", 33, err)
}

func repacking(ctx context.Context, s *replay.Store, _ *promises) error {
	_, err := s.Collect(ctx, replay.CollectOptions{Repack: true})
	return err
}

// collecting removes one recording, and thins the other.
func collecting(ctx context.Context, s *replay.Store, p *promises) error {
	p.release("b/root")
	if err := s.Remove(ctx, named("b")); err != nil {
		return err
	}
	report, err := s.Collect(ctx, replay.CollectOptions{Cap: 8000})
	if err == nil && report.Actions[len(report.Actions)-1].Kind != replay.ActionThin {
		err = fmt.Errorf("the scenario did not end by thinning: %+v", report)
	}
	return err
}

type crashCase struct {
	name     string
	start    *faultfs.FS
	promised *promises
	work     scenario
}

func crashCases(t *testing.T) []crashCase {
	ctx := t.Context()
	stored, promised := faultfs.New(), &promises{frames: map[string]replay.Frame{}}
	check(t, recording("a/root", 1, 150).run(ctx, stored, promised))
	check(t, recording("b/root", 1, 200).run(ctx, stored, promised))

	// A recorder is killed just as it seals a journal, with its manifest not yet durable.
	doomed, owed := stored.Clone(), promised.clone()
	var killed *faultfs.FS
	var once sync.Once
	swaps := 0
	doomed.Inject(func(op faultfs.Op) error {
		if op.Kind == faultfs.Rename && owed.clone().frames["a/root"] > promised.frames["a/root"] {
			if swaps++; swaps == 1 {
				once.Do(func() { killed = doomed.Kill() })
			}
		}
		return nil
	})
	if recording("a/root", 3, 100).run(ctx, doomed, owed) == nil || killed == nil {
		t.Fatal("the recorder was not killed")
	}
	return []crashCase{
		{"create", faultfs.New(), &promises{frames: map[string]replay.Frame{}}, recording("a/root", 2, 10)},
		{"record", stored, promised, recording("a/root", 3, 100)},
		{"fork", stored, promised, forking},
		{"batch", stored, promised, batching},
		{"repack", stored, promised, repacking},
		{"collect", stored, promised, collecting},
		{"recover", killed, owed, recording("a/root", 1, 5)},
	}
}

// crashEverywhere runs a case once, and checks what a power cut and a kill would
// leave before each of its operations. It returns the first broken promise.
func (c crashCase) crashEverywhere(ctx context.Context, fsys *faultfs.FS) (points int, err error) {
	type moment struct {
		op       faultfs.Op
		fsys     *faultfs.FS
		promised *promises
	}
	var mu sync.Mutex
	var moments []moment
	promised, changed := c.promised.clone(), true
	fsys.Inject(func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		// After a mere read, a crash leaves what it would have left before it.
		now := promised.clone()
		if points++; changed || mutates(op) || !maps.Equal(now.frames, moments[len(moments)-1].promised.frames) {
			moments = append(moments, moment{op, fsys.Clone(), now})
		}
		changed = mutates(op)
		return nil
	})
	if err := c.work.run(ctx, fsys, promised); err != nil {
		return points, err
	}
	moments = append(moments, moment{faultfs.Op{Kind: "end"}, fsys, promised})
	for i := len(moments) - 1; i >= 0; i -= crashStride() {
		m := moments[i]
		for how, after := range map[string]*faultfs.FS{
			"a kill": m.fsys.Clone().Kill(), "a power cut": m.fsys.Crash(0), "a power cut that tears": m.fsys.Crash(uint64(i + 1)),
		} {
			if err := m.promised.keptBy(ctx, after); err != nil {
				return points, fmt.Errorf("%s before %+v: %w", how, m.op, err)
			}
		}
	}
	return points, nil
}

func mutates(op faultfs.Op) bool {
	return op.Kind != faultfs.Open && op.Kind != faultfs.Read && op.Kind != faultfs.Stat && op.Kind != faultfs.ReadDir && op.Kind != faultfs.Close
}

func TestACrashAtEveryFileOperationLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	for _, c := range crashCases(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			t.Logf("%d operations", must(c.crashEverywhere(t.Context(), c.start.Clone()))(t))
		})
	}
}

func TestTheCrashTestFailsWithoutAnyOneKindOfSync(t *testing.T) {
	t.Parallel()
	needs.FullRun(t, "it sweeps every operation, since a sample may miss the loss")
	record := crashCases(t)[1]
	for _, synced := range []string{"journals/*", "journals", "packs/*", "packs", "manifest.new", "."} {
		fsys := record.start.Clone()
		fsys.IgnoreSync(func(path string) bool {
			folder, files := strings.CutSuffix(synced, "*")
			return path == synced || files && strings.HasPrefix(path, folder)
		})
		if _, err := record.crashEverywhere(t.Context(), fsys); err == nil {
			t.Errorf("nothing was lost without syncing %s", synced)
		} else {
			t.Logf("without syncing %s: %.150v", synced, err)
		}
	}
}

func TestAnErrorAtEveryFileOperationLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	for _, c := range crashCases(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for n := 0; ; n += crashStride() {
				fsys, promised := c.start.Clone(), c.promised.clone()
				failed := make(chan faultfs.Op, 1)
				fsys.Inject(func(op faultfs.Op) error {
					if op.N != n {
						return nil
					}
					failed <- op
					return syscall.EIO
				})
				err := c.work.run(t.Context(), fsys, promised)
				if len(failed) == 0 {
					check(t, err)
					t.Logf("%d operations", n)
					return
				}
				op := <-failed
				if err != nil && (!errors.Is(err, syscall.EIO) || errors.Is(err, replay.ErrCorrupt)) {
					t.Fatalf("an error in %+v was reported as: %v", op, err)
				}
				if err := promised.keptBy(t.Context(), fsys.Crash(uint64(n%2*n))); err != nil {
					t.Fatalf("after an error in %+v: %v", op, err)
				}
			}
		})
	}
}

func TestAFullDiskStopsARecorderAndNothingElse(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	fsys.SetCapacity(1 << 20)
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	first := f.record("first", 1, 30000, replay.RecordOptions{})
	m := f.machine()
	r := must(f.Create(ctx, "second", m, replay.RecordOptions{}))(t)
	sums := []uint64{m.Sum()}
	more, err := play(r, m, 2, 10_000_000)
	wantError(t, err, replay.ErrDiskFull, "second/root")
	wantError(t, r.Close(ctx), replay.ErrDiskFull, "disk is full")
	fsys.SetCapacity(fsys.Size())

	f.holds("second", append(sums, more...)[:f.info("second").Frames+1])
	before := fsys.Size()
	check(t, f.Remove(ctx, named("second")))
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	if after := fsys.Size(); after > before/2 {
		t.Errorf("collecting took the store from %d to %d bytes", before, after)
	}
	f.holds("first", first)
	f.sound()
}
