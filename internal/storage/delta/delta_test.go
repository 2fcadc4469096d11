package delta

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(rng *rand.Rand, n, values int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.IntN(values))
	}
	return b
}

// edit overwrites, zeroes, inserts, deletes and duplicates a few stretches.
func edit(rng *rand.Rand, base []byte) []byte {
	b := slices.Clone(base)
	for range rng.IntN(8) {
		from := rng.IntN(len(b) + 1)
		to := min(len(b), from+rng.IntN(300))
		switch rng.IntN(5) {
		case 0:
			copy(b[from:to], noise(rng, rng.IntN(20), 256))
		case 1:
			clear(b[from:to])
		case 2:
			b = slices.Insert(b, from, noise(rng, rng.IntN(40), 1+rng.IntN(256))...)
		case 3:
			b = slices.Delete(b, from, to)
		case 4:
			b = slices.Insert(b, rng.IntN(len(b)+1), slices.Clone(b[from:to])...)
		}
	}
	return b
}

func roundTrip(t *testing.T, base, target []byte) {
	t.Helper()
	encoded := Append([]byte("head"), base, target)
	dirty := append(bytes.Repeat([]byte{0xaa}, len(target)+4)[:0], "head"...)
	got, err := Apply(dirty, base, encoded[4:], len(target))
	if err != nil || string(encoded[:4]) != "head" || string(got) != "head"+string(target) {
		t.Fatalf("Apply from %d bytes to %d gave other bytes, error %v", len(base), len(target), err)
	}
	var d Delta
	d.Diff(base, target)
	got, err = new(Patcher).Patch(append(dirty[:0], base...), d)
	if err != nil || !bytes.Equal(got, target) {
		t.Fatalf("Patch from %d bytes to %d gave other bytes, error %v", len(base), len(target), err)
	}
	var fresh []byte
	for start, end := range d.Runs() {
		fresh = append(fresh, target[start:end]...)
	}
	if !bytes.Equal(fresh, d.Bytes) {
		t.Fatal("Runs does not cover the new bytes")
	}
}

func TestRoundTripsSmallSizes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 100 {
		for j := i % 3; j < 100; j += 3 {
			b := noise(rng, 100, 2)
			roundTrip(t, b[:i], b[:j])
			roundTrip(t, b[100-i:], b[100-j:])
		}
	}
}

func TestRoundTripsEdits(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 1500 {
		base := noise(rng, rng.IntN(3000), []int{1, 2, 256}[rng.IntN(3)])
		roundTrip(t, base, edit(rng, base))
	}
}

func TestSizeFollowsTheChange(t *testing.T) {
	base := noise(rand.New(rand.NewPCG(3, 3)), 1<<20, 256)
	poked := slices.Clone(base)
	poked[70000]++
	for name, c := range map[string]struct{ base, target []byte }{
		"equal":           {base, base},
		"one byte":        {base, poked},
		"insertion":       {base, slices.Insert(slices.Clone(base), 999, 1, 2, 3)},
		"deletion":        {base, base[77:]},
		"halves swapped":  {base, slices.Concat(base[1<<19:], base[:1<<19])},
		"zeros, no base":  {nil, make([]byte, 1<<20)},
		"grown with zero": {base, append(slices.Clone(base), make([]byte, 9999)...)},
	} {
		roundTrip(t, c.base, c.target)
		if n := len(Append(nil, c.base, c.target)); n > 40 {
			t.Errorf("%s: a delta of %d bytes", name, n)
		}
	}
}

func TestDoesNotAllocateGivenRoom(t *testing.T) {
	base := noise(rand.New(rand.NewPCG(4, 4)), 50000, 256)
	encoded, out := make([]byte, 0, 60000), make([]byte, 0, 60000)
	for _, target := range [][]byte{base[:40000], base[100:]} {
		allocs := testing.AllocsPerRun(50, func() {
			encoded = Append(encoded[:0], base, target)
			out, _ = Apply(out[:0], base, encoded, len(target))
		})
		if allocs != 0 || !bytes.Equal(out, target) {
			t.Errorf("%v allocations for %d bytes", allocs, len(out))
		}
	}
}

func TestRefusesMalformedDeltas(t *testing.T) {
	for name, encoded := range map[string][]byte{
		"empty":             {},
		"over the limit":    {101, 0},
		"instructions cut":  {8, 5, 0},
		"half instruction":  {8, 1, 0},
		"keeps too much":    {8, 2, 9, 0},
		"run too long":      {8, 2, 7, 4, 1, 1},
		"bytes missing":     {8, 2, 0, 4, 1},
		"bytes left over":   {8, 0, 1},
		"before the base":   {8, 3, 0, 1, 1},
		"past the base end": {8, 3, 0, 1, 2},
	} {
		got, err := Apply([]byte("x"), make([]byte, 8), encoded, 100)
		if !errors.Is(err, ErrMalformed) || string(got) != "x" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	base := noise(rand.New(rand.NewPCG(5, 5)), 200, 256)
	f.Add(base, base[9:])
	f.Fuzz(roundTrip)
}

// The two decoders must agree on any instructions, sound or not.
func FuzzApply(f *testing.F) {
	base := noise(rand.New(rand.NewPCG(6, 6)), 200, 256)
	var seed Delta
	seed.Diff(base, append([]byte("new"), base[9:]...))
	f.Add(base, seed.Ops, seed.Bytes, uint8(seed.Size))
	f.Fuzz(func(t *testing.T, base, ops, fresh []byte, size uint8) {
		_, _ = Apply(nil, base, ops, 1<<16)
		d := Delta{Size: int(size & 0x7f), Ops: ops[:min(len(ops), 0x7f)], Bytes: fresh, Moves: true}
		want, wantErr := Apply(nil, base, slices.Concat([]byte{byte(d.Size), byte(len(d.Ops))}, d.Ops, fresh), d.Size)
		got, err := new(Patcher).Patch(slices.Clone(base), d)
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("Patch gave %x, %v; Apply gave %x, %v", got, err, want, wantErr)
		}
	})
}
