package ring_test

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reel/reel/replay/ring"
)

func TestRollbackMatchesAMap(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 4))
		r, window := ring.NewRollback(int(seed%10)), int64(seed%10)
		if window == 0 {
			window = 8
		}
		model, floor, frame := map[int64][]byte{}, int64(math.MinInt64), int64(-40)
		for range 400 {
			switch n := rng.IntN(100); {
			case n < 15:
				frame -= rng.Int64N(window + 2)
			case n < 20:
				frame += rng.Int64N(2 * window)
			case n < 21:
				r.Clear()
				clear(model)
				floor = math.MinInt64
			default:
				frame++
			}
			state := noise(rng, make([]byte, rng.IntN(20)))
			var want error
			if frame < floor {
				want = ring.ErrTooOld
			} else {
				floor = max(floor, frame-window+1)
				maps.DeleteFunc(model, func(f int64, _ []byte) bool { return f < floor || f > frame })
				model[frame] = slices.Clone(state)
			}
			if err := r.Save(frame, state); !errors.Is(err, want) {
				t.Fatalf("seed %d: Save(%d) = %v, want %v", seed, frame, err, want)
			}
			clear(state)
			checkRollback(t, r, model, floor, window)
		}
	}
}

func checkRollback(t *testing.T, r *ring.Rollback, model map[int64][]byte, floor, window int64) {
	t.Helper()
	for f := floor - window; f < floor+3*window; f++ {
		state, held := model[f]
		var want error
		if f < floor {
			want = ring.ErrEvicted
		} else if !held {
			want = ring.ErrNotSaved
		}
		if got, err := r.Restore(f); !errors.Is(err, want) || !bytes.Equal(got, state) || r.Has(f) != held {
			t.Fatalf("Restore(%d) = %x, %v; want %x, %v", f, got, err, state, want)
		}
	}
	frames := slices.Sorted(maps.Keys(model))
	oldest, _ := r.Oldest()
	if newest, ok := r.Newest(); !ok || oldest != frames[0] || newest != frames[len(frames)-1] {
		t.Fatalf("the ring spans %d to %d, want %v", oldest, newest, frames)
	}
}

func TestRollbackStartsEmptyAndTakesAnyFrameNumber(t *testing.T) {
	r := ring.NewRollback(0)
	_, oldest := r.Oldest()
	_, newest := r.Newest()
	if _, err := r.Restore(0); !errors.Is(err, ring.ErrNotSaved) || oldest || newest {
		t.Errorf("an empty ring gave %v, %v, %v", err, oldest, newest)
	}
	for _, frame := range []int64{math.MinInt64, math.MinInt64 + 1, 0, math.MaxInt64} {
		if err := r.Save(frame, nil); err != nil || !r.Has(frame) {
			t.Errorf("Save(%d) = %v", frame, err)
		}
	}
}

func TestRollbackAllocatesNothingOnceWarm(t *testing.T) {
	r, state, frame := ring.NewRollback(0), make([]byte, 5000), int64(0)
	n := testing.AllocsPerRun(3, func() {
		for range 100 {
			frame++
			for f := frame; f < frame+4; f++ {
				if err := r.Save(f, state); err != nil {
					t.Fatal(err)
				}
			}
			if _, err := r.Restore(frame); err != nil {
				t.Fatal(err)
			}
		}
	})
	if n != 0 {
		t.Errorf("%v allocations in 100 frames", n)
	}
}
