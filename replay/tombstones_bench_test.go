package replay_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/reel/reel/replay"
)

// BenchmarkBesideTombstones reports what the tombstones of many branches take, and how much
// longer a removal and a listing are beside them than in a store without any.
func BenchmarkBesideTombstones(b *testing.B) {
	ctx := b.Context()
	var stores [2]*fixture
	for i := range stores {
		at, _ := onDisk(b, func(f *fixture) []string {
			f.record("run", 1, 100, replay.RecordOptions{})
			f.record("search", 2, 100, replay.RecordOptions{})
			check(b, f.ForkMany(ctx, named("search/root"), 50, i**branchesFlag))
			f.remove("search")
			must(f.Collect(ctx, replay.CollectOptions{Repack: true}))(b)
			return nil
		})
		stores[i] = fixtureAt(b, at, replay.Options{})
	}
	bytes := float64(stores[1].size() - stores[0].size())
	var removing, listing [2]time.Duration
	for n := 0; b.Loop(); n++ {
		for i, f := range stores {
			fork := must(f.Fork(ctx, named("run"), 50, fmt.Sprint(n)))(b)
			start := time.Now()
			check(b, f.Remove(ctx, fork))
			removed := time.Now()
			must(f.List(ctx, ""))(b)
			removing[i], listing[i] = removing[i]+removed.Sub(start), listing[i]+time.Since(removed)
		}
	}
	b.ReportMetric(bytes/float64(*branchesFlag), "bytes/tombstone")
	b.ReportMetric(removing[1].Seconds()/removing[0].Seconds(), "remove-ratio")
	b.ReportMetric(listing[1].Seconds()/listing[0].Seconds(), "list-ratio")
}
