package replay_test

import (
	"cmp"
	"reflect"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
)

// A tally adds each input's first byte to RAM and ignores the rest. Its
// checksum can be blind to one value, as if the checks collided.
type tally struct {
	ram   [4]byte
	blind byte
	steps *int
}

func (m *tally) Step(input []byte) error {
	if *m.steps++; len(input) > 0 {
		m.ram[2] += input[0]
	}
	return nil
}

func (m *tally) Snapshot(dst []byte) ([]byte, error) { return append(dst, m.ram[:]...), nil }
func (m *tally) RAM() []emu.Region {
	return []emu.Region{{Name: "ram", Address: 0x100, Data: m.ram[:]}}
}

func (m *tally) Restore(state []byte) error {
	copy(m.ram[:], state)
	return nil
}

func (m *tally) Checksum() uint64 {
	if m.ram[2] == m.blind {
		return 0
	}
	return uint64(m.ram[2])
}

// A take is a recording to make: idle but for some entries.
type take struct {
	frames, every replay.Frame
	entries       map[replay.Frame]replay.Entry
}

func (f *fixture) take(name string, m emu.Machine, k take) *replay.History {
	f.tb.Helper()
	ctx := f.tb.Context()
	r := must(f.Create(ctx, name, m, replay.RecordOptions{KeyframeEvery: k.every}))(f.tb)
	for r.Frame() < cmp.Or(k.frames, 5000) {
		check(f.tb, r.Step(k.entries[r.Frame()+1]))
	}
	check(f.tb, r.Close(ctx))
	return must(f.History(ctx, named(name)))(f.tb)
}

func making(newMachine func() emu.Machine) replay.DiffOptions {
	return replay.DiffOptions{NewMachine: func(replay.RecordingInfo) (emu.Machine, error) { return newMachine(), nil }}
}

func TestDiffFindsWhereHistoriesPartWithoutReplayingThem(t *testing.T) {
	type entries = map[replay.Frame]replay.Entry
	const none, blind = replay.NoFrame, 9
	add, ignored := func(n byte) replay.Entry { return replay.Entry{Input: []byte{n}} }, replay.Entry{Input: []byte{0, 1}}
	write := replay.Entry{Writes: []replay.Write{{Region: "ram", Offset: 2, Data: []byte{3}}}}
	aside := replay.Entry{Human: []byte{1}, Decisions: []replay.Decision{{Question: "why?"}}}
	for name, c := range map[string]struct {
		other        take
		input, state replay.Frame
		value        byte
	}{
		"equal":                    {take{}, none, none, 0},
		"shorter":                  {take{frames: 3000}, none, none, 0},
		"other keyframes":          {take{every: 7}, none, none, 0},
		"human and decisions":      {take{entries: entries{100: aside}}, none, none, 0},
		"first frame":              {take{entries: entries{1: add(1)}}, 1, 1, 1},
		"last frame":               {take{entries: entries{5000: add(1)}}, 5000, 5000, 1},
		"write":                    {take{entries: entries{2048: write}}, 2048, 2048, 3},
		"input without effect":     {take{entries: entries{100: ignored}}, 100, none, 0},
		"state long after input":   {take{entries: entries{100: ignored, 4000: add(2)}}, 100, 4000, 2},
		"state for one frame":      {take{entries: entries{100: ignored, 4000: add(2), 4001: add(254)}}, 100, 4000, 2},
		"collision at the input":   {take{entries: entries{100: add(blind), 101: add(256 - blind)}}, 100, 100, blind},
		"collision before a check": {take{entries: entries{100: ignored, 3950: add(blind), 4000: add(1)}}, 100, 3950, blind},
		"collision up to the end":  {take{entries: entries{100: ignored, 4990: add(blind)}}, 100, 4990, blind},
	} {
		t.Run(name, func(t *testing.T) {
			f, steps := newFixture(t), 0
			newMachine := func() emu.Machine { return &tally{blind: blind, steps: &steps} }
			a, b := f.take("a", newMachine(), take{}), f.take("b", newMachine(), c.other)
			want := replay.DiffReport{Frames: b.Len(), InputAt: c.input, StateAt: c.state}
			if c.state != none {
				want.RAM = []replay.RAMDiff{{Region: "ram", Offset: 2, Address: 0x102, A: []byte{0}, B: []byte{c.value}}}
			}
			steps = 0
			if got := must(replay.Diff(t.Context(), a, b, making(newMachine)))(t); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v; want %+v", got, want)
			}
			if steps > 500 || c.input == none && steps > 0 {
				t.Errorf("it took %d steps", steps)
			}
		})
	}
}

func TestDiffOfAForkInAnotherStore(t *testing.T) {
	f, other, ctx := newFixture(t), newFixture(t), t.Context()
	sums := f.record("a", 1, 3000, replay.RecordOptions{})
	must(f.Fork(ctx, named("a"), 2500, "b"))(t)
	f.resume("a/b", sums[:2501], 2, 100)
	must(replay.Sync(ctx, other.Store, f.Store, replay.SyncOptions{}))(t)
	a, b := must(f.History(ctx, named("a")))(t), must(other.History(ctx, named("a/b")))(t)

	o := making(func() emu.Machine { return f.machine() })
	if r := must(replay.Diff(ctx, a, b, o))(t); r.InputAt != 2501 || r.StateAt != 2501 || r.Frames != 2600 || len(r.RAM) == 0 {
		t.Errorf("got %+v; want frame 2501 and its RAM", r)
	}
	if r := must(replay.Diff(ctx, a, b, replay.DiffOptions{}))(t); r.StateAt != 2501 || r.RAM != nil {
		t.Errorf("without machines got %+v", r)
	}
	o.To = new(replay.Frame(2500))
	if r := must(replay.Diff(ctx, a, b, o))(t); r.InputAt != replay.NoFrame || r.StateAt != replay.NoFrame {
		t.Errorf("up to the fork got %+v", r)
	}
	o = making(func() emu.Machine {
		m := f.machine()
		m.WrongFrom = 1
		return m
	})
	if r := must(replay.Diff(ctx, a, b, o))(t); !r.Diverged || r.StateAt != 2501 || r.RAM != nil {
		t.Errorf("on a faulty machine got %+v", r)
	}
}

func TestDiffOfEqualInputsOnMachinesThatDiffer(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	o, short := making(func() emu.Machine { return f.machine() }), take{frames: 100}
	a := f.take("a", f.machine(), short)

	r := must(replay.Diff(ctx, a, f.take("snapshots", f.machine(), take{frames: 100, every: 20}), o))(t)
	if r.InputAt != replay.NoFrame || r.StateAt != 20 || len(r.RAM) != 1 || r.RAM[0].Offset != 8 {
		t.Errorf("with a snapshot that disturbs got %+v", r)
	}
	m := f.machine()
	copy(m.RAM()[0].Data[510:], "ab")
	r = must(replay.Diff(ctx, a, f.take("start", m, short), o))(t)
	if want := []replay.RAMDiff{{Region: toy.Region, Offset: 510, Address: 510, A: []byte{0, 0}, B: []byte("ab")}}; r.StateAt != 0 || !reflect.DeepEqual(r.RAM, want) {
		t.Errorf("with another start state got %+v", r)
	}
	if r = must(replay.Diff(ctx, a, f.take("arena", arena.New(), short), o))(t); !r.Unlike || r.StateAt != 0 {
		t.Errorf("with another machine got %+v", r)
	}
}

func TestDiffFindsTheFrameBetweenTheChecksOfAThreeMethodMachine(t *testing.T) {
	f, steps := newFixture(t), 0
	newMachine := func() emu.Machine { return threeMethods{&tally{steps: &steps}} }
	a := f.take("a", newMachine(), take{frames: 300})
	b := f.take("b", newMachine(), take{frames: 300, entries: map[replay.Frame]replay.Entry{
		10: {Input: []byte{0, 1}}, 95: {Input: []byte{1}}, 96: {Input: []byte{255}}, 200: {Input: []byte{1}},
	}})
	if r := must(replay.Diff(t.Context(), a, b, making(newMachine)))(t); r.InputAt != 10 || r.StateAt != 95 {
		t.Errorf("got %+v; want frames 10 and 95", r)
	}
}
