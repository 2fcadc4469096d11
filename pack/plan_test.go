package pack

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/reel/reel/internal/storage/tight"
	"github.com/reel/reel/internal/storage/wire"
)

// perObject is a generous allowance for an object's ID, index entry and counters.
const perObject = 130

func atMost(t *testing.T, what string, got, limit int) {
	t.Helper()
	if got > limit {
		t.Errorf("%s: %d, want at most %d", what, got, limit)
	}
}

func TestKeyframesCostWhatChanged(t *testing.T) {
	bothEfforts(t, func(t *testing.T, s *sample) {
		g := newGame(1, 64<<10, 200)
		s.play(g, s.start(g), 300)
		atMost(t, "size", len(s.check()), 32<<10+300*(200+perObject))
	})
}

func TestInterleavedGamesNeedNoHints(t *testing.T) {
	bothEfforts(t, func(t *testing.T, s *sample) {
		games := []*game{newGame(1, 64<<10, 200), newGame(2, 64<<10, 200), newGame(3, 16<<10, 200)}
		for i := range 300 {
			s.keyframe(games[i%3].step())
		}
		atMost(t, "size", len(s.check()), 72<<10+300*(200+perObject))
	})
}

func TestEpisodesFindTheirStartWithoutAHint(t *testing.T) {
	bothEfforts(t, func(t *testing.T, s *sample) {
		g := newGame(1, 64<<10, 200)
		s.start(g)
		for seed := range uint64(20) {
			episode := g.fork(seed)
			s.play(episode, s.keyframe(episode.step()), 19)
		}
		atMost(t, "size", len(s.check()), 32<<10+400*(200+perObject))
	})
}

func TestForksFromFarBackStoreNoWholeState(t *testing.T) {
	bothEfforts(t, func(t *testing.T, s *sample) {
		g := newGame(1, 32<<10, 200)
		early := s.play(g, s.start(g), 10)[9]
		then := g.fork(0)
		s.play(g, early, 500)
		before := s.size()
		for seed := range uint64(20) {
			s.play(then.fork(seed+2), early, 5)
		}
		atMost(t, "the forks' size", len(s.check())-before, 100*(200+perObject)+8<<10)
	})
}

func TestARunRecordedAgainCostsLittleMoreThanItsIDs(t *testing.T) {
	const states = 600
	record := func(s *sample, stray byte) {
		g := newGame(1, 16<<10, 1200)
		g.state[20] = stray
		s.play(g, s.start(g), states)
	}
	bothEfforts(t, func(t *testing.T, s *sample) {
		once := newSample(t, s.options.Best)
		record(once, 0)
		for stray := range byte(3) {
			record(s, stray)
		}
		atMost(t, "bytes for each twin", (len(s.check())-len(once.finish()))/(2*states), 39)
	})
}

func TestShiftingDataCostsWhatChanged(t *testing.T) {
	bothEfforts(t, func(t *testing.T, s *sample) {
		rng := seeded(1)
		state := noise(rng, 50000)
		for range 100 {
			at := rng.IntN(len(state) - 60)
			state = slices.Insert(slices.Delete(state, at, at+60), rng.IntN(5000), noise(rng, 100)...)
			s.keyframe(state)
		}
		atMost(t, "size", len(s.check()), 50000+100*(100+perObject))
	})
}

func TestBestTabulatesBusyBytes(t *testing.T) {
	size := func(best bool) int {
		s, g := newSample(t, best), newGame(1, 8<<10, 4)
		s.play(g, s.start(g), 300)
		return len(s.check()) - 4<<10 - 300*(idSize+3)
	}
	atMost(t, "the deltas' size", size(true), size(false)/2)
}

// Counters suit a table by column. Tiles that recur whole would be spoilt by one.
func TestBestTabulatesCountersApartFromTiles(t *testing.T) {
	const states, counters, tileSize, tileCount = 300, 256, 512, 8
	s, rng := newSample(t, true), seeded(1)
	tiles, paces := noise(rng, tileCount*tileSize), noise(rng, counters)
	state := append(noise(rng, 4<<10), make([]byte, 60<<10)...)
	for range states {
		for i, pace := range paces {
			state[8<<10+i] += pace | 1
		}
		copy(state[16<<10:], tiles[rng.IntN(tileCount)*tileSize:][:tileSize])
		s.keyframe(state)
	}
	atMost(t, "size", len(s.check()), 4<<10+len(tiles)+states*(idSize+16))
}

func TestASectionComesBackWhateverItsSizeAndContent(t *testing.T) {
	for name, raw := range map[string][]byte{
		"noise":              noise(seeded(1), 5000),
		"repeats":            bytes.Repeat(noise(seeded(1), 50), 100),
		"too long to search": make([]byte, tight.MaxInput+1),
	} {
		stored, err := tightest.appendSections(nil, raw)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, err := takeSection(wire.NewReader(stored))
		if err != nil || !bytes.Equal(got, raw) {
			t.Errorf("%s: %d bytes came back as %d others, %v", name, len(raw), len(got), err)
		}
		atMost(t, name, len(stored), min(len(raw), 5000)+4)
	}
}

func TestSmallPacksAreSmall(t *testing.T) {
	s := newSample(t, false)
	for i := range 6 {
		s.add(node(i, s.ids...), Hint{})
	}
	atMost(t, "size", len(s.check()), 6*idSize+140)
}

func TestSizeIsClose(t *testing.T) {
	for _, n := range []int{30, 100, 400, 1500} {
		s, g := newSample(t, false), newGame(1, 16<<10, 400)
		last := s.start(g)
		for i := range n {
			last = s.keyframe(g.step(), last)
			s.add(Object{kindNode, []ID{last}, bytes.Repeat([]byte{byte(i)}, 500)}, Hint{})
			s.Reaches(0)
		}
		estimate := s.size()
		if !s.Reaches(int64(estimate)) || s.Reaches(int64(estimate)+1) {
			t.Errorf("%d states: Reaches disagrees with the estimate of %d bytes", n, estimate)
		}
		if size := len(s.finish()); estimate < size*9/10 || estimate > size*11/10 {
			t.Errorf("%d states: estimated %d bytes, wrote %d", n, estimate, size)
		}
	}
}

type meteredFile struct {
	io.ReaderAt
	reads, bytes int
}

func (f *meteredFile) ReadAt(p []byte, off int64) (int, error) {
	f.reads++
	f.bytes += len(p)
	return f.ReaderAt.ReadAt(p, off)
}

func openMetered(t *testing.T, file []byte) (*Reader, *meteredFile) {
	t.Helper()
	f := &meteredFile{ReaderAt: bytes.NewReader(file)}
	r, err := NewReader(f, int64(len(file)), ReaderOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return r, f
}

func TestAColdReadIsBoundedHoweverLongTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		churn, states, budget int
		best                  bool
	}{
		"busy":                     {3000, 1200, minBudget, false},
		"idle":                     {4, 2500, minBudget, false},
		"busy, at the best effort": {3000, 1200, bestBudget, true},
	} {
		s, g := newSample(t, c.best), newGame(1, 24<<10, c.churn)
		s.play(g, s.start(g), c.states)
		file := s.finish()
		for i := c.states; i > 0; i -= 211 {
			r, f := openMetered(t, file)
			if _, err := r.Get(s.ids[i]); err != nil {
				t.Fatal(err)
			}
			atMost(t, name+": bytes read", f.bytes, c.budget+32<<10)
			atMost(t, name+": reads", f.reads, 20)
		}
	}
}

func TestTheIndexIsReadByRange(t *testing.T) {
	s := newSample(t, false)
	for i := range 20000 {
		s.add(node(i), Hint{})
	}
	file := s.finish()
	reads := 0
	for i := range 100 {
		r, f := openMetered(t, file)
		if _, ok, err := r.Find(node(20000 + i).ID()); ok || err != nil {
			t.Fatalf("Find of an absent object = %v, %v", ok, err)
		}
		reads += f.reads - 1
		if _, err := r.Get(s.ids[i*199]); err != nil {
			t.Fatal(err)
		}
		atMost(t, "bytes read for a miss and a hit", f.bytes, 24<<10)
	}
	atMost(t, "reads for 100 misses", reads, 110)
}

// In a physics engine every number may change a little, leaving no run worth copying.
func TestStatesThatChangeEverywhereStillShareABlock(t *testing.T) {
	s, rng := newSample(t, true), seeded(1)
	state := noise(rng, 20000)
	for range 60 {
		for i := 0; i < len(state); i += 4 {
			state[i] += state[i+3] | 1
		}
		s.keyframe(state)
	}
	atMost(t, "size", len(s.check()), 60*len(state)/4)
}

func TestAPieceIsADeltaFromItsLastVersionWithOrWithoutAHint(t *testing.T) {
	const pieces, size, rounds = 50, 4 << 10, 20
	for _, hinted := range []bool{true, false} {
		bothEfforts(t, func(t *testing.T, s *sample) {
			rng, last, bodies := seeded(1), make([]ID, pieces), make([][]byte, pieces)
			for n := range pieces * rounds {
				i := n % pieces
				hint := Hint{Spare: true, Piece: true}
				if n < pieces {
					bodies[i] = noise(rng, size)
				} else if hinted {
					hint.Like = []ID{last[i]}
				}
				copy(bodies[i][rng.IntN(size-8):], noise(rng, 8))
				last[i] = s.add(Object{Kind: kindState, Body: bodies[i]}, hint)
			}
			atMost(t, "size", len(s.check()), pieces*size+pieces*rounds*(8+perObject))
		})
	}
}
