package ring_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/reel/reel/replay/ring"
)

func noise(rng *rand.Rand, b []byte) []byte {
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

// scribble changes a few short runs, as a frame of a game does.
func scribble(rng *rand.Rand, state []byte, runs int) {
	for i := 0; i < runs && len(state) > 0; i++ {
		at := rng.IntN(len(state))
		noise(rng, state[at:min(at+8, len(state))])
	}
}

func TestRewindMatchesAStackThatLosesOnlyItsOldest(t *testing.T) {
	type entry struct {
		frame int64
		state []byte
	}
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 1))
		budget := []int{1, 700, 3000, 20_000, 1 << 30}[seed%5]
		r := ring.NewRewind(budget)
		var model []entry
		var state []byte
		for step := range 1500 {
			switch n := rng.IntN(1000); {
			case n < 2:
				r.Clear()
				model = nil
			case n < 300, step > 1200:
				got, frame, err := r.Pop([]byte("kept"))
				if len(model) == 0 {
					if !errors.Is(err, ring.ErrEmpty) || string(got) != "kept" {
						t.Fatalf("seed %d: Pop of an empty ring = %q, %v", seed, got, err)
					}
					break
				}
				want := model[len(model)-1]
				model = model[:len(model)-1]
				if err != nil || frame != want.frame || !bytes.Equal(got, append([]byte("kept"), want.state...)) {
					t.Fatalf("seed %d step %d: Pop gave frame %d, %v; want the state of frame %d", seed, step, frame, err, want.frame)
				}
			default:
				if n < 330 {
					state = noise(rng, make([]byte, rng.IntN(1500)))
				} else if n < 400 {
					state = slices.Insert(state, rng.IntN(len(state)+1), 7, 7, 7)
				}
				scribble(rng, state, rng.IntN(5))
				err := r.Push(int64(step-100), state)
				if len(state) > budget {
					if !errors.Is(err, ring.ErrTooLarge) {
						t.Fatalf("seed %d: Push of %d bytes = %v", seed, len(state), err)
					}
					break
				}
				model = append(model, entry{int64(step - 100), slices.Clone(state)})
				if err != nil || r.Len() < 1 || r.Len() > len(model) {
					t.Fatalf("seed %d: Push = %v, leaving %d of %d states", seed, err, r.Len(), len(model))
				}
				if r.Len() < len(model) && budget >= 20_000 && r.Bytes() < budget*3/4 {
					t.Fatalf("seed %d: evicted with %d bytes of %d in use", seed, r.Bytes(), budget)
				}
				model = model[len(model)-r.Len():]
			}
			newest, ok := r.Newest()
			oldest, _ := r.Oldest()
			if r.Len() != len(model) || ok != (len(model) > 0) || r.Bytes() > budget || !ok && r.Bytes() != 0 ||
				ok && (newest != model[len(model)-1].frame || oldest != model[0].frame) {
				t.Fatalf("seed %d step %d: %d states (want %d), frames %d to %d, %d bytes of %d",
					seed, step, r.Len(), len(model), oldest, newest, r.Bytes(), budget)
			}
		}
	}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestRewindBudgetCoversRealMemory(t *testing.T) {
	const budget = 4 << 20
	rng := rand.New(rand.NewPCG(1, 2))
	state := noise(rng, make([]byte, 1<<20))
	before := liveHeap()
	r := ring.NewRewind(budget)
	// The states grow once the ring is full, so it must give pages back.
	for _, size := range []int{20_000, 1 << 20} {
		for frame := range 12 << 20 / size {
			noise(rng, state[:size/2])
			if err := r.Push(int64(frame), state[:size]); err != nil {
				t.Fatal(err)
			}
		}
		if used := liveHeap() - before; used > budget+budget/50 || used < budget*3/4 {
			t.Errorf("with states of %d bytes the heap grew by %d, and the budget is %d", size, used, budget)
		}
	}
	runtime.KeepAlive(r)
	runtime.KeepAlive(state)
}

func TestRewindAllocatesNothingOnceWarm(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 3))
	state, out := noise(rng, make([]byte, 20_000)), make([]byte, 0, 20_000)
	r := ring.NewRewind(128 << 10)
	play := func(runs int) {
		for frame := range 600 {
			scribble(rng, state, runs)
			if err := r.Push(int64(frame), state[:len(state)-frame%3]); err != nil {
				t.Fatal(err)
			}
		}
		if r.Len() >= 600 {
			t.Fatal("the ring never filled")
		}
		for range 50 {
			if _, _, err := r.Pop(out); err != nil {
				t.Fatal(err)
			}
		}
		r.Clear()
	}
	play(60)
	// One run is many frames, so that a rare allocation is not rounded away.
	if n := testing.AllocsPerRun(3, func() { play(30) }); n != 0 {
		t.Errorf("%v allocations in 600 frames", n)
	}
}

func TestRewindDefaultsTo32MiB(t *testing.T) {
	r, state := ring.NewRewind(0), make([]byte, 32<<20+1)
	if err := r.Push(1, state[1:]); err != nil {
		t.Error(err)
	}
	if err := r.Push(2, state); !errors.Is(err, ring.ErrTooLarge) {
		t.Errorf("Push past the budget = %v", err)
	}
	if frame, _ := r.Newest(); frame != 1 {
		t.Errorf("a refused Push left frame %d newest", frame)
	}
}
