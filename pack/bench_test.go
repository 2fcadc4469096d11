package pack

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// eachCorpus runs a benchmark on every folder of states in $REEL_BENCH_CORPORA, at both efforts.
func eachCorpus(b *testing.B, run func(b *testing.B, paths []string, best bool)) {
	root := os.Getenv("REEL_BENCH_CORPORA")
	if root == "" {
		b.Skip("set REEL_BENCH_CORPORA to a folder of folders of states")
	}
	corpora, err := os.ReadDir(root)
	if err != nil {
		b.Fatal(err)
	}
	for _, corpus := range corpora {
		var paths []string
		err := filepath.WalkDir(filepath.Join(root, corpus.Name()), func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			b.Fatal(err)
		}
		for _, best := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/best=%v", corpus.Name(), best), func(b *testing.B) { run(b, paths, best) })
		}
	}
}

// packFiles packs each folder's first state as a start state, and the rest as its keyframes.
func packFiles(b *testing.B, paths []string, best bool) []byte {
	s := newSample(b, best)
	var last ID
	for i, path := range paths {
		b.StopTimer()
		state, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
		if i == 0 || filepath.Dir(path) != filepath.Dir(paths[i-1]) {
			last = s.start(&game{state: state})
		} else {
			last = s.keyframe(state, last)
		}
	}
	return s.finish()
}

func BenchmarkWrite(b *testing.B) {
	eachCorpus(b, func(b *testing.B, paths []string, best bool) {
		for b.Loop() {
			b.ReportMetric(float64(len(packFiles(b, paths, best))), "bytes")
		}
	})
}

func BenchmarkReadInOrder(b *testing.B) {
	eachCorpus(b, func(b *testing.B, paths []string, best bool) {
		r := open(b, packFiles(b, paths, best))
		var o Object
		var err error
		for i := 0; b.Loop(); i++ {
			if o, err = r.Read(i%r.Len(), o.Body); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkColdRead opens the pack anew, with an empty cache, for every read.
func BenchmarkColdRead(b *testing.B) {
	eachCorpus(b, func(b *testing.B, paths []string, best bool) {
		file, rng := packFiles(b, paths, best), seeded(1)
		var o Object
		var times []time.Duration
		for b.Loop() {
			start := time.Now()
			r, err := NewReader(bytes.NewReader(file), int64(len(file)), ReaderOptions{})
			if err == nil {
				o, err = r.Read(rng.IntN(r.Len()), o.Body)
			}
			if err != nil {
				b.Fatal(err)
			}
			times = append(times, time.Since(start))
		}
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)*99/100]), "p99-ns")
	})
}
