package replay_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

var (
	branchesFlag   = flag.Int("branches", 100_000, "how many branches the large store has")
	recordingsFlag = flag.Int("recordings", 10_000, "how many recordings the large store has")
	bytesFlag      = flag.Int64("bytes", 1<<30, "the size of the large store that is collected")
)

// onDisk builds a store in memory, where a commit needs no sync, and copies it to a folder.
func onDisk(b *testing.B, build func(*fixture) []string) (objects.Location, []string) {
	fsys, dir := faultfs.New(), b.TempDir()
	names := build(fixtureAt(b, objects.FS(fsys), replay.Options{}))
	check(b, afero.Walk(fsys, ".", func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(dir, path), 0o700))
		}
		return os.WriteFile(filepath.Join(dir, path), must(afero.ReadFile(fsys, path))(b), 0o600)
	}))
	return objects.Dir(dir), names
}

// compareOpening reports the median time to open a store, seek in one of its
// branches and close it: with 100 of something, with many, and their ratio.
func compareOpening(b *testing.B, many int, build func(f *fixture, n int) []string) {
	var at [2]objects.Location
	var names [2][]string
	for i, n := range []int{100, many} {
		at[i], names[i] = onDisk(b, func(f *fixture) []string { return build(f, n) })
	}
	machine := newFixture(b).machine
	var took [2][]time.Duration
	for b.Loop() {
		for range 200 {
			for i := range at {
				start := time.Now()
				s := must(replay.Open(b.Context(), at[i], replay.Options{}))(b)
				p := must(s.Play(b.Context(), named(names[i][rand.IntN(len(names[i]))]), machine(), replay.PlayOptions{}))(b)
				check(b, errors.Join(p.Seek(b.Context(), p.Len()), s.Close()))
				took[i] = append(took[i], time.Since(start))
			}
		}
	}
	median := func(d []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(d))[len(d)/2].Microseconds())
	}
	b.ReportMetric(median(took[0]), "few-µs")
	b.ReportMetric(median(took[1]), "many-µs")
	b.ReportMetric(median(took[1])/median(took[0]), "ratio")
}

func BenchmarkOpenAndSeekAmongBranches(b *testing.B) {
	compareOpening(b, *branchesFlag, func(f *fixture, n int) (names []string) {
		f.record("game", 1, 20_000, replay.RecordOptions{})
		for range n {
			names = append(names, must(f.Fork(b.Context(), named("game"), rand.N[replay.Frame](20_000), ""))(b).String())
		}
		return names
	})
}

func BenchmarkOpenAndSeekAmongRecordings(b *testing.B) {
	compareOpening(b, *recordingsFlag, func(f *fixture, n int) (names []string) {
		for i := range n {
			names = append(names, fmt.Sprint("episode", i))
			f.record(names[i], uint64(i), 600, replay.RecordOptions{})
		}
		return names
	})
}

// compareSizes reports the time of some work on a store with many of something, on one
// with a tenth of them, and their ratio.
func compareSizes(b *testing.B, many int, build func(f *fixture, n int), work func(s *replay.Store)) {
	var at [2]objects.Location
	for i, n := range []int{many / 10, many} {
		at[i], _ = onDisk(b, func(f *fixture) []string {
			build(f, n)
			return nil
		})
	}
	var took [2]time.Duration
	for b.Loop() {
		for i := range at {
			start := time.Now()
			s := must(replay.Open(b.Context(), at[i], replay.Options{}))(b)
			work(s)
			check(b, s.Close())
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(took[0].Seconds()/float64(b.N), "few-s")
	b.ReportMetric(took[1].Seconds()/float64(b.N), "many-s")
	b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "ratio")
}

func BenchmarkFsckOfAChainOfForks(b *testing.B) {
	compareSizes(b, 2000, func(f *fixture, n int) {
		sums := f.record("game", 1, 100, replay.RecordOptions{})
		name := named("game")
		for i := 1; i < n; i++ {
			name = must(f.Fork(b.Context(), name, replay.Frame(100*i), ""))(b)
			sums = f.resume(name.String(), sums, uint64(i), 100)
		}
	}, func(s *replay.Store) { must(s.Fsck(b.Context(), nil))(b) })
}

func BenchmarkFirstPushOfRecordings(b *testing.B) {
	compareSizes(b, *recordingsFlag, func(f *fixture, n int) {
		for i := range n {
			f.record(fmt.Sprint("episode", i), uint64(i), 100, replay.RecordOptions{})
		}
	}, func(s *replay.Store) {
		to := must(replay.Open(b.Context(), objects.Dir(b.TempDir()), replay.Options{Create: true}))(b)
		must(replay.Sync(b.Context(), to, s, replay.SyncOptions{}))(b)
		check(b, to.Close())
	})
}

// BenchmarkCollect fills a store with keyframes as small as an NES game's, which
// makes for the most objects. It then removes every tenth recording and collects.
func BenchmarkCollect(b *testing.B) {
	for b.Loop() {
		smallTime, smallMemory := collectAtSize(b, *bytesFlag/10)
		largeTime, largeMemory := collectAtSize(b, *bytesFlag)
		b.ReportMetric(smallTime.Seconds(), "small-s")
		b.ReportMetric(largeTime.Seconds(), "large-s")
		b.ReportMetric(smallMemory, "small-MiB")
		b.ReportMetric(largeMemory, "large-MiB")
		b.ReportMetric(largeTime.Seconds()/smallTime.Seconds(), "time-ratio")
		b.ReportMetric(largeMemory/smallMemory, "memory-ratio")
	}
}

func collectAtSize(b *testing.B, bytes int64) (took time.Duration, mebibytes float64) {
	dir := b.TempDir()
	// A remote is not searched for each new state, which makes it quicker to fill.
	at, _ := metered(b, objects.Dir(dir))
	f := must(replay.Open(b.Context(), at, replay.Options{Create: true, Cap: replay.NoCap}))(b)
	m := toy.New(2048)
	m.Churn = 150
	frames := make([]replay.Frame, 5000)
	for i := range frames {
		frames[i] = replay.Frame(30 * i)
	}
	var names []string
	for size := int64(0); size < bytes; {
		// Importing a pack's worth at once fills the store without any merging.
		sets := make([]replay.States, 12)
		for i := range sets {
			names = append(names, fmt.Sprint("r", len(names)))
			sets[i] = replay.States{Recording: names[len(names)-1], Frames: frames, Load: func(dst []byte, _ int) ([]byte, error) {
				_ = m.Step(nil) // never fails
				return m.Snapshot(dst)
			}}
		}
		check(b, f.Import(b.Context(), sets...))
		size = 0
		for _, file := range must(afero.ReadDir(afero.NewOsFs(), filepath.Join(dir, "packs")))(b) {
			size += file.Size()
		}
	}
	for i := 0; i < len(names); i += 10 {
		check(b, f.Remove(b.Context(), named(names[i])))
	}
	check(b, f.Close())
	s := must(replay.Open(b.Context(), objects.Dir(dir), replay.Options{}))(b)
	defer s.Close()
	peak, start := watchMemory(), time.Now()
	report := must(s.Collect(b.Context(), replay.CollectOptions{}))(b)
	if took = time.Since(start); report.After > report.Before*95/100 {
		b.Fatalf("too little was collected: %+v", report)
	}
	return took, float64(peak()) / (1 << 20)
}

// watchMemory samples what the process holds of the system's memory, until the
// result is called for the highest sample.
func watchMemory() (peak func() uint64) {
	runtime.GC()
	debug.FreeOSMemory()
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		for most := uint64(0); ; {
			metrics.Read(samples)
			most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-stop:
				result <- most
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	return func() uint64 {
		close(stop)
		return <-result
	}
}
