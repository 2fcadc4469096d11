package tight

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// noise returns n bytes, each one of so many values.
func noise(rng *rand.Rand, n, values int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.IntN(values))
	}
	return b
}

// rows returns n bytes of rows, each a recent row with a few bytes changed, as in a table of states.
func rows(rng *rand.Rand, n, width int) []byte {
	b := noise(rng, width, 256)
	for len(b) < n {
		back := (1 + rng.IntN(min(8, len(b)/width))) * width
		b = append(b, b[len(b)-back:][:width]...)
		for range 1 + width/12 {
			b[len(b)-1-rng.IntN(width)] = byte(rng.IntN(16))
		}
	}
	return b[:n]
}

// mixture returns at least n bytes in stretches of every sort and of very different lengths.
func mixture(rng *rand.Rand, n int) (b []byte) {
	for len(b) < n {
		size := 1 + rng.IntN(1<<rng.IntN(18))%n
		switch rng.IntN(5) {
		case 0:
			b = append(b, noise(rng, size, 256)...)
		case 1:
			b = append(b, noise(rng, size, 1+rng.IntN(20))...)
		case 2:
			b = append(b, rows(rng, size, 1+rng.IntN(400))...)
		case 3:
			b = append(b, make([]byte, size)...)
		default:
			earlier := b[rng.IntN(len(b)+1):]
			b = append(b, earlier[:min(size, len(earlier))]...)
		}
	}
	return b
}

// samples reach the edges of the format.
func samples() map[string][]byte {
	rng := rand.New(rand.NewPCG(1, 1))
	whole, words := noise(rng, maxBlock, 256), noise(rng, 3*1024, 256)
	var shortMatches []byte
	for range maxBlock {
		shortMatches = append(shortMatches, words[3*rng.IntN(1024):][:3]...)
	}
	all := map[string][]byte{
		"empty":                      nil,
		"one byte":                   {7},
		"zeros":                      make([]byte, 3*maxBlock),
		"a block of noise twice":     slices.Concat(whole, whole),
		"no matches":                 noise(rng, 300, 100),
		"a raw block between others": slices.Concat(rows(rng, maxBlock, 50), whole[:maxBlock-4], whole[:4], rows(rng, 9000, 50)),
		"the most sequences":         shortMatches,
		"a mixture":                  mixture(rng, 5*maxBlock),
		"the limit":                  slices.Concat(words, make([]byte, MaxInput-2*len(words)), words),
	}
	for name, size := range map[string]int{"255": 255, "256": 256, "65791": 65791, "65792": 65792, "a block and one": maxBlock + 1} {
		all[name+" bytes"] = rows(rng, size, 30)
	}
	return all
}

// roundTrip returns the frame for src, once the library has read it back.
func roundTrip(t *testing.T, e *Encoder, src []byte) []byte {
	t.Helper()
	frame, err := e.Append(nil, src)
	if err != nil {
		t.Fatal(err)
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	got, err := decoder.DecodeAll(frame, nil)
	if err != nil || !bytes.Equal(got, src) {
		t.Fatalf("%d bytes came back as %d others, %v", len(src), len(got), err)
	}
	return frame
}

func TestDecodersReadEverySample(t *testing.T) {
	var e Encoder
	for name, src := range samples() {
		t.Run(name, func(t *testing.T) {
			frame := roundTrip(t, &e, src)
			t.Run("the zstd program", func(t *testing.T) {
				if _, err := exec.LookPath("zstd"); err != nil {
					t.Skip("zstd is not installed")
				}
				cmd := exec.CommandContext(t.Context(), "zstd", "--decompress", "--stdout")
				cmd.Stdin = bytes.NewReader(frame)
				got, err := cmd.Output()
				if err != nil || !bytes.Equal(got, src) {
					t.Errorf("%d bytes came back as %d others, %v", len(src), len(got), err)
				}
			})
		})
	}
}

func TestAFrameOwesNothingToTheOneBefore(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	var used Encoder
	for i := range 100 {
		src := mixture(rng, 1<<rng.IntN(16))
		if !bytes.Equal(roundTrip(t, &used, src), roundTrip(t, new(Encoder), src)) {
			t.Fatalf("frame %d differs from a new Encoder's", i)
		}
	}
}

func TestItBeatsTheLibraryOnRows(t *testing.T) {
	src := rows(rand.New(rand.NewPCG(3, 3)), 200_000, 300)
	library, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := len(roundTrip(t, new(Encoder), src)), len(library.EncodeAll(src, nil))
	if ours > theirs*95/100 {
		t.Errorf("%d bytes, against the library's %d", ours, theirs)
	}
}

func TestTooLongAnInputIsRefused(t *testing.T) {
	got, err := new(Encoder).Append([]byte("kept"), make([]byte, MaxInput+1))
	if err == nil || string(got) != "kept" {
		t.Errorf("Append = %.20q, %v", got, err)
	}
}

func FuzzAppend(f *testing.F) {
	f.Add(mixture(rand.New(rand.NewPCG(4, 4)), 500))
	var e Encoder
	f.Fuzz(func(t *testing.T, src []byte) { roundTrip(t, &e, src) })
}
