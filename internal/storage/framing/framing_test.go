package framing_test

import (
	"bytes"
	"errors"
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

func TestAFlipBeforeTheLastRecordIsDamage(t *testing.T) {
	file, ends := sample(t)
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1
		whole, _ := slices.BinarySearch(ends, i+1)
		got, _, err := framing.Read(flipped, 0)
		if len(got) != whole || errors.Is(err, pack.ErrCorrupt) != (whole < 2) {
			t.Fatalf("byte %d gave %d records: %v", i, len(got), err)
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
		if _, end, _ := framing.Read(data, 0); end > int64(len(data)) {
			t.Fatalf("%d bytes were read of %d", end, len(data))
		}
	})
}
