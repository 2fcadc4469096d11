package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/zeebo/blake3"
)

const (
	kindState Kind = iota + 1
	kindNode
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, seed)) }

func noise(rng *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

// A game makes states like a console's: half of memory is loaded once, a few
// bytes count steadily, and some others change at random.
type game struct {
	rng   *rand.Rand
	state []byte
	churn int
}

func newGame(seed uint64, size, churn int) *game {
	rng := seeded(seed)
	return &game{rng, append(noise(rng, size/2), make([]byte, size-size/2)...), churn}
}

func (g *game) fork(seed uint64) *game { return &game{seeded(seed), slices.Clone(g.state), g.churn} }

func (g *game) step() []byte {
	for i := range min(32, len(g.state)/64) {
		g.state[i*16] += byte(i + 1)
	}
	for range 4 {
		copy(g.state[len(g.state)/2+g.rng.IntN(len(g.state)/8):], noise(g.rng, g.churn/4))
	}
	return g.state
}

// A sample is a pack under construction, with what it should give back.
type sample struct {
	testing.TB
	*Writer
	ids   []ID
	infos []Info
}

func newSample(t testing.TB, best bool) *sample {
	return &sample{TB: t, Writer: NewWriter(WriterOptions{Best: best})}
}

func (s *sample) add(o Object, h Hint) ID {
	s.Helper()
	id, err := s.Add(o, h)
	if err != nil {
		s.Fatal(err)
	}
	if s.Len() > len(s.ids) {
		s.ids = append(s.ids, id)
		s.infos = append(s.infos, Info{Kind: o.Kind, Spare: h.Spare, HasLinks: len(o.Links) > 0})
	}
	return id
}

func (s *sample) start(g *game) ID { return s.add(Object{Kind: kindState, Body: g.state}, Hint{}) }

func (s *sample) keyframe(body []byte, like ...ID) ID {
	return s.add(Object{Kind: kindState, Body: body}, Hint{Like: like, Spare: true})
}

// play adds n keyframes, each hinted at the one before.
func (s *sample) play(g *game, from ID, n int) (ids []ID) {
	for range n {
		from = s.keyframe(g.step(), from)
		ids = append(ids, from)
	}
	return ids
}

func (s *sample) finish() []byte {
	s.Helper()
	file, err := s.Finish()
	if err != nil {
		s.Fatal(err)
	}
	return file
}

// check finishes the pack, and reads all of it back by every method.
func (s *sample) check() []byte {
	s.Helper()
	file := s.finish()
	r := open(s, file)
	if r.Len() != len(s.ids) {
		s.Fatalf("Len is %d, want %d", r.Len(), len(s.ids))
	}
	var o Object
	var stored int64
	for i, id := range s.ids {
		var err error
		if o, err = r.Read(i, o.Body); err != nil || o.ID() != id {
			s.Fatalf("Read(%d) gave another object, error %v", i, err)
		}
		if n, ok, err := r.Find(id); n != i || !ok || err != nil {
			s.Fatalf("Find of number %d = %d, %v, %v", i, n, ok, err)
		}
		info, err := r.Stat(i)
		stored += info.Stored
		if info.Stored = 0; info != s.infos[i] || err != nil {
			s.Fatalf("Stat(%d) = %+v, %v, want %+v", i, info, err, s.infos[i])
		}
		if links, err := r.Links(i); !slices.Equal(links, s.links(i, o)) || err != nil {
			s.Fatalf("Links(%d) = %v, %v", i, links, err)
		}
	}
	if len(s.ids) > 0 && stored != int64(len(file)) {
		s.Errorf("shares sum to %d in a file of %d", stored, len(file))
	}
	if _, err := r.Get(ID{1}); !errors.Is(err, ErrNotFound) {
		s.Errorf("Get of an absent object: %v", err)
	}
	if damage, err := r.Verify(s.Context()); len(damage) != 0 || err != nil {
		s.Fatalf("Verify = %v, %v", damage, err)
	}
	return file
}

func (s *sample) links(ordinal int, o Object) (links []Link) {
	for _, id := range o.Links {
		if n := slices.Index(s.ids[:ordinal], id); n >= 0 {
			links = append(links, Link{Ordinal: n})
		} else {
			links = append(links, Link{-1, id})
		}
	}
	return links
}

func open(t testing.TB, file []byte) *Reader {
	t.Helper()
	r, err := NewReader(bytes.NewReader(file), int64(len(file)), ReaderOptions{Name: "a.pack"})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func bothEfforts(t *testing.T, test func(t *testing.T, s *sample)) {
	for _, best := range []bool{false, true} {
		t.Run(fmt.Sprint("best=", best), func(t *testing.T) {
			t.Parallel()
			test(t, newSample(t, best))
		})
	}
}

func node(n int, links ...ID) Object {
	return Object{Kind: kindNode, Links: links, Body: binary.AppendUvarint(nil, uint64(n))}
}

func TestIDIsTheHashOfTheEnvelope(t *testing.T) {
	link := ID{1, 2, 3}
	want := blake3.Sum256(slices.Concat([]byte("body"), link[:], []byte{1, 0, 0, 0, 7}))
	if got := (Object{7, []ID{link}, []byte("body")}).ID(); got != want {
		t.Errorf("ID is %s, want %x", got, want)
	}
}

func TestRoundTripsCountsAroundEveryPageSize(t *testing.T) {
	for _, n := range []int{0, 1, 2, 127, 128, 129, 256, 511, 512, 513, 1025, 8193} {
		s := newSample(t, false)
		for i := range n {
			s.add(node(i, s.ids[max(0, i-i%3):]...), Hint{Spare: i%50 == 49})
		}
		s.check()
	}
}

func TestRoundTripsRandomHistories(t *testing.T) {
	for seed := range uint64(16) {
		rng := seeded(seed)
		s := newSample(t, seed%2 == 0)
		bodies := [][]byte{nil, noise(rng, 9000), newGame(seed, 20000, 0).state, make([]byte, 5000)}
		recent := func() []ID { return s.ids[max(0, len(s.ids)-rng.IntN(4)):] }
		for n := 0; s.Len() < 150; {
			if rng.IntN(10) == 0 {
				n = rng.IntN(len(bodies))
			}
			b := bodies[n]
			at := rng.IntN(len(b) + 1)
			switch rng.IntN(12) {
			case 0:
				b = slices.Insert(b, at, noise(rng, rng.IntN(500))...)
			case 1:
				b = slices.Delete(b, at, min(len(b), at+rng.IntN(500)))
			case 2:
				copy(b[at/2:], b[at:])
			default:
				copy(b[len(b)/100*(at%3):], noise(rng, rng.IntN(60)))
			}
			bodies[n] = b
			o := Object{Kind: Kind(rng.IntN(2) * 255), Body: b}
			if rng.IntN(8) == 0 {
				o.Links = append(slices.Clone(recent()), ID{9, byte(at)})
			}
			s.add(o, Hint{Like: recent(), Spare: rng.IntN(5) != 0})
			want := s.ids[rng.IntN(len(s.ids))]
			if got, err := s.Get(want); err != nil || got.ID() != want {
				t.Fatalf("seed %d: the Writer gave another object, error %v", seed, err)
			}
		}
		r := open(t, s.check())
		for _, i := range rng.Perm(r.Len()) {
			if _, err := r.Read(i, nil); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
}

func TestLinkToALaterObjectStaysAnID(t *testing.T) {
	s := newSample(t, false)
	s.add(node(1, node(2).ID()), Hint{})
	s.add(node(2), Hint{})
	s.add(node(2), Hint{Spare: true})
	if s.check(); s.Len() != 2 || !s.Has(node(2).ID()) || s.Has(node(3).ID()) {
		t.Errorf("the Writer has %d objects, or the wrong ones", s.Len())
	}
}

func TestWriterRefusesWhatItCannotHold(t *testing.T) {
	s := newSample(t, false)
	if _, err := s.Add(Object{Links: make([]ID, MaxLinks+1)}, Hint{}); err == nil {
		t.Error("Add took too many links")
	}
	if _, err := s.Get(ID{1}); !errors.Is(err, ErrNotFound) {
		t.Errorf("Get of an absent object: %v", err)
	}
	s.add(node(1), Hint{})
	s.check()
	if _, err := s.Add(node(2), Hint{}); err == nil {
		t.Error("Add went on after Finish")
	}
}

func TestReadRefusesAnOrdinalOutOfRange(t *testing.T) {
	s := newSample(t, false)
	s.add(node(1), Hint{})
	r := open(t, s.finish())
	for _, n := range []int{-1, 1} {
		_, readErr := r.Read(n, nil)
		_, statErr := r.Stat(n)
		if !errors.Is(readErr, ErrNotFound) || !errors.Is(statErr, ErrNotFound) {
			t.Errorf("number %d: %v, %v", n, readErr, statErr)
		}
	}
}

func TestBodiesBelongToTheCaller(t *testing.T) {
	s, g := newSample(t, false), newGame(1, 8000, 40)
	s.play(g, s.start(g), 5)
	r := open(t, s.finish())
	buf := make([]byte, 8000)
	for range 2 {
		for i := range r.Len() {
			o, err := r.Read(i, buf)
			if err != nil || &o.Body[0] != &buf[0] {
				t.Fatalf("Read(%d) did not use the buffer, error %v", i, err)
			}
			clear(buf)
		}
	}
}

func TestReadersShareACacheOfAnySize(t *testing.T) {
	var files [][]byte
	for seed := range uint64(3) {
		s, g := newSample(t, seed == 0), newGame(seed, 16<<10, 100)
		s.play(g, s.start(g), 150)
		files = append(files, s.finish())
	}
	for _, limit := range []int64{0, 40 << 10, 1 << 20} {
		cache := NewCache(limit)
		var wg sync.WaitGroup
		for _, file := range files {
			r, err := NewReader(bytes.NewReader(file), int64(len(file)), ReaderOptions{Cache: cache})
			if err != nil {
				t.Fatal(err)
			}
			for seed := range uint64(3) {
				wg.Go(func() {
					for _, i := range seeded(seed).Perm(r.Len())[:60] {
						if _, err := r.Read(i, nil); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		if wg.Wait(); cache.used > limit || limit > 0 && cache.used <= 0 {
			t.Errorf("a cache of %d bytes holds %d", limit, cache.used)
		}
	}
}
