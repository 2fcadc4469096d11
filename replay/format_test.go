package replay_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/spf13/afero"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// unpack writes the files of a kept format into a folder.
func unpack(t *testing.T, archive string) string {
	dir := t.TempDir()
	for _, f := range must(txtar.ParseFile(archive))(t).Files {
		path, data := filepath.Join(dir, f.Name), must(base64.StdEncoding.DecodeString(string(f.Data)))(t)
		check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
	}
	return dir
}

// contents sums up each branch, with a hash of the RAM that its replay ends with.
func (f *fixture) contents() (lines []string) {
	ctx := f.tb.Context()
	for _, l := range must(f.List(ctx, ""))(f.tb) {
		for _, b := range l.Branches {
			line := fmt.Sprintf("%s: %d frames, %d keyframes, from %q at %d, %v", b.Name, b.Frames, b.Keyframes, b.Parent, b.ForkFrame, b.Meta)
			report := must(f.Verify(ctx, b.Name, func() (emu.Machine, error) { return arena.New(), nil }, replay.VerifyOptions{}))(f.tb)
			if report.DivergedAt != 0 || len(report.Damaged) > 0 {
				f.tb.Errorf("%s: %+v", b.Name, report)
			}
			if m := arena.New(); !l.Header.NoLog {
				must(f.Play(ctx, b.Name, m, replay.PlayOptions{At: b.Frames}))(f.tb)
				line += fmt.Sprintf(", %.4x", sha256.Sum256(m.RAM()[0].Data))
			}
			lines = append(lines, line)
		}
	}
	f.sound()
	return lines
}

func TestFormat1OpensWhole(t *testing.T) {
	ctx, dir := t.Context(), unpack(t, "testdata/format-1.txtar")
	want := []string{
		`killed/root: 114 frames, 4 keyframes, from "" at 0, map[], ae9f2eab`,
		`run/root: 2100 frames, 18 keyframes, from "" at 0, map[level:1 score:335], fbb541a7`,
		`run/root-at-500-1: 600 frames, 6 keyframes, from "root" at 500, map[level:1 score:335], 9fcd6558`,
		`saves/root: 9 frames, 2 keyframes, from "" at 0, map[]`,
	}
	file := must(os.ReadFile(filepath.Join(dir, "run.reel")))(t)
	if got := fixtureAt(t, objects.Bundle(bytes.NewReader(file), int64(len(file))), replay.Options{}).contents(); !slices.Equal(got, want[1:3]) {
		t.Errorf("the bundle holds %q", got)
	}
	f := fixtureAt(t, objects.Dir(filepath.Join(dir, "store")), replay.Options{})
	for _, when := range []string{"as it was", "once it has been written again"} {
		if got := f.contents(); !slices.Equal(got, want) {
			t.Errorf("%s, the store holds %q", when, got)
		}
		fork, saves := must(f.History(ctx, named("run/root-at-500-1")))(t), must(f.History(ctx, named("saves")))(t)
		got := fmt.Sprintf("%q %d %s %s %q %v %s %s", must(fork.Attachment(ctx, "map.txt"))(t), fork.Runs()[1].Seed, fork.Recording().Tiers,
			must(fork.Entry(ctx, 1))(t).Decisions[0].Note, must(saves.State(ctx, 9))(t), saves.Recording().Pinned,
			must(f.Evictions(ctx))(t)[0].Recording, must(f.Settings(ctx, ""))(t))
		if got != `"#.#\n" 2 5m:120,1h:600,1800 picked by the seed "two\n" true evicted map[remote.home:server:runs]` {
			t.Errorf("%s, the store's notes are %s", when, got)
		}
		must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	}
}

// inMemory returns a copy of the store in a kept format.
func inMemory(t *testing.T, archive string) *faultfs.FS {
	return durable(t, filesOf(t, afero.NewBasePathFs(afero.NewOsFs(), filepath.Join(unpack(t, archive), "store"))))
}

func TestReadingFormat1ChangesNoByteAndItsUpgradeMakesNothingSyncAgain(t *testing.T) {
	t.Parallel()
	ctx, fsys, copied := t.Context(), inMemory(t, "testdata/format-1.txtar"), newFixture(t)
	before := filesOf(t, fsys)
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	want := f.contents()
	must(f.Usage(ctx))(t)
	must(f.Collect(ctx, replay.CollectOptions{DryRun: true}))(t)
	must(replay.Recover(ctx, objects.FS(fsys), replay.RecoverOptions{DryRun: true}))(t)
	must(replay.Sync(ctx, copied.Store, f.Store, replay.SyncOptions{}))(t)
	if !maps.EqualFunc(before, filesOf(t, fsys), bytes.Equal) || len(f.warnings) > 0 {
		t.Fatalf("reading changed the store, or warned: %q", f.warnings)
	}

	check(t, f.Pin(ctx, "run", true))
	must(f.Collect(ctx, replay.CollectOptions{}))(t)
	if len(f.warnings) != 1 || !f.warned("upgraded from format 1 to 2") {
		t.Errorf("the warnings are %q", f.warnings)
	}
	if up, down := f.push(copied), f.pull(copied); up.Bytes+down.Bytes > 0 || !slices.Equal(f.contents(), want) {
		t.Errorf("after the upgrade, got %+v and %+v", up, down)
	}
	for _, path := range must(afero.Glob(fsys, "packs/*.pack"))(t) {
		must(fsys.Stat(twinOf(path)))(t)
	}
}

func TestAStoreOfFormat1IsRecoveredAsFarAsItCanBe(t *testing.T) {
	t.Parallel()
	sound := inMemory(t, "testdata/format-1.txtar")
	want := fixtureAt(t, objects.FS(sound), replay.Options{}).contents()
	fsys := sound.Clone()
	check(t, fsys.Remove("manifest"))
	f, report := recovered(t, fsys)
	got := f.contents()
	// Nothing says which root was the last, so what was removed may be back too.
	if slices.ContainsFunc(want, func(line string) bool { return !slices.Contains(got, line) }) || f.Cap() != replay.NoCap {
		t.Errorf("without its manifest it became %q, with %+v", got, report)
	}
	for _, path := range must(afero.Glob(sound, "packs/*.pack"))(t) {
		fsys := sound.Clone()
		check(t, fsys.Remove(path))
		f, _ := recovered(t, fsys)
		f.record("afterwards", 1, 10, replay.RecordOptions{})
		must(f.Collect(t.Context(), replay.CollectOptions{}))(t)
	}
}

func TestFormat2OpensWholeFromEitherCopy(t *testing.T) {
	t.Parallel()
	sound := inMemory(t, "testdata/format-2.txtar")
	want := []string{
		`run/root: 1100 frames, 4 keyframes, from "" at 0, map[level:1], b0ee4957`,
		`run/root-at-500-1: 600 frames, 3 keyframes, from "root" at 500, map[level:1], 203a3a82`,
	}
	if got := fixtureAt(t, objects.FS(sound), replay.Options{}).contents(); !slices.Equal(got, want) {
		t.Errorf("the store holds %#v", got)
	}
	// Now only the receipt has the root, and only the twins have the packs' directories.
	check(t, sound.Remove("manifest"))
	for _, path := range must(afero.Glob(sound, "packs/*.pack"))(t) {
		sound = flipped(t, sound, path, int(must(sound.Stat(path))(t).Size())-1)
	}
	if f, report := recovered(t, sound); !slices.Equal(f.contents(), want) || len(report.Lost) > 0 {
		t.Errorf("the recovery gave %+v", report)
	}
}

func TestFormat2KeepsValuesMarksAndPastMetadata(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), fixtureAt(t, objects.FS(inMemory(t, "testdata/format-2-values.txtar")), replay.Options{})
	must(f.Fork(ctx, named("run"), 60, "early"))(t)
	for _, when := range []string{"as it was", "once it has been written again"} {
		for name, want := range map[string]string{
			"run/root":  `220 frames from "", map[level:2], [{boss 50 unhurt}], {24310 220 1 220}`,
			"run/heir":  `150 frames from "root", map[level:2], [{boss 50 unhurt}], {11325 150 1 150}`,
			"run/early": `60 frames from "root", map[level:1], [{boss 50 unhurt}], {1830 60 1 60}`,
		} {
			h := must(f.History(ctx, named(name)))(t)
			if got := fmt.Sprintf("%d frames from %q, %v, %v, %v", h.Len(), f.info(name).Parent, h.Meta(), h.Marks(), h.Totals()["count"]); got != want {
				t.Errorf("%s, %s has %s", when, name, got)
			}
			for i, v := range must(h.Values(ctx, "share", 1, h.Len()))(t) {
				if v != 1/float64(i+1) {
					t.Fatalf("%s, %s has %v at frame %d", when, name, v, i+1)
				}
			}
		}
		f.sound()
		must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	}
}

func TestFormat2KeepsLargeStatesAndTheBranchesOfABatch(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), fixtureAt(t, objects.FS(inMemory(t, "testdata/format-2-large.txtar")), replay.Options{})
	for _, when := range []string{"as it was", "once it has been written again"} {
		// Each branch has had so many entries of the input 1, then of 2, and so on.
		for name, inputs := range map[string][]int{
			"large/root": {65}, "large/other": {45, 20},
			"search/root": {950}, "search/a": {900, 50}, "search/b": {900, 25, 50}, "search/c": {900, 25, 50, 100},
		} {
			size := map[string]int{"large": 3 << 19, "search": 32}[named(name).Recording]
			want, got := toy.New(size), toy.New(size)
			for i, count := range inputs {
				for range count {
					check(t, want.Step([]byte{byte(i + 1)}))
				}
			}
			p := must(f.Play(ctx, named(name), got, replay.PlayOptions{At: 10_000}))(t)
			if _, diverged := p.Diverged(); diverged || got.Sum() != want.Sum() || got.Steps > 100 {
				t.Errorf("%s, %s ends at frame %d in another state, or after %d steps", when, name, p.Frame(), got.Steps)
			}
		}
		f.sound()
		must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	}
}
