package movie

import (
	"archive/zip"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"
)

// A bulk is a movie of any size, whose input changes on every frame.
type bulk struct {
	name, head, frames string
	limit              int
	wrap               func(w io.Writer) (io.Writer, io.Closer)
}

func gzipped(w io.Writer) (io.Writer, io.Closer) {
	z, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	return z, z
}

func zipped(w io.Writer) (io.Writer, io.Closer) {
	z := zip.NewWriter(w)
	header, _ := z.Create(bk2Header)
	_, _ = io.WriteString(header, "Platform GB\n")
	log, _ := z.Create(bk2Log)
	return log, z
}

var bulks = []bulk{
	{"fm2", "version 3\n", "|0|R.......|||\n|0|.L......|||\n", MaxSize, nil},
	{"binary-fm2", "version 3\nbinary 1\nfourscore 1\n|", "\x00\x01\x01\x01\x01\x00\x02\x02\x02\x02", MaxSize, nil},
	{"bk2", "LogKey:#Up|Down|Left|Right|Start|Select|B|A|Power|\n", "|U........|\n|.D.......|\n", MaxSize - 100, zipped},
	{"script", "", "1 a\n1 b\n", MaxSize, nil},
	{"gzipped-script", "", "1 a\n1 b\n", MaxSize, gzipped},
	{"replay", string(replayOf(1, "")), record("f", event(0, 1, 8, 1), event(1, 1, 8, 0)) + record("f", event(0, 1, 0, 1), event(1, 1, 8, 0)), maxFile, nil},
}

// write makes a file that expands to nearly size bytes, and returns its path and its frames.
func (k bulk) write(tb testing.TB, size int) (path string, frames int64) {
	path = filepath.Join(tb.TempDir(), k.name)
	f, err := os.Create(path)
	if err != nil {
		tb.Fatal(err)
	}
	var out io.Writer = f
	var wrapper io.Closer = io.NopCloser(nil)
	if k.wrap != nil {
		out, wrapper = k.wrap(f)
	}
	w := bufio.NewWriter(out)
	_, _ = w.WriteString(k.head) // Flush has any error
	for range (size - len(k.head)) / len(k.frames) {
		_, _ = w.WriteString(k.frames)
		frames += 2
	}
	if err := errors.Join(w.Flush(), wrapper.Close(), f.Close()); err != nil {
		tb.Fatal(err)
	}
	return path, frames
}

// An impatient context ends once it has been asked some number of times.
type impatient struct {
	context.Context
	left int
}

func (c *impatient) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestReadingCanBeInterruptedAtAnyPoint(t *testing.T) {
	for _, k := range bulks {
		path, frames := k.write(t, 40<<10)
		for patience := 0; ; patience++ {
			m, err := ReadFile(&impatient{t.Context(), patience}, path)
			if err == nil && (patience < 2 || m.Frames.Len() != frames) || err != nil && !errors.Is(err, context.Canceled) {
				t.Fatalf("%s, after %d reads: %v", k.name, patience, err)
			}
			if err == nil {
				break
			}
		}
	}
}

func TestRunsOutgrowABlock(t *testing.T) {
	m := mustParse(t, []byte("300 a 4:b reset\n1 power\n"))
	var f Frames
	for range blockSize / 4 {
		for r := range m.Frames.Runs() {
			f.Add(r.Input, r.Count)
		}
	}
	var frames int64
	for r := range f.Runs() {
		if r.First != frames+1 || (r.Count == 300) != strings.HasPrefix(r.Input.String(), "a 4:b reset") {
			t.Fatalf("after frame %d comes %+v", frames, r)
		}
		frames += r.Count
	}
	if len(f.blocks) < 2 || frames != 301*blockSize/4 || frames != f.Len() {
		t.Errorf("%d blocks hold %d frames of %d", len(f.blocks), frames, f.Len())
	}
}

// BenchmarkReadAtTheSizeLimit reports the most memory that the process held while it
// read, and fails past 1 GB. Give it -benchtime 1x.
func BenchmarkReadAtTheSizeLimit(b *testing.B) {
	for _, k := range bulks {
		b.Run(k.name, func(b *testing.B) {
			path, frames := k.write(b, k.limit)
			debug.FreeOSMemory()
			done, peak := make(chan struct{}), make(chan uint64)
			go func() { peak <- mostMemoryUntil(done) }()
			for b.Loop() {
				m, err := ReadFile(b.Context(), path)
				if err != nil || m.Frames.Len() != frames {
					b.Errorf("%d frames were not read: %v", frames, err)
				}
			}
			close(done)
			most := <-peak
			b.ReportMetric(float64(most)/1e6, "peak-MB")
			if most >= 1e9 {
				b.Errorf("reading took %d MB", most/1e6)
			}
		})
	}
}

func mostMemoryUntil(done <-chan struct{}) (most uint64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for {
		metrics.Read(samples)
		most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
		select {
		case <-done:
			return most
		case <-time.After(5 * time.Millisecond):
		}
	}
}
