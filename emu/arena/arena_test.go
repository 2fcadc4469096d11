package arena_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
)

var _ interface {
	emu.Machine
	emu.Memory
	emu.Display
	emu.Speaker
	emu.Checksummer
	emu.Inspector
	emu.Describer
} = arena.New()

func step(t testing.TB, m *arena.Machine, in pad.Input, ops ...arena.Op) {
	t.Helper()
	if err := m.Step(arena.Input{Pad: in, Ops: ops}.Append(nil)); err != nil {
		t.Fatal(err)
	}
}

// play chases coins, firing half the time.
func play(t testing.TB, m *arena.Machine, frames int) {
	t.Helper()
	for frame := range frames {
		in := chase(ram(m))
		if frame/100%2 == 1 {
			in.Pads[0] |= pad.A
		}
		step(t, m, in)
	}
}

func ram(m *arena.Machine) []byte   { return m.RAM()[0].Data }
func score(m *arena.Machine) uint32 { return binary.LittleEndian.Uint32(ram(m)[arena.AtScore:]) }

func snapshot(m *arena.Machine) []byte {
	state, _ := m.Snapshot(nil)
	return state
}

// A change here breaks every recording of the arena: it needs a new version.
func TestGoldenRun(t *testing.T) {
	m := arena.New()
	play(t, m, 5000)
	step(t, m, pad.Input{Reset: true}, arena.Op{Verb: arena.Create, Kind: arena.Mine, X: 50, Y: 50, VX: 300})
	play(t, m, 1000)
	got := [2]uint64{m.Checksum(), xxh3.Hash(m.Picture().Pix)}
	if want := [2]uint64{0x4da34fd297c87cd6, 0xc9f3d267ed23e010}; got != want {
		t.Errorf("checksum and picture = %#x, want %#x", got, want)
	}
}

func TestRestoreGivesTheSameFrame(t *testing.T) {
	look := func(m *arena.Machine) []any {
		sound, _ := m.Sound()
		return []any{m.Checksum(), m.Bodies(), m.Queries(), xxh3.Hash(m.Picture().Pix), sound}
	}
	straight, other := arena.New(), arena.New()
	for round := range 25 {
		if err := other.Restore(snapshot(straight)); err != nil {
			t.Fatal(err)
		}
		for steps := range 2 {
			if !reflect.DeepEqual(look(straight), look(other)) {
				t.Fatalf("round %d differs %d steps after Restore", round, steps)
			}
			play(t, straight, 1)
			play(t, other, 1)
		}
		play(t, straight, 107)
		play(t, other, 13)
	}
}

func TestFrameZeroIsBlackAndSilent(t *testing.T) {
	m := arena.New()
	sound, _ := m.Sound()
	black := bytes.Repeat([]byte{0, 0, 0, 255}, arena.Width*arena.Height)
	if !bytes.Equal(m.Picture().Pix, black) || len(sound) != 0 || m.Queries() != nil {
		t.Error("frame 0 has a picture, sound or queries")
	}
	step(t, m, pad.Input{Pads: [pad.Players]pad.Buttons{pad.A}})
	sound, rate := m.Sound()
	if bytes.Equal(m.Picture().Pix, black) || len(sound) != 2*int(rate)/60 || slices.Max(sound) == 0 {
		t.Error("a frame with a shot lacks its picture or sound")
	}
}

func TestRestoreRefusesForeignBytes(t *testing.T) {
	m := arena.New()
	play(t, m, 10)
	good := snapshot(m)
	newer := slices.Clone(good)
	newer[len(good)-len(ram(m))-1]++
	for _, state := range [][]byte{nil, make([]byte, len(good)), good[:11], good[:len(good)-1], append(slices.Clone(good), 0), newer} {
		if err := m.Restore(state); err == nil || !bytes.Equal(snapshot(m), good) {
			t.Errorf("Restore of %d foreign bytes = %v", len(state), err)
		}
	}
}

func TestAnyRAMIsSurvivedAndLeavesAGameToPlay(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 150 {
		m := arena.New()
		for i := range ram(m) {
			choices := []byte{0, 0xff, 0x80, byte(rng.IntN(8)), byte(rng.Uint32())}
			ram(m)[i] = choices[(round+rng.IntN(1+round%3*2))%len(choices)]
		}
		for range 2 {
			m.Picture()
			m.Sound()
			m.Queries()
			play(t, m, 1)
		}
		for _, b := range m.Bodies() {
			if world := (emu.Box{Max: emu.Point{X: arena.Width, Y: arena.Height}}); world.Union(b.Bounds) != world {
				t.Fatalf("round %d: %+v is outside the world", round, b)
			}
		}
		if round%25 == 0 {
			scored := false
			for i := 0; i < 100 && !scored; i++ {
				before := score(m)
				play(t, m, 100)
				scored = score(m) > before
			}
			if !scored {
				t.Fatalf("round %d: the game is stuck", round)
			}
		}
	}
}

func TestBodiesKeepTheirOrdinalsAndRaysHitTheirEdges(t *testing.T) {
	m := arena.New()
	kinds, alive, hits := map[uint64]string{}, map[uint64]emu.Body{}, 0
	for frame := range 3000 {
		play(t, m, 1)
		before, bodies := alive, m.Bodies()
		alive = map[uint64]emu.Body{}
		for i, b := range bodies {
			kind, seen := kinds[b.Ordinal]
			if i > 0 && b.Ordinal <= bodies[i-1].Ordinal || seen && (kind != b.Kind || before[b.Ordinal].Kind == "") {
				t.Fatalf("frame %d: ordinal %d is out of order or reused", frame, b.Ordinal)
			}
			kinds[b.Ordinal], alive[b.Ordinal] = b.Kind, b
		}
		if x := binary.LittleEndian.Uint16(ram(m)[arena.AtPlayerX:]); int(x) != int(bodies[0].Position.X) {
			t.Fatalf("frame %d: RAM has the player at %d, not %v", frame, x, bodies[0].Position)
		}
		apart := func(a, b emu.Point) float64 { return math.Hypot(a.X-b.X, a.Y-b.Y) }
		for _, q := range m.Queries() {
			last := 0.0
			for _, h := range q.Hits {
				b := alive[h.Body]
				off := apart(h.At, b.Position) - (b.Bounds.Max.X - b.Position.X)
				if b.Kind == "" || h.At != q.From && math.Abs(off) > 0.05 || apart(h.At, q.From) < last {
					t.Fatalf("frame %d: %+v misses %+v or is out of order", frame, q, b)
				}
				last = apart(h.At, q.From)
				hits++
			}
		}
	}
	if hits < 3000 || len(kinds) < 100 {
		t.Errorf("only %d hits and %d bodies", hits, len(kinds))
	}
}

func TestMinesEndARoundUnlessHealthIsWritten(t *testing.T) {
	for _, cheat := range []bool{false, true} {
		m := arena.New()
		for range 5000 {
			if cheat {
				ram(m)[arena.AtHealth] = arena.MaxHealth
			}
			step(t, m, pad.Input{})
		}
		if survived := m.Bodies()[0].Ordinal == 0; survived != cheat {
			t.Errorf("writing health: %v; survived: %v", cheat, survived)
		}
	}
}

func TestResetKeepsTheBestScoreAndPowerKeepsNothing(t *testing.T) {
	m, fresh := arena.New(), arena.New()
	play(t, m, 600)
	best := score(m)
	step(t, m, pad.Input{Reset: true})
	if got := binary.LittleEndian.Uint32(ram(m)[arena.AtBest:]); best == 0 || got != best || score(m) != 0 {
		t.Errorf("after reset the score is %d and the best %d, want 0 and %d", score(m), got, best)
	}
	ram(m)[arena.AtBodies-1] = 1
	step(t, m, pad.Input{Power: true})
	step(t, fresh, pad.Input{})
	if !bytes.Equal(snapshot(m), snapshot(fresh)) {
		t.Error("power did not make the machine new")
	}
}

func TestOperations(t *testing.T) {
	in := arena.Input{Pad: pad.Input{Reset: true}, Ops: []arena.Op{{Verb: arena.Push, Kind: arena.Coin, Body: 1 << 40, X: -1, Y: 2, VX: -3, VY: 4}}}
	if got, err := arena.Decode(in.Append([]byte{9})[1:]); err != nil || !reflect.DeepEqual(got, in) {
		t.Errorf("Decode = %+v, %v; want %+v", got, err, in)
	}
	m := arena.New()
	step(t, m, pad.Input{}, arena.Op{Verb: arena.Push, Body: 0, VY: -512}, arena.Op{Verb: arena.Destroy, Body: 1})
	if b := m.Bodies(); b[0].Velocity.Y > -1.9 || b[1].Ordinal != 2 {
		t.Errorf("after a push and a destroy: %+v", b[:2])
	}
}

func TestABadInputChangesNothing(t *testing.T) {
	coin := arena.Op{Verb: arena.Create, Kind: arena.Coin, X: 30, Y: 30}
	after := func(ops ...arena.Op) []byte {
		return arena.Input{Pad: pad.Input{Power: true}, Ops: append([]arena.Op{coin}, ops...)}.Append(nil)
	}
	m := arena.New()
	play(t, m, 50)
	state, sum, bodies := snapshot(m), m.Checksum(), m.Bodies()
	for want, input := range map[string][]byte{
		"no body 999":        after(arena.Op{Verb: arena.Push, Body: 999}),
		"destroy the player": after(arena.Op{Verb: arena.Destroy}),
		"create a player":    after(arena.Op{Verb: arena.Create, Kind: arena.Player}),
		"create a kind 99":   after(arena.Op{Verb: arena.Create, Kind: 99}),
		"outside the world":  after(arena.Op{Verb: arena.Create, Kind: arena.Rock, X: -1}),
		"limit is 48":        after(slices.Repeat([]arena.Op{coin}, 48)...),
		"unknown verb":       after(arena.Op{}),
		"ends with one of 1": append(after(), 1),
		"unknown switches":   {0, 0, 0x80},
	} {
		if err := m.Step(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Step = %v, want %q", err, want)
		}
		if !bytes.Equal(snapshot(m), state) || m.Checksum() != sum || !slices.Equal(m.Bodies(), bodies) {
			t.Errorf("%q changed the machine", want)
		}
	}
}

func TestChecksumCoversAllRAMAndTheHits(t *testing.T) {
	m := arena.New()
	play(t, m, 50)
	sum := m.Checksum()
	for i := range ram(m) {
		ram(m)[i] ^= 1
		if m.Checksum() == sum {
			t.Fatalf("byte %d does not count", i)
		}
		ram(m)[i] ^= 1
	}
	other := arena.New()
	copy(ram(other), ram(m)) // the same RAM, and another frame's hits
	if other.Checksum() == sum {
		t.Error("the hits do not count")
	}
}

func BenchmarkStep(b *testing.B) {
	m, input := arena.New(), make([]byte, 0, pad.Size)
	b.ReportAllocs()
	for b.Loop() {
		if err := m.Step(chase(ram(m)).Append(input)); err != nil {
			b.Fatal(err)
		}
	}
}
