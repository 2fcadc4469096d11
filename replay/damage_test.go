package replay_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// largest returns the path and the bytes of the largest pack or journal in a folder.
func largest(t *testing.T, fsys afero.Fs, folder string) (string, []byte) {
	t.Helper()
	files := slices.DeleteFunc(must(afero.ReadDir(fsys, folder))(t), func(f fs.FileInfo) bool { return folder == "packs" && !strings.HasSuffix(f.Name(), ".pack") })
	file := slices.MaxFunc(files, func(a, b fs.FileInfo) int { return int(a.Size() - b.Size()) })
	path := folder + "/" + file.Name()
	return path, must(afero.ReadFile(fsys, path))(t)
}

// flipped returns a copy of fsys with one byte of a file changed.
func flipped(t *testing.T, fsys *faultfs.FS, path string, at int) *faultfs.FS {
	t.Helper()
	fsys = fsys.Clone()
	data := must(afero.ReadFile(fsys, path))(t)
	data[at] ^= 0x10
	check(t, afero.WriteFile(fsys, path, data, 0o600))
	return fsys
}

// twinOf returns the path of a pack's twin.
func twinOf(pack string) string { return strings.TrimSuffix(pack, ".pack") + ".twin" }

// loseWithTwin removes a pack and its twin, which is more than any one fault does.
func loseWithTwin(t *testing.T, fsys afero.Fs, pack string) {
	t.Helper()
	check(t, errors.Join(fsys.Remove(pack), fsys.Remove(twinOf(pack))))
}

// packed returns a small store that is one pack.
func packed(t *testing.T, size, frames int) (*faultfs.FS, []uint64) {
	fsys := faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: 4 << 20})
	f.machine = heavy(size)
	sums := f.record("game", 1, frames, replay.RecordOptions{})
	must(f.Collect(t.Context(), replay.CollectOptions{Repack: true}))(t)
	check(t, fsys.Remove("reserve"))
	return fsys, sums
}

func TestAFlippedByteAnywhereIsFoundAndNeverGivesAWrongFrame(t *testing.T) {
	t.Parallel()
	fsys, sums := packed(t, 64, 100)
	path, data := largest(t, fsys, "packs")
	for at := range data {
		f := fixtureAt(t, objects.FS(flipped(t, fsys, path, at)), replay.Options{})
		if problems := must(f.Fsck(t.Context(), nil))(t).Problems; len(problems) == 0 || problems[0].File != path {
			t.Fatalf("for byte %d fsck found %+v", at, problems)
		}
		m := heavy(64)()
		p, err := f.Play(t.Context(), named("game"), m, replay.PlayOptions{})
		if err == nil {
			err = p.Seek(t.Context(), 95)
		}
		if err != nil {
			wantError(t, err, replay.ErrCorrupt, path)
		} else if m.Sum() != sums[95] {
			t.Fatalf("byte %d gave a wrong frame", at)
		}
	}
}

func TestADamagedKeyframeCostsNoFrameAndIsRepaired(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	fsys, sums := packed(t, 2048, 3000)
	path, data := largest(t, fsys, "packs")
	f := fixtureAt(t, objects.FS(flipped(t, fsys, path, len(data)/2)), replay.Options{})
	f.machine = heavy(2048)
	problems := must(f.Fsck(ctx, nil))(t).Problems
	if len(problems) < 2 || slices.ContainsFunc(problems[1:], func(p replay.Problem) bool { return p.Lost || p.What != "a keyframe" }) {
		t.Fatalf("fsck found %+v", problems)
	}
	first := problems[1].From
	if f.seeks("game", sums, int(first)+5); !f.warned(fmt.Sprintf("keyframe at frame %d of game/root is damaged", first)) || !f.warned(path) {
		t.Errorf("the warnings are %v", f.warnings)
	}
	// A collection leaves the damaged pack alone.
	must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	if report := must(f.Verify(ctx, named("game"), f.newMachine, replay.VerifyOptions{}))(t); len(report.Damaged) != len(problems)-1 || report.DivergedAt != 0 {
		t.Fatalf("verify found %+v", report)
	}
	if report := must(f.Verify(ctx, named("game"), f.newMachine, replay.VerifyOptions{Repair: true}))(t); report.Rebuilt != len(problems)-1 {
		t.Fatalf("the repair gave %+v", report)
	}
	f.sound()
	f.holds("game", sums)
}

func TestFsckSaysWhichFramesALostPackCosts(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	good := f.record("good", 1, 100, replay.RecordOptions{})
	sums := f.record("bad", 2, 10, replay.RecordOptions{})
	must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	sums = f.resume("bad", sums, 3, 30000)
	path, _ := largest(t, fsys, "packs")
	sums = f.resume("bad", sums, 4, 5000)
	loseWithTwin(t, fsys, path)

	f = fixtureAt(t, objects.FS(fsys), replay.Options{})
	problems := must(f.Fsck(ctx, nil))(t).Problems
	lost := slices.DeleteFunc(slices.Clone(problems), func(p replay.Problem) bool { return !p.Lost })
	if problems[0].File != path || len(lost) == 0 || lost[0].From != 1 || lost[len(lost)-1].To >= 31000 || lost[0].Branch != named("bad/root") {
		t.Fatalf("fsck found %+v", lost)
	}
	f.seeks("bad", sums, 35000)
	before := fsys.Size()
	_, err := f.Collect(ctx, replay.CollectOptions{Cap: 2 << 20 * 32})
	if wantError(t, err, replay.ErrCorrupt, "nothing is collected"); fsys.Size() != before {
		t.Errorf("the store went from %d to %d bytes", before, fsys.Size())
	}
	check(t, f.Remove(ctx, named("bad")))
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	f.sound()
	f.holds("good", good)
}

func TestOpeningRefusesWhatIsNotAWholeStore(t *testing.T) {
	ctx := t.Context()
	fsys := faultfs.New()
	_, err := replay.Open(ctx, objects.FS(fsys), replay.Options{})
	if wantError(t, err, replay.ErrNoStore, "no store"); fsys.Size() > 0 {
		t.Error("reading created something")
	}
	fsys, _ = packed(t, 64, 10)
	_, err = replay.Open(ctx, objects.FS(flipped(t, fsys, "manifest", 9)), replay.Options{Create: true})
	if wantError(t, err, replay.ErrCorrupt, "manifest"); errors.Is(err, replay.ErrNewerFormat) {
		t.Error("a damaged version was taken for a newer one")
	}
	check(t, fsys.Remove("manifest"))
	_, err = replay.Open(ctx, objects.FS(fsys), replay.Options{Create: true})
	wantError(t, err, replay.ErrCorrupt, "packs but no manifest")
}

func TestADamagedStartStateCostsOnlyTheFirstFrames(t *testing.T) {
	fsys := faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.machine = heavy(256 << 10)
	m := f.machine()
	check(t, m.Step(nil)) // so that the start state is large, and has a block to itself
	r := must(f.Create(t.Context(), "game", m, replay.RecordOptions{}))(t)
	path, data := largest(t, fsys, "packs")
	sums := append([]uint64{m.Sum()}, must(play(r, m, 1, 40))(t)...)
	check(t, r.Close(t.Context()))
	fsys = flipped(t, fsys, twinOf(path), 0) // both copies

	f = fixtureAt(t, objects.FS(flipped(t, fsys, path, len(data)/2)), replay.Options{})
	f.machine = heavy(256 << 10)
	if problems := must(f.Fsck(t.Context(), nil))(t).Problems; problems[2].What != "the start state" || problems[2].To != 30 {
		t.Errorf("fsck found %+v", problems)
	}
	p := must(f.Play(t.Context(), named("game"), m, replay.PlayOptions{At: 35}))(t)
	if m.Sum() != sums[35] {
		t.Error("frame 35 is wrong")
	}
	wantError(t, p.Seek(t.Context(), 5), replay.ErrCorrupt, path)
}
