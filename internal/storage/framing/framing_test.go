package framing_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reel/reel/internal/storage/framing"
	"github.com/reel/reel/pack"
)

var payloads = [][]byte{[]byte("first"), bytes.Repeat([]byte("second "), 100), []byte("third")}

// sample returns a journal, and where each of its records ends.
func sample(tb testing.TB) (file []byte, ends []int) {
	for _, p := range payloads {
		var err error
		if file, err = framing.Append(file, int64(len(file)), p); err != nil {
			tb.Fatal(err)
		}
		ends = append(ends, len(file))
	}
	return file, ends
}

func TestATornTailIsDroppedAtEveryLength(t *testing.T) {
	file, ends := sample(t)
	for size := range len(file) + 1 {
		whole, _ := slices.BinarySearch(ends, size+1)
		for _, grant := range []int{0, 200} {
			got, _, err := framing.Read(append(slices.Clone(file[:size]), make([]byte, grant)...), 0)
			if err != nil || !slices.EqualFunc(got, payloads[:whole], bytes.Equal) {
				t.Fatalf("%d bytes gave %d records: %v", size, len(got), err)
			}
		}
	}
}

func TestAFlipAnywhereIsDamageAndTheOtherRecordsAreSalvaged(t *testing.T) {
	file, ends := sample(t)
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1
		whole, _ := slices.BinarySearch(ends, i+1)
		got, _, err := framing.Read(flipped, 0)
		if len(got) != whole || !errors.Is(err, pack.ErrCorrupt) {
			t.Fatalf("byte %d gave %d records: %v", i, len(got), err)
		}
		want := slices.Clone(payloads)
		if i >= 16 { // past the header
			want[whole] = nil
		}
		if !slices.EqualFunc(framing.Salvage(flipped), want, bytes.Equal) {
			t.Fatalf("after byte %d, %q was salvaged", i, framing.Salvage(flipped))
		}
	}
}

func TestReadingGoesOnFromAnOffset(t *testing.T) {
	file, ends := sample(t)
	got, end, err := framing.Read(file[ends[0]:], int64(ends[0]))
	if err != nil || end != int64(len(file)) || !slices.EqualFunc(got, payloads[1:], bytes.Equal) {
		t.Fatalf("got %d records up to %d: %v", len(got), end, err)
	}
}

func FuzzRead(f *testing.F) {
	file, _ := sample(f)
	f.Add(file)
	f.Fuzz(func(t *testing.T, data []byte) {
		framing.Salvage(data)
		if _, end, _ := framing.Read(data, 0); end > int64(len(data)) {
			t.Fatalf("%d bytes were read of %d", end, len(data))
		}
	})
}

func TestALastRecordThatLacksASectorIsTorn(t *testing.T) {
	noise := make([]byte, 3000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	before, _ := sample(t)
	for _, start := range [][]byte{nil, before} {
		file, err := framing.Append(slices.Clone(start), int64(len(start)), noise)
		if err != nil {
			t.Fatal(err)
		}
		for at := 0; at < len(file); at += 512 {
			torn := slices.Clone(file)
			clear(torn[max(at, len(start)):min(at+512, len(torn))])
			if _, end, err := framing.Read(torn, 0); err != nil || end == int64(len(file)) {
				t.Errorf("without the sector at %d, %d bytes were read: %v", at, end, err)
			}
		}
	}
}
