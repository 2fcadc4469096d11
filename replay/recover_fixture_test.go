package replay_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
)

// A fleet is a store of many recordings with forks, renames, pins and removals,
// beside what it should hold.
type fleet struct {
	fsys   *faultfs.FS
	sums   map[string][]uint64
	pinned map[string]bool
	// past holds the store's files as they were at some earlier moments.
	past []map[string][]byte
}

func newFleet(t *testing.T, recordings int) *fleet {
	l := &fleet{fsys: faultfs.New(), sums: map[string][]uint64{}, pinned: map[string]bool{}}
	l.grow(t, "run", recordings)
	return l
}

func (l *fleet) clone() *fleet {
	return &fleet{fsys: l.fsys.Clone(), sums: maps.Clone(l.sums), pinned: maps.Clone(l.pinned)}
}

// grow adds recordings, and ends with a pin. A third have start states of their own.
func (l *fleet) grow(t *testing.T, prefix string, recordings int) {
	ctx, f := t.Context(), fixtureAt(t, objects.FS(l.fsys), replay.Options{Cap: 8 << 20})
	random := rand.New(rand.NewPCG(uint64(recordings), uint64(prefix[0])))
	for i := range recordings {
		name, m := fmt.Sprintf("%s-%03d", prefix, i), f.machine()
		if i%3 == 0 {
			check(t, m.Step([]byte(name)))
		}
		r := must(f.Create(ctx, name, m, replay.RecordOptions{}))(t)
		sums := append([]uint64{m.Sum()}, must(play(r, m, random.Uint64(), 20+random.IntN(100)+i%40/39*2000))(t)...)
		check(t, r.Close(ctx))
		switch i % 10 {
		case 1:
			check(t, f.Remove(ctx, named(name)))
			continue
		case 2:
			check(t, f.Move(ctx, named(name), named(name+"-moved")))
			name += "-moved"
		case 3, 4:
			fork := must(f.Fork(ctx, named(name), 10, ""))(t).String()
			l.sums[fork] = f.resume(fork, sums[:11], random.Uint64(), 40)
		case 5:
			fork := must(f.Fork(ctx, named(name), 15, ""))(t)
			check(t, f.Move(ctx, fork, named(name+"/renamed")))
			l.sums[name+"/renamed"] = sums[:16]
			check(t, f.Remove(ctx, must(f.Fork(ctx, named(name), 5, ""))(t)))
		}
		l.sums[name+"/root"] = sums
		if i%10 == 6 || i == recordings-1 {
			check(t, f.Pin(ctx, name, true))
			l.pinned[name] = true
		}
		if i == recordings/2 || i == recordings-3 {
			l.past = append(l.past, filesOf(t, l.fsys))
		}
	}
	check(t, f.Close())
}

func filesOf(t *testing.T, fsys afero.Fs) map[string][]byte {
	files := map[string][]byte{}
	check(t, afero.Walk(fsys, ".", func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files[path], err = afero.ReadFile(fsys, path)
		}
		return err
	}))
	return files
}

// A place is where in a file a chunk's block lies.
type place struct {
	file     string
	from, to int
}

type lowestRead struct {
	*bytes.Reader
	place
}

func (r *lowestRead) ReadAt(p []byte, offset int64) (int, error) {
	if r.to == 0 || int(offset) < r.from {
		r.from, r.to = int(offset), int(offset)+len(p)
	}
	return r.Reader.ReadAt(p, offset)
}

// logPlaces returns where each chunk of each branch's log lies, with all its copies.
// Blocks come first in a pack, so a chunk's is the lowest read that getting it makes.
func logPlaces(t *testing.T, fsys *faultfs.FS) map[string][][]place {
	ctx, copies := t.Context(), map[objects.ID][]place{}
	for path, data := range filesOf(t, fsys) {
		if !strings.HasSuffix(path, ".pack") {
			continue
		}
		whole := must(pack.NewReader(bytes.NewReader(data), int64(len(data)), pack.ReaderOptions{}))(t)
		for ordinal := range whole.Len() {
			if must(whole.Stat(ordinal))(t).Kind == schema.KindChunk {
				file := &lowestRead{bytes.NewReader(data), place{file: path}}
				id := must(must(pack.NewReader(file, int64(len(data)), pack.ReaderOptions{}))(t).Read(ordinal, nil))(t).ID()
				copies[id] = append(copies[id], file.place)
			}
		}
	}
	s := must(objects.Open(ctx, objects.FS(fsys), objects.Options{}))(t)
	defer s.Close()
	logs := map[string][][]place{}
	check(t, s.Read(ctx, func(root objects.ID) error {
		for ref, err := range refs.List(ctx, s, root, "") {
			check(t, err)
			b, err := schema.Read(ctx, s, ref.ID, schema.KindBranch, schema.DecodeBranch[replay.Frame])
			if err != nil {
				continue // not a branch
			}
			for links := []objects.ID{b.Links[schema.LinkLastChunk]}; len(links) > 0 && !links[0].IsZero(); links = must(s.Get(ctx, links[0]))(t).Links {
				logs[ref.Name] = append(logs[ref.Name], copies[links[0]])
			}
		}
		return nil
	}))
	return logs
}

// hits reports whether damage takes every copy of some chunk of a log.
func (damage place) hits(log [][]place) bool {
	return slices.ContainsFunc(log, func(copies []place) bool {
		return !slices.ContainsFunc(copies, func(p place) bool { return p.file != damage.file || p.to <= damage.from || p.from >= damage.to })
	})
}

func recovered(t *testing.T, fsys *faultfs.FS) (*fixture, replay.RecoverReport) {
	t.Helper()
	report := must(replay.Recover(t.Context(), objects.FS(fsys), replay.RecoverOptions{}))(t)
	return fixtureAt(t, objects.FS(fsys), replay.Options{}), report
}

// requireAll requires the fleet's names and pins and no others, and every frame of
// each branch but those that may have lost some. The report must name those that have.
func (l *fleet) requireAll(f *fixture, report replay.RecoverReport, mayLose func(name string) bool) {
	t := f.tb
	t.Helper()
	if got, want := slices.Sorted(slices.Values(f.branches())), slices.Sorted(maps.Keys(l.sums)); !slices.Equal(got, want) {
		t.Fatalf("the store has %v, not %v", got, want)
	}
	for _, listing := range must(f.List(t.Context(), ""))(t) {
		if listing.Pinned != l.pinned[listing.Name] {
			t.Fatalf("%s has lost or gained its pin", listing.Name)
		}
	}
	reported := map[string]bool{}
	for _, p := range report.Lost {
		reported[p.Branch.String()] = true
		if mayLose == nil || !mayLose(p.Branch.String()) {
			t.Fatalf("the recovery lost %+v", p)
		}
	}
	for name, sums := range l.sums {
		if reported[name] {
			continue
		}
		got, err := f.Verify(t.Context(), named(name), f.newMachine, replay.VerifyOptions{})
		if err != nil || int(got.Frames) != len(sums)-1 || got.DivergedAt != 0 || len(got.Damaged) > 0 {
			t.Fatalf("%s: got %+v, %v; want %d sound frames", name, got, err, len(sums)-1)
		}
	}
}

// durable returns a disk on which the files have been synced.
func durable(t *testing.T, files map[string][]byte) *faultfs.FS {
	fsys := faultfs.New()
	check(t, errors.Join(fsys.MkdirAll("packs", 0o700), fsys.MkdirAll("journals", 0o700)))
	for path, data := range files {
		check(t, afero.WriteFile(fsys, path, data, 0o600))
	}
	for _, path := range append(slices.Collect(maps.Keys(files)), "packs", "journals", ".") {
		f := must(fsys.Open(path))(t)
		check(t, errors.Join(f.Sync(), f.Close()))
	}
	return fsys
}
