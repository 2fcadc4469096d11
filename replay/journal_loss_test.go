package replay_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A killed is the disk of a recorder of "game" that died with nothing sealed.
type killed struct {
	*faultfs.FS
	sums    []uint64
	records []record
}

// A record is where one write to a journal ends, in its file and in frames.
type record struct {
	file  string
	end   int
	frame replay.Frame
}

func journalFiles(t *testing.T, fsys afero.Fs) []string {
	t.Helper()
	return must(afero.Glob(fsys, "journals/*"))(t)
}

// kill records ten frames at a time, until it is three records into its nth journal.
func kill(t *testing.T, journals int) killed {
	fsys := faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: 1 << 20})
	f.machine = heavy(2048)
	m := f.machine()
	r := must(f.Create(t.Context(), "game", m, replay.RecordOptions{KeyframeEvery: 5}))(t)
	died := make(chan struct{})
	fsys.Inject(func(op faultfs.Op) error {
		if strings.Contains(op.Path, "packs/") && op.Kind == faultfs.Write {
			<-died // which holds up sealing
			return syscall.EIO
		}
		return nil
	})
	k := killed{sums: []uint64{m.Sum()}}
	for files, inLast := 0, 0; files < journals || inLast < 3; inLast++ {
		k.sums = append(k.sums, must(play(r, m, 1, 10))(t)...)
		check(t, r.Flush())
		for _, file := range slices.Backward(journalFiles(t, fsys)) {
			end := len(strings.TrimRight(string(must(afero.ReadFile(fsys, file))(t)), "\x00"))
			if end > 0 {
				if files == 0 || file != k.last().file {
					files, inLast = files+1, 0
				}
				k.records = append(k.records, record{file, end, r.Frame()})
				break
			}
		}
	}
	k.FS = fsys.Kill()
	close(died)
	wantError(t, r.Close(t.Context()), nil, "")
	return k
}

func (k killed) open(t *testing.T, fsys *faultfs.FS) *fixture {
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.machine = heavy(2048)
	return f
}

func (k killed) last() record { return k.records[len(k.records)-1] }

// costs requires that fsck reports one loss from a journal, in these words.
func (f *fixture) costs(name string, from, to replay.Frame, words string) {
	f.tb.Helper()
	problems := must(f.Fsck(f.tb.Context(), nil))(f.tb).Problems
	if len(problems) != 1 || problems[0].Branch != named(name) || !problems[0].Lost || problems[0].From != from || problems[0].To != to {
		f.tb.Fatalf("fsck found %+v; want frames %d to %d", problems, from, to)
	}
	wantError(f.tb, problems[0].Err, replay.ErrCorrupt, words)
}

func TestADamagedJournalIsReportedWithItsCostAndKept(t *testing.T) {
	ctx := t.Context()
	one, two := kill(t, 1), kill(t, 2)
	first := two.records[0]
	cut, lost := two.Clone(), two.Clone()
	check(t, afero.WriteFile(cut, first.file, must(afero.ReadFile(cut, first.file))(t)[:first.end+30], 0o600))
	check(t, lost.Remove(first.file))
	for name, c := range map[string]struct {
		killed
		disk    *faultfs.FS
		end, to replay.Frame
		cost    string
	}{
		"the header":          {one, flipped(t, one.FS, one.last().file, 3), 0, 30, "frames 1 to 30"},
		"the first record":    {one, flipped(t, one.FS, one.last().file, 40), 0, 30, "frames 1 to 30"},
		"a record's length":   {one, flipped(t, one.FS, one.last().file, one.records[0].end), 10, 30, "frames 11 to 30"},
		"the last record":     {one, flipped(t, one.FS, one.last().file, one.last().end-5), 20, 21, "at least frame 21"},
		"an earlier journal":  {two, flipped(t, two.FS, first.file, first.end+25), 10, two.last().frame, fmt.Sprint("frames 11 to ", two.last().frame)},
		"a journal cut short": {two, cut, 10, two.last().frame, fmt.Sprint("frames 11 to ", two.last().frame)},
		"a lost journal":      {two, lost, 0, two.last().frame, fmt.Sprint("frames 1 to ", two.last().frame)},
	} {
		t.Run(name, func(t *testing.T) {
			words, files := "costs "+c.cost+" (", len(journalFiles(t, c.disk))
			sums := c.sums[:c.end+1]
			reader := c.open(t, c.disk)
			reader.costs("game/root", c.end+1, c.to, words)
			reader.holds("game", sums)
			dry := must(reader.Collect(ctx, replay.CollectOptions{DropDamaged: true, DryRun: true}))(t)
			writer := c.open(t, c.disk)
			writer.record("other", 3, 10, replay.RecordOptions{})
			if !reader.warned(words) || !writer.warned(words) || !writer.warned("gc --drop-damaged") {
				t.Fatalf("the warnings are %v and %v", reader.warnings, writer.warnings)
			}

			// The branch goes on, with an end at each frame that a kept journal could follow.
			f := c.open(t, c.disk)
			for len(sums) < len(c.sums) {
				sums = f.resume("game", sums, 2, 10)
			}
			check(t, f.Move(ctx, named("game"), named("moved")))
			must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
			f.holds("moved", sums)
			f.costs("moved/root", c.end+1, c.to, words)
			if len(f.warnings) > 0 || len(journalFiles(t, c.disk)) != files {
				t.Fatalf("the journals are %v, and the warnings %v", journalFiles(t, c.disk), f.warnings)
			}

			removed, evicted := c.disk.Clone(), c.disk.Clone()
			g := c.open(t, removed)
			check(t, g.Remove(ctx, named("moved")))
			g.sound()
			g = c.open(t, evicted)
			must(g.Collect(ctx, replay.CollectOptions{Cap: 1000}))(t)
			must(g.Collect(ctx, replay.CollectOptions{}))(t)
			problems := must(g.Fsck(ctx, nil))(t).Problems
			if len(g.branches()) > 0 || len(problems) != 1 || len(journalFiles(t, evicted)) != files {
				t.Errorf("eviction left %v and %v, and fsck found %+v", g.branches(), journalFiles(t, evicted), problems)
			}

			must(f.Collect(ctx, replay.CollectOptions{DropDamaged: true}))(t)
			f.sound()
			f.holds("moved", sums)
			dropped := slices.DeleteFunc(dry.Actions, func(a replay.Action) bool { return !strings.Contains(a.Reason, "damaged journal") })
			if left := append(journalFiles(t, c.disk), journalFiles(t, removed)...); len(left) > 0 || len(dropped) != files {
				t.Errorf("%v are left, and the dry run gave %v", left, dropped)
			}
		})
	}
}

func TestACrashWhileSettingAJournalAsideKeepsIt(t *testing.T) {
	ctx, k := t.Context(), kill(t, 2)
	damaged := flipped(t, k.FS, k.records[0].file, k.records[0].end+25)
	file := must(damaged.Open(k.records[0].file))(t)
	check(t, errors.Join(file.Sync(), file.Close()))
	for done, n := false, 0; !done; n++ {
		fsys := damaged.Clone()
		f := k.open(t, fsys)
		start := fsys.Ops()
		fsys.Inject(func(op faultfs.Op) error {
			if op.N >= start+n {
				return syscall.EIO
			}
			return nil
		})
		_, err := f.Collect(ctx, replay.CollectOptions{})
		done = err == nil
		f = k.open(t, fsys.Crash(uint64(n)))
		f.holds("game", f.resume("game", k.sums[:11], 2, 5))
		f.costs("game/root", 11, k.last().frame, "gc --drop-damaged")
	}
}

func TestTheJournalOfARemovedBranchGoesUnaided(t *testing.T) {
	k := kill(t, 1)
	for _, fsys := range []*faultfs.FS{k.Clone(), flipped(t, k.FS, k.last().file, 40)} {
		f := k.open(t, fsys)
		check(t, f.Remove(t.Context(), named("game")))
		f.sound()
		f.record("game", 2, 10, replay.RecordOptions{})
		if len(journalFiles(t, fsys)) > 0 || len(f.warnings) > 0 {
			t.Errorf("%v are left, with the warnings %v", journalFiles(t, fsys), f.warnings)
		}
	}
}

func TestAnOldManifestCostsNoJournal(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.record("other", 1, 10, replay.RecordOptions{})
	withoutBranch := fsys.Clone()
	f.record("game", 1, 10, replay.RecordOptions{})
	withShortBranch := fsys.Clone()
	var dead *faultfs.FS
	for range 2 {
		m := f.machine()
		r := must(f.Resume(ctx, named("game"), m, replay.RecordOptions{}))(t)
		must(play(r, m, 1, 10))(t)
		check(t, r.Flush())
		if r.Frame() == 30 {
			dead = fsys.Clone()
		}
		check(t, r.Close(ctx))
	}
	for cost, old := range map[string]*faultfs.FS{"frames 21 to 30": withoutBranch, "frames 11 to 30": withShortBranch} {
		fsys := dead.Clone()
		before := journalFiles(t, fsys)
		for _, file := range append(must(afero.Glob(old, "packs/*"))(t), "manifest") {
			check(t, afero.WriteFile(fsys, file, must(afero.ReadFile(old, file))(t), 0o600))
		}
		f := fixtureAt(t, objects.FS(fsys), replay.Options{})
		problems := must(f.Fsck(ctx, nil))(t).Problems
		if !slices.ContainsFunc(problems, func(p replay.Problem) bool { return p.File == before[0] && strings.Contains(p.Err.Error(), cost) }) {
			t.Errorf("fsck found %+v; want %s", problems, cost)
		}
		f.record("another", 1, 1, replay.RecordOptions{})
		_, err := f.Collect(ctx, replay.CollectOptions{DropDamaged: true})
		wantError(t, err, objects.ErrNeedsRecovery, "")
		if !f.warned(cost) || !slices.Equal(journalFiles(t, fsys), before) {
			t.Errorf("the journals are %v, and the warnings %v", journalFiles(t, fsys), f.warnings)
		}
	}
}
