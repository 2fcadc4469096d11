package bench

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// peakMemory returns the most memory that Go's runtime held from the system while
// work ran. That leaves out what a libretro core allocates for itself.
func peakMemory(work func() error) (int64, error) {
	debug.FreeOSMemory()
	done, peak := make(chan struct{}), make(chan uint64)
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		ticker := time.NewTicker(20 * time.Millisecond) // memory goes back far more slowly
		defer ticker.Stop()
		var most uint64
		for last := false; !last; {
			select {
			case <-ticker.C:
			case <-done:
				last = true
			}
			metrics.Read(samples)
			most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
		}
		peak <- most
	}()
	err := work()
	close(done)
	return int64(<-peak), err
}
