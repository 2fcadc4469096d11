package replay_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
)

type meta = map[string]string

// note resumes a branch, sets metadata and records some frames.
func (f *fixture) note(name string, m meta, frames int) {
	f.tb.Helper()
	machine := f.machine()
	r := must(f.Resume(f.tb.Context(), named(name), machine, replay.RecordOptions{Meta: m}))(f.tb)
	must(play(r, machine, 7, frames))(f.tb)
	check(f.tb, r.Close(f.tb.Context()))
}

func (f *fixture) hasMeta(name string, want meta) {
	f.tb.Helper()
	if got := f.info(name).Meta; !maps.Equal(got, want) {
		f.tb.Fatalf("%s has the metadata %v; want %v", name, got, want)
	}
}

// twoCopies returns two stores that have synced a recording of 20 frames.
func twoCopies(tb testing.TB, m meta) (laptop, desk *fixture) {
	laptop, desk = newFixture(tb), newFixture(tb)
	laptop.record("run", 1, 20, replay.RecordOptions{Meta: m})
	laptop.push(desk)
	return laptop, desk
}

func TestKeysThatOneSideChangedMergeWithoutAConflict(t *testing.T) {
	t.Parallel()
	for _, frames := range [][2]int{{0, 0}, {10, 0}, {0, 10}} {
		laptop, desk := twoCopies(t, meta{"gone": "1", "kept": "1", "raised": "1"})
		laptop.note("run", meta{"laptop": "1", "gone": "", "never there": ""}, frames[0])
		desk.note("run", meta{"desk": "1", "raised": "2", "never there": "1"}, frames[1])
		desk.note("run", meta{"raised": "3"}, 0)
		for _, report := range []replay.SyncReport{laptop.pull(desk), laptop.push(desk)} {
			if len(report.Conflicts) > 0 || report.Branches[0].Result != replay.SyncUpdated {
				t.Fatalf("with %v more frames: %+v", frames, report)
			}
		}
		for _, f := range []*fixture{laptop, desk} {
			f.hasMeta("run", meta{"laptop": "1", "desk": "1", "kept": "1", "raised": "3", "never there": "1"})
		}
		if bytes := laptop.pull(desk).Bytes + laptop.push(desk).Bytes; bytes > 0 {
			t.Errorf("with %v more frames, %d bytes moved again", frames, bytes)
		}
	}
}

func TestTheLaterChangeToAKeyWinsAndIsToldOnce(t *testing.T) {
	t.Parallel()
	for _, later := range []string{"desk", ""} {
		laptop, desk := twoCopies(t, meta{"k": "0", "same": "0"})
		laptop.note("run", meta{"k": "laptop", "same": "1"}, 10) // more frames win nothing
		desk.note("run", meta{"k": later, "same": "1"}, 0)
		want := []replay.MetaConflict{{Branch: named("run/root"), Key: "k", Kept: later, Lost: "laptop"}}
		if diff := cmp.Diff(want, laptop.pull(desk).Conflicts); diff != "" {
			t.Fatal(diff)
		}
		if again := append(laptop.pull(desk).Conflicts, laptop.push(desk).Conflicts...); len(again) > 0 {
			t.Fatalf("it was told again: %v", again)
		}
		if a, b := laptop.info("run").Meta["k"], desk.info("run").Meta["k"]; a != later || b != later {
			t.Fatalf("the stores have %q and %q; want %q", a, b, later)
		}
	}
}

func TestAChangeWinsOverOneItHasSeenWhateverTheClocksSay(t *testing.T) {
	t.Parallel()
	ahead := fixtureAt(t, objects.FS(faultfs.New()), replay.Options{Now: func() time.Time { return time.Now().AddDate(1, 0, 0) }})
	ahead.record("run", 1, 5, replay.RecordOptions{Meta: meta{"k": "old"}})
	f := newFixture(t)
	f.pull(ahead)
	r := must(f.Resume(t.Context(), named("run"), f.machine(), replay.RecordOptions{}))(t)
	check(t, errors.Join(r.SetMeta("k", "new"), r.Flush()))
	if report := f.push(ahead); len(report.Conflicts) > 0 { // from the journal
		t.Fatalf("got %+v", report)
	}
	check(t, r.Close(t.Context()))
	ahead.hasMeta("run", meta{"k": "new"})
	if report := f.push(ahead); report.Bytes > 0 {
		t.Fatalf("sealing the journal made it new: %+v", report)
	}
}

func TestKeysForABranchThatIsBeingRecordedWait(t *testing.T) {
	t.Parallel()
	laptop, desk := twoCopies(t, nil)
	laptop.note("run", meta{"laptop": "1"}, 0)
	r := must(desk.Resume(t.Context(), named("run"), desk.machine(), replay.RecordOptions{}))(t)
	check(t, errors.Join(r.Step(replay.Entry{}), r.SetMeta("desk", "1"), r.Flush()))
	_, err := laptop.sync(desk, replay.SyncOptions{})
	wantError(t, err, replay.ErrBusy, "run/root")
	check(t, r.Close(t.Context()))
	laptop.push(desk)
	desk.hasMeta("run", meta{"laptop": "1", "desk": "1"})
}

func TestAttachmentsOfBothSidesAreKept(t *testing.T) {
	t.Parallel()
	laptop, desk := twoCopies(t, nil)
	for i, f := range []*fixture{laptop, desk} {
		o := replay.RecordOptions{Attachments: map[string][]byte{fmt.Sprint(i): {1}, "both": {byte(i)}}}
		check(t, must(f.Resume(t.Context(), named("run"), f.machine(), o))(t).Close(t.Context()))
	}
	laptop.push(desk)
	laptop.pull(desk)
	for _, f := range []*fixture{laptop, desk} {
		h := must(f.History(t.Context(), named("run")))(t)
		if both := must(h.Attachment(t.Context(), "both"))(t); fmt.Sprintf("%v %x", h.Attachments(), both) != "[0 1 both] 01" {
			t.Errorf("got %v, and both is %v", h.Attachments(), both)
		}
	}
}

// playAndNote records frames with seeded changes to metadata. Held has the metadata
// at each frame so far, and is returned with that of the new ones.
func playAndNote(tb testing.TB, r *replay.Recorder, random *rand.Rand, held []meta, frames int) []meta {
	held = append([]meta{}, held...)
	for range frames {
		check(tb, r.Step(replay.Entry{Input: []byte{byte(random.Uint32())}}))
		now := maps.Clone(held[len(held)-1])
		for key, oneIn := range []int{1, 3, 3, 40, 400} {
			if random.IntN(oneIn) > 0 {
				continue
			}
			name, value := fmt.Sprint("k", key), strings.Repeat(fmt.Sprint(random.IntN(50)), random.IntN(4))
			check(tb, r.SetMeta(name, value))
			now[name] = value
		}
		maps.DeleteFunc(now, func(_, value string) bool { return value == "" })
		held = append(held, now)
	}
	return held
}

func TestAForkInheritsTheMetadataThatHeldAtItsFrame(t *testing.T) {
	t.Parallel()
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
	f, other := newFixture(t), newFixture(t)
	first := meta{"game": "toy"}
	r := must(f.Create(ctx, "run", f.machine(), replay.RecordOptions{Meta: first}))(t)
	held := map[replay.Name][]meta{r.Name(): playAndNote(t, r, random, []meta{first}, 500)}
	check(t, r.Flush()) // it stays open, so its forks read its journal
	names := []replay.Name{r.Name()}
	pick := func() (replay.Name, int) {
		from := names[random.IntN(len(names))]
		return from, random.IntN(len(held[from]))
	}
	for i := range 24 {
		if i == 4 {
			check(t, r.Close(ctx))
		}
		if i >= 4 && i%3 == 0 {
			f.push(other)
			f, other = other, f
		}
		batch := must(f.Batch(ctx, replay.BatchOptions{}))(t)
		for j := range 3 {
			from, at := pick()
			var fork *replay.Recorder
			if j == 0 {
				fork = must(f.Resume(ctx, must(f.Fork(ctx, from, replay.Frame(at), ""))(t), f.machine(), replay.RecordOptions{}))(t)
			} else {
				fork = must(batch.Fork(ctx, from, replay.Frame(at), "", f.machine(), replay.RecordOptions{}))(t)
			}
			held[fork.Name()] = playAndNote(t, fork, random, held[from][:at+1], random.IntN(2)*random.IntN(60))
			check(t, fork.Close(ctx))
			names = append(names, fork.Name())
		}
		check(t, batch.Close(ctx))
	}
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	for _, name := range names {
		f.hasMeta(name.String(), held[name][len(held[name])-1])
	}
	for range 60 {
		from, at := pick()
		f.hasMeta(must(f.Fork(ctx, from, replay.Frame(at), ""))(t).String(), held[from][at])
	}
	f.sound()
}

func TestCopiesOfAStoreOfFormat1MergeByKey(t *testing.T) {
	t.Parallel()
	fsys := inMemory(t, "testdata/format-1.txtar")
	laptop, desk := fixtureOn(t, fsys.Clone()), fixtureOn(t, fsys)
	for f, m := range map[*fixture]meta{laptop: {"level": ""}, desk: {"score": "400"}} {
		check(t, f.SetMetaWithoutMachine(t.Context(), named("run/root"), m))
	}
	if conflicts := append(laptop.pull(desk).Conflicts, laptop.push(desk).Conflicts...); len(conflicts) > 0 {
		t.Errorf("got %v", conflicts)
	}
	for _, f := range []*fixture{laptop, desk} {
		f.hasMeta("run", meta{"score": "400"})
		f.hasMeta(must(f.Fork(t.Context(), named("run"), 10, ""))(t).String(), meta{"level": "1", "score": "335"})
	}
}

func TestARecoveryKeepsTheKeysOfTwoCopiesThatWereMixed(t *testing.T) {
	t.Parallel()
	for _, frames := range [][2]int{{0, 0}, {10, 0}, {0, 10}} {
		ours := faultfs.New()
		fixtureOn(t, ours).record("run", 1, 20, replay.RecordOptions{Meta: meta{"gone": "1"}})
		theirs := ours.Clone()
		fixtureOn(t, ours).note("run", meta{"ours": "1", "gone": ""}, frames[0])
		fixtureOn(t, theirs).note("run", meta{"theirs": "1"}, frames[1])
		files := filesOf(t, theirs)
		maps.Copy(files, filesOf(t, ours))
		f, _ := recovered(t, durable(t, files))
		f.hasMeta("run", meta{"ours": "1", "theirs": "1"})
	}
}

func TestLostEarlierMetadataCostsOnlyItselfAndIsMendedFromACopy(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	sound := fixtureOn(t, fsys)
	r := must(sound.Create(ctx, "run", sound.machine(), replay.RecordOptions{Meta: meta{"game": "toy"}}))(t)
	held := playAndNote(t, r, rand.New(rand.NewPCG(1, 2)), []meta{{"game": "toy"}}, 200)
	check(t, r.Close(ctx))
	g := graphOf(t, fsys)
	f := g.without(g.ofKind(schema.KindBlob)...)
	f.hasMeta(must(f.Fork(ctx, named("run"), 100, "early"))(t).String(), meta{"game": "toy"})
	if !f.warned("goes without some of the metadata") {
		t.Errorf("the warnings are %q", f.warnings)
	}
	other := newFixture(t)
	f.push(other)
	other.hasMeta("run", held[200])
	other.sound()

	check(t, f.Remove(ctx, named("run/early")))
	must(f.repairFrom(sound))(t)
	f.sound()
	f.hasMeta(must(f.Fork(ctx, named("run"), 100, ""))(t).String(), held[100])
}

func TestAMarkThatBothSidesMovedIsAConflictToo(t *testing.T) {
	t.Parallel()
	laptop, desk := twoCopies(t, nil)
	laptop.mark("run", "boss", 5)
	desk.mark("run", "boss", 9)
	got := laptop.pull(desk).Conflicts
	if len(got) != 1 || got[0].Key != "@boss" || !strings.HasPrefix(got[0].Kept, "9") || !strings.HasPrefix(got[0].Lost, "5") {
		t.Errorf("got %+v", got)
	}
}
