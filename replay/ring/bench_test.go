package ring_test

import (
	"bytes"
	"crypto/subtle"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/pierrec/lz4/v4"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay/ring"
)

// lz4History is the usual design: a whole state in LZ4 every 60 frames, and
// between them the XOR with the state before, in LZ4. It only counts what it
// would keep, so it pays nothing for storing it.
type lz4History struct {
	compressor        lz4.Compressor
	last, xor, packed []byte
	frames, bytes     int
}

func (h *lz4History) push(state []byte) error {
	source := state
	if len(state) != len(h.last) {
		h.last, h.xor = make([]byte, len(state)), make([]byte, len(state))
		h.packed = make([]byte, lz4.CompressBlockBound(len(state)))
	} else if h.frames%60 != 0 {
		subtle.XORBytes(h.xor, state, h.last)
		source = h.xor
	}
	n, err := h.compressor.CompressBlock(source, h.packed)
	copy(h.last, state)
	h.frames++
	h.bytes += n
	return err
}

// BenchmarkRewindAgainstLZ4 plays a minute of each SNES game in $REEL_BENCH_ROMS
// and gives every frame's state to both. The ring's bytes include its buffers.
func BenchmarkRewindAgainstLZ4(b *testing.B) {
	dir := os.Getenv("REEL_BENCH_ROMS")
	roms, _ := filepath.Glob(filepath.Join(dir, "*.s[fm]c"))
	if dir == "" || len(roms) == 0 {
		b.Skip("set REEL_BENCH_ROMS to a folder with a SNES game")
	}
	for _, rom := range roms {
		b.Run(filepath.Base(rom), func(b *testing.B) {
			for b.Loop() {
				raceLZ4(b, rom)
			}
			b.ReportMetric(0, "ns/op") // mostly the emulator's
		})
	}
}

func raceLZ4(b *testing.B, rom string) {
	const frames = 3600
	m, err := libretro.Open(libretro.Options{ROM: rom})
	if err != nil {
		b.Fatal(err)
	}
	defer m.Close()
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	rng := rand.New(rand.NewPCG(1, 1))
	r, rival := ring.NewRewind(0), new(lz4History)
	var in pad.Input
	var state, first []byte
	var times [2][]time.Duration
	for frame := range frames {
		if frame%10 == 0 {
			in.Pads[0] = pad.Buttons(rng.Uint32()) &^ (pad.Start | pad.Select)
		}
		// A new game every 20 seconds, since random play soon ends in a still screen.
		if in.Reset = frame > 0 && frame%1200 == 0; frame%1200 == 120 {
			in.Pads[0] = pad.Start
		}
		must(m.Step(in.Append(nil)))
		state, err = m.Snapshot(state[:0])
		must(err)
		if frame == 0 {
			first = slices.Clone(state)
		}
		for turn := range 2 { // they take turns at going first
			who, start := (frame+turn)%2, time.Now()
			if who == 0 {
				must(r.Push(int64(frame), state))
			} else {
				must(rival.push(state))
			}
			times[who] = append(times[who], time.Since(start))
		}
	}
	if r.Len() != frames {
		b.Fatalf("the ring holds %d frames of %d", r.Len(), frames)
	}
	median := func(d []time.Duration) float64 { slices.Sort(d); return float64(d[len(d)/2]) }
	b.ReportMetric(float64(r.Bytes())/1e6, "ring-MB")
	b.ReportMetric(float64(rival.bytes)/1e6, "lz4-MB")
	b.ReportMetric(float64(r.Bytes())/float64(rival.bytes), "bytes/lz4")
	b.ReportMetric(median(times[0])/1e3, "median-push-µs")
	b.ReportMetric(median(times[0])/median(times[1]), "time/lz4")

	// Popping into a second ring and back again pushes real states into a warm one.
	move := func(to, from *ring.Rewind) {
		for from.Len() > 0 {
			var frame int64
			state, frame, err = from.Pop(state[:0])
			must(err)
			must(to.Push(frame, state))
		}
	}
	reversed := ring.NewRewind(0)
	move(reversed, r)
	if !bytes.Equal(state, first) {
		b.Fatal("the first state did not come back")
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	move(r, reversed)
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.Mallocs-before.Mallocs), "warm-allocs/minute")
}
