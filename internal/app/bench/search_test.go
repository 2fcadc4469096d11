package bench

import (
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/machines"
)

func benchmarkSearch(b *testing.B, open func() (emu.Machine, error), rounds, workers int) (r SearchReport) {
	r, err := Search(b.Context(), open, SearchOptions{Rounds: rounds, Workers: workers})
	if err != nil {
		b.Fatal(err)
	}
	return r
}

func BenchmarkSearchTheArena(b *testing.B) {
	for b.Loop() {
		r := benchmarkSearch(b, openArena, 20_000, 1)
		b.ReportMetric(r.SpeedToMap, "rounds/map")
		b.ReportMetric(r.BytesToMap, "bytes/map")
	}
}

func BenchmarkSearchForLong(b *testing.B) {
	for b.Loop() {
		r := benchmarkSearch(b, openArena, 200_000, 1)
		b.ReportMetric(r.Reel.Slowdown, "last/first-tenth")
		b.ReportMetric(ratio(r.Reel.Memory[1], r.Reel.Memory[0]), "memory-last/first-half")
	}
}

func BenchmarkSearchAGame(b *testing.B) {
	eachIn(b, "REEL_BENCH_ROMS", func(b *testing.B, path string) {
		for b.Loop() {
			open := machines.Choice{ROM: path}.Open
			one, two := benchmarkSearch(b, open, 500, 1), benchmarkSearch(b, open, 500, 2)
			b.ReportMetric(one.SpeedToMap, "rounds/map")
			b.ReportMetric(one.BytesToMap, "bytes/map")
			b.ReportMetric(two.Reel.PerSecond/one.Reel.PerSecond, "two/one-goroutine")
		}
	})
}
