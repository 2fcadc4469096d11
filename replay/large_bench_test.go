package replay_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay"
)

const (
	// largeChurn is how many bytes in a row each frame overwrites, at a random place.
	largeChurn  = 4 << 10
	largeFrames = 300
	seekRounds  = 3
)

// BenchmarkLargeStates reports each figure against its yardstick: see docs/performance.md.
func BenchmarkLargeStates(b *testing.B) {
	for _, mebibytes := range []int{4, 40, 200, 900} {
		b.Run(fmt.Sprintf("random/%dMiB", mebibytes), func(b *testing.B) { measureRandom(b, mebibytes<<20) })
	}
	b.Run("zeros/200MiB", measureZeros)
	b.Run("import/34MiB", func(b *testing.B) {
		measureImport(b, func(state []byte, i int) []byte {
			binary.LittleEndian.PutUint64(state[len(state)/2:], uint64(i))
			return state
		})
	})
	b.Run("insert/34MiB", func(b *testing.B) {
		measureImport(b, func(state []byte, i int) []byte { return slices.Insert(state, 100, make([]byte, 1001*i)...) })
	})
	for _, c := range []struct{ mebibytes, megabytes int }{{4, 50}, {16, 200}} {
		b.Run(fmt.Sprintf("cap/%dMiB-under-%dMB", c.mebibytes, c.megabytes), func(b *testing.B) {
			limit := int64(c.megabytes) * 1e6
			b.ReportMetric(float64(recordUnderCap(b, c.mebibytes<<20, largeChurn, 3600, limit))/float64(limit), "peak/cap")
		})
	}
}

func folderFixture(b *testing.B, dir string) *fixture {
	return fixtureAt(b, objects.Dir(dir), replay.Options{Cap: replay.NoCap})
}

func measureRandom(b *testing.B, size int) {
	ctx := b.Context()
	peak := watchMemory()
	dir := b.TempDir()
	f := folderFixture(b, dir)
	m := quickCheck{large(size, largeChurn)()}
	r := must(f.Create(ctx, "big", m, replay.RecordOptions{}))(b)
	stepFor(b, r, largeFrames)
	check(b, r.Close(ctx))
	b.ReportMetric(float64(peak())/(6*float64(size)+150e6), "memory/(6states+150MB)")
	b.ReportMetric(float64(f.size()-largeFrames*largeChurn)/float64(size), "(store-changes)/state")
	seek, plain := timeColdSeek(b, objects.Dir(dir), m, largeFrames)
	b.ReportMetric(float64(seek)/float64(plain), "seek/read+hash")

	copied := b.TempDir()
	check(b, os.CopyFS(copied, os.DirFS(dir))) // far quicker than a first push
	remote := folderFixture(b, copied)
	r = must(f.Resume(ctx, named("big"), m, replay.RecordOptions{}))(b)
	stepFor(b, r, replay.DefaultKeyframeEvery)
	check(b, r.Close(ctx))
	b.ReportMetric(float64(f.push(remote).Bytes)/(replay.DefaultKeyframeEvery*largeChurn), "push/changed")
}

// timeColdSeek times opening a store and seeking to a branch's end, where m is. It also
// times reading m's state from a plain file and hashing it. Both are the best of a few
// rounds, into fresh memory, with the files in the system's cache.
func timeColdSeek(b *testing.B, at objects.Location, m quickCheck, end replay.Frame) (seek, plain time.Duration) {
	file, want := filepath.Join(b.TempDir(), "state"), m.Sum()
	check(b, os.WriteFile(file, m.RAM()[0].Data, 0o600))
	seek, plain = math.MaxInt64, math.MaxInt64
	for range seekRounds {
		debug.FreeOSMemory()
		start := time.Now()
		pack.Object{Body: must(os.ReadFile(file))(b)}.ID()
		plain = min(plain, time.Since(start))

		clear(m.RAM()[0].Data)
		debug.FreeOSMemory()
		start = time.Now()
		s := must(replay.Open(b.Context(), at, replay.Options{}))(b)
		must(s.Play(b.Context(), named("big"), m, replay.PlayOptions{At: end}))(b)
		seek = min(seek, time.Since(start))
		check(b, s.Close())
		if m.Sum() != want {
			b.Fatal("the seek gave another state")
		}
	}
	return seek, plain
}

// measureZeros records a machine whose 200 MiB are zeros, but for 2 MiB of random bytes
// and the 64 that each frame writes at a random place. An hour is scaled from a minute.
func measureZeros(b *testing.B) {
	const size, minute = 200 << 20, 3600
	dir := b.TempDir()
	f := folderFixture(b, dir)
	m := quickCheck{toy.New(size)}
	m.Churn = 64
	fillRandomly(m.RAM()[0].Data[16 : 2<<20])
	r := must(f.Create(b.Context(), "big", m, replay.RecordOptions{}))(b)
	start := f.size()
	stepFor(b, r, minute)
	check(b, r.Close(b.Context()))
	b.ReportMetric(float64(start+60*(f.size()-start))/1e6, "MB/hour")
	seek, plain := timeColdSeek(b, objects.Dir(dir), m, minute)
	b.ReportMetric(seek.Seconds()*1000, "ms/seek")
	b.ReportMetric(float64(seek)/float64(plain), "seek/read+hash")
}

// measureImport imports six variants of one random state.
func measureImport(b *testing.B, vary func(state []byte, i int) []byte) {
	state := make([]byte, 34<<20)
	fillRandomly(state)
	f := folderFixture(b, b.TempDir())
	check(b, f.Import(b.Context(), replay.States{
		Recording: "big", Frames: []replay.Frame{0, 1, 2, 3, 4, 5},
		Load: func(dst []byte, i int) ([]byte, error) { return vary(append(dst, state...), i), nil },
	}))
	b.ReportMetric(float64(f.size())/float64(len(state)), "store/state")
}
