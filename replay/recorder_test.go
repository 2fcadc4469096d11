package replay_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func TestAnEntryComesBackAsItWasGiven(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	m := f.machine()
	o := replay.RecordOptions{
		Meta: map[string]string{"level": "1", "gone": "soon"}, Attachments: map[string][]byte{"map.txt": []byte("#.#")},
		Run: &replay.Run{Bot: "walker", Seed: 1 << 63, Options: map[string]string{"greed": "2"}},
	}
	r := must(f.Create(ctx, "game", m, o))(t)
	entry := func() replay.Entry {
		return replay.Entry{
			Input: []byte{1, 2}, Human: []byte{3}, Writes: []replay.Write{{Region: toy.Region, Offset: 20, Data: []byte{4, 5}}},
			Decisions: []replay.Decision{{Question: "go?", Options: []string{"no", "yes"}, Pick: 1, Note: "<b>"}, {Note: "free"}},
		}
	}
	given := entry()
	r.KeyframeNext()
	check(t, r.Step(given))
	given.Input[0], given.Writes[0].Data[0] = 9, 9 // the Recorder has its own copy
	check(t, errors.Join(r.Save([]byte("mind")), r.SetMeta("level", "2"), r.SetMeta("gone", ""), r.Step(replay.Entry{}), r.Flush()))
	for _, live := range []bool{true, false} {
		h := must(f.History(ctx, named("game")))(t)
		got := must(h.Entry(ctx, 1))(t)
		if diff := cmp.Diff(entry(), got.Entry); diff != "" || !got.Keyframe || !got.Checked || h.Live() != live || h.Len() != 2 {
			t.Errorf("got %+v, and %s", got, diff)
		}
		save := must(h.SaveBefore(ctx, 2))(t)
		if diff := cmp.Diff(map[string]string{"level": "2"}, h.Meta()) + cmp.Diff([]replay.Run{*o.Run}, h.Runs()); diff != "" ||
			save.Frame != 1 || string(save.Data) != "mind" || string(must(h.Attachment(ctx, "map.txt"))(t)) != "#.#" {
			t.Errorf("got the save %+v, and %s", save, diff)
		}
		check(t, r.Close(ctx))
	}
	if m.Snapshots != 2 {
		t.Errorf("%d snapshots were taken for the start and one keyframe", m.Snapshots)
	}
}

func TestLargeEntriesEndAChunkEarly(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	m := f.machine()
	r := must(f.Create(ctx, "game", m, replay.RecordOptions{}))(t)
	sums := []uint64{m.Sum()}
	for i := range 40 {
		check(t, r.Step(replay.Entry{Input: []byte(strings.Repeat(string(rune('A'+i)), 100_000))}))
		sums = append(sums, m.Sum())
	}
	wantError(t, r.Step(replay.Entry{Input: make([]byte, replay.MaxEntry+1)}), nil, "limit is 16 MiB")
	wantError(t, r.Step(replay.Entry{Writes: []replay.Write{{Region: toy.Region, Offset: 511, Data: []byte{1, 2}}}}), nil, "outside RAM")
	check(t, r.Close(ctx))
	f.holds("game", sums)
	for at := range replay.Frame(8) {
		f.resume(must(f.Fork(ctx, named("game"), at, ""))(t).String(), sums[:at+1], 1, 3)
	}
	f.sound()
}

func TestASecondWriterIsRefused(t *testing.T) {
	ctx, dir := t.Context(), objects.Dir(t.TempDir())
	f, other := fixtureAt(t, dir, replay.Options{}), fixtureAt(t, dir, replay.Options{})
	r := must(f.Create(ctx, "game", f.machine(), replay.RecordOptions{}))(t)
	_, err := other.Resume(ctx, named("game"), f.machine(), replay.RecordOptions{})
	wantError(t, err, replay.ErrBusy, "game/root is being recorded")
	_, err = other.Create(ctx, "game", f.machine(), replay.RecordOptions{})
	wantError(t, err, replay.ErrExists, `"game"`)
	wantError(t, other.Move(ctx, named("game"), named("moved")), replay.ErrBusy, "game/root")
	check(t, r.Close(ctx))
	check(t, must(other.Resume(ctx, named("game"), f.machine(), replay.RecordOptions{}))(t).Close(ctx))
}

type failingSnapshots struct{ *toy.Machine }

func (m failingSnapshots) Snapshot(dst []byte) ([]byte, error) {
	if m.Frame() >= 60 {
		return nil, errors.New("out of film")
	}
	return m.Machine.Snapshot(dst)
}

func TestAFailedSnapshotEndsTheRecordingWhole(t *testing.T) {
	f := newFixture(t)
	m := f.machine()
	r := must(f.Create(t.Context(), "game", failingSnapshots{m}, replay.RecordOptions{}))(t)
	start := m.Sum()
	sums, err := play(r, m, 1, 100)
	wantError(t, err, nil, "failed to take a snapshot at frame 60: out of film")
	wantError(t, r.Record(replay.Entry{}), nil, "out of film")
	wantError(t, r.Close(t.Context()), nil, "out of film")
	f.holds("game", append([]uint64{start}, sums...))
}

type renamed struct {
	*toy.Machine
	info emu.Info
}

func (m renamed) Info() emu.Info { return m.info }

func TestResumeRefusesAMachineThatIsNotTheRecordings(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	info := emu.Info{Name: "console", Version: "1", ROMHash: "sha256:aa"}
	r := must(f.Create(ctx, "game", renamed{toy.New(64), info}, replay.RecordOptions{}))(t)
	check(t, errors.Join(r.Step(replay.Entry{}), r.Close(ctx)))
	resume := func(m *toy.Machine, info emu.Info) error {
		r, err := f.Resume(ctx, named("game"), renamed{m, info}, replay.RecordOptions{})
		if err != nil {
			return err
		}
		return r.Close(ctx)
	}
	wantError(t, resume(toy.New(64), emu.Info{Name: "other"}), replay.ErrWrongMachine, "recorded on console")
	wantError(t, resume(toy.New(64), emu.Info{Name: "console", ROMHash: "sha256:bb"}), replay.ErrWrongMachine, "different ROM")
	astray := toy.New(64)
	astray.WrongFrom = 1
	wantError(t, resume(astray, info), replay.ErrDiverged, "at frame 1")
	info.Version = "2"
	if check(t, resume(toy.New(64), info)); !f.warned(`version "1"`) {
		t.Errorf("the warnings are %v", f.warnings)
	}
}

// Frames come no faster than 60 a second, so a slow machine only makes this easier to pass.
func TestAPowerCutLosesAtMostASecondEvenWhenTheDiskStalls(t *testing.T) {
	t.Parallel()
	for _, stall := range []bool{false, true} {
		fsys := faultfs.New()
		f := fixtureAt(t, objects.FS(fsys), replay.Options{})
		r := must(f.Create(t.Context(), "game", f.machine(), replay.RecordOptions{}))(t)
		resume := make(chan struct{})
		fsys.Inject(func(op faultfs.Op) error {
			if stall && op.Kind == faultfs.Sync {
				<-resume
			}
			return nil
		})
		var recorded atomic.Int64
		var player sync.WaitGroup
		player.Go(func() {
			for r.Step(replay.Entry{}) == nil {
				recorded.Add(1)
				time.Sleep(time.Second / 60)
			}
		})
		time.Sleep(2 * time.Second)
		frames := replay.Frame(recorded.Load())
		survivor := fixtureAt(t, objects.FS(fsys.Crash(0)), replay.Options{})
		if kept := survivor.info("game").Frames; frames-kept > 60 {
			t.Errorf("%d frames of %d were kept (stall: %v)", kept, frames, stall)
		}
		close(resume)
		player.Wait()
		wantError(t, r.Close(t.Context()), faultfs.ErrDead, "game/root")
	}
}

func TestNamesAreChecked(t *testing.T) {
	for name, why := range map[string]string{
		"": "empty", "a/": "empty", "../x": `start with "."`, "a/b/c": `"/"`, "a@1": `"@"`, `a\b`: `"\"`, "-a": `"-"`, " a": "space",
		"a\nb": "printed", "a\xff": "printed", strings.Repeat("x", 129): "limit is 128",
	} {
		_, err := replay.ParseName(name)
		wantError(t, err, replay.ErrBadName, why)
	}
	if name := must(replay.ParseName("Pokémon (1)/a b"))(t); name.Branch != "a b" {
		t.Errorf("got %+v", name)
	}
}

func TestAnyClockDatesARecording(t *testing.T) {
	for _, now := range []time.Time{{}, time.Unix(-1, 0), time.Unix(1e9, 0)} {
		f := fixtureAt(t, objects.FS(faultfs.New()), replay.Options{Now: func() time.Time { return now }})
		sums := f.record("run", 1, 10, replay.RecordOptions{})
		must(f.Fork(t.Context(), named("run"), 5, ""))(t)
		before := f.info("run").Written
		// Whoever is about to evict or remove a branch learns of a recorder by this change,
		// which comes before anything is acknowledged.
		r := must(f.Resume(t.Context(), named("run"), f.machine(), replay.RecordOptions{}))(t)
		check(t, r.SetMeta("score", "1"))
		check(t, r.Flush())
		if written := f.info("run").Written; !written.After(before) {
			t.Errorf("with a clock that stands at %v, resuming left the branch as it was", now)
		}
		check(t, r.Close(t.Context()))
		f.holds("run", sums)
	}
}

func TestAnEntryThatWasAcceptedCanBeRead(t *testing.T) {
	f := newFixture(t)
	r := must(f.Create(t.Context(), "run", f.machine(), replay.RecordOptions{}))(t)
	check(t, r.Step(replay.Entry{Decisions: []replay.Decision{{Question: "which seed?", Pick: math.MaxInt}}}))
	check(t, r.Close(t.Context()))
	h := must(f.History(t.Context(), named("run")))(t)
	if got := must(h.Entry(t.Context(), 1))(t); got.Decisions[0].Pick != math.MaxInt {
		t.Fatalf("got %+v", got)
	}
}

func TestRecordingsAreListedByName(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"run-2", "run", "run.b"} {
		f.record(name, 1, 0, replay.RecordOptions{})
	}
	if diff := cmp.Diff([]string{"run/root", "run-2/root", "run.b/root"}, f.branches()); diff != "" {
		t.Fatal(diff)
	}
}

// A tape has three methods. Its state is the inputs since the last empty one,
// so a snapshot may be of any length, or empty.
type tape struct{ state []byte }

func (m *tape) Step(input []byte) error {
	if m.state = append(m.state, input...); len(input) == 0 {
		m.state = nil
	}
	return nil
}

func (m *tape) Snapshot(dst []byte) ([]byte, error) { return append(dst, m.state...), nil }

func (m *tape) Restore(state []byte) error {
	m.state = slices.Clone(state)
	return nil
}

func TestSnapshotsMayGrowShrinkAndBeEmpty(t *testing.T) {
	ctx, f, remote, m := t.Context(), newFixture(t), newFixture(t), &tape{}
	r := must(f.Create(ctx, "run", m, replay.RecordOptions{KeyframeEvery: 2}))(t)
	states := []string{""}
	for frame := range 300 {
		check(t, r.Step(replay.Entry{Input: []byte(strings.Repeat(string(rune('a'+frame%26)), frame*frame%11*frame))}))
		states = append(states, string(m.state))
	}
	check(t, r.Flush())
	f.push(remote)
	check(t, r.Close(ctx))
	must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	for _, store := range []*fixture{f, remote} {
		p := must(store.Play(ctx, named("run"), m, replay.PlayOptions{}))(t)
		for frame, want := range slices.Backward(states) {
			check(t, p.Seek(ctx, replay.Frame(frame)))
			if _, diverged := p.Diverged(); diverged || string(m.state) != want {
				t.Fatalf("frame %d is not as recorded", frame)
			}
		}
		store.sound()
	}
}
