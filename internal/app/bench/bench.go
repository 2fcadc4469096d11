// Package bench measures reel beside the alternatives: on folders of save states
// against general-purpose stores, and on a machine against the bare machine and
// a plain recorder. Whatever is compared is measured in the same run, and all
// that is written goes into a temporary folder. docs/performance.md has the method.
package bench

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reel/reel/internal/storage/backend"
)

// Seconds is a time as reports give it.
type Seconds float64

func secondsOf(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// Duration returns s as a time.Duration.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Progress is told what is about to be measured.
type Progress func(stage string)

func (p Progress) tell(stage string) {
	if p != nil {
		p(stage)
	}
}

// timed returns how long work takes by the wall clock.
func timed(work func() error) (Seconds, error) {
	began := time.Now()
	err := work()
	return secondsOf(time.Since(began)), err
}

// ratio is 0, which JSON can carry, if b was too small to measure.
func ratio[N Seconds | int64](a, b N) float64 {
	if b <= 0 {
		return 0
	}
	return float64(a) / float64(b)
}

// A Spread sums up many timings.
type Spread struct {
	Count  int     `json:"count"`
	Median Seconds `json:"median_seconds"`
	P99    Seconds `json:"p99_seconds"`
	Max    Seconds `json:"max_seconds"`
}

// spreadOf takes percentiles by nearest rank, so each is a time that was measured.
func spreadOf(times []time.Duration) Spread {
	if len(times) == 0 {
		return Spread{}
	}
	times = slices.Sorted(slices.Values(times))
	at := func(percent int) Seconds { return secondsOf(times[(percent*len(times)+99)/100-1]) }
	return Spread{len(times), at(50), at(99), at(100)}
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

// inTemp runs work in a new folder, and removes that.
func inTemp(work func(dir string) error) error {
	dir, err := os.MkdirTemp("", "reel-bench-")
	if err != nil {
		return err
	}
	dir, err = filepath.Abs(dir)
	if err == nil {
		err = work(dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// folderBytes adds up the files under dir, but for a store's reserve.
func folderBytes(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == filepath.Join(dir, backend.Reserve) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}
