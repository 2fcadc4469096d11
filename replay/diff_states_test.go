package replay_test

import (
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

func TestDiffFindsWhereHistoriesComeTogetherAgain(t *testing.T) {
	t.Parallel()
	type entries = map[replay.Frame]replay.Entry
	const none, blind = replay.NoFrame, 9
	add := func(n byte) replay.Entry { return replay.Entry{Input: []byte{n}} }
	poke := func(offset int, n byte) replay.Entry {
		return replay.Entry{Writes: []replay.Write{{Region: "ram", Offset: offset, Data: []byte{n}}}}
	}
	tallied := []replay.RAMRange{{Region: "ram", Offset: 1, Size: 2}}
	for name, c := range map[string]struct {
		other  entries
		ignore []replay.RAMRange
		want   [4]replay.Frame // where the states part, rejoin and part again, and the last input that differs
	}{
		"never":             {entries{100: add(1)}, nil, [4]replay.Frame{100, 0, 0, 100}},
		"for good":          {entries{100: add(1), 1500: add(255)}, nil, [4]replay.Frame{100, 1500, 0, 1500}},
		"for a frame":       {entries{100: add(1), 101: add(255), 102: add(1)}, nil, [4]replay.Frame{100, 101, 102, 102}},
		"at the last frame": {entries{100: add(1), 2000: add(255)}, nil, [4]replay.Frame{100, 2000, 0, 2000}},
		"checks collide":    {entries{100: add(1), 200: add(blind - 1), 203: add(1)}, nil, [4]replay.Frame{100, 0, 0, 203}},
		"all ignored":       {entries{100: add(1)}, tallied, [4]replay.Frame{none, 0, 0, 100}},
		"beside the ignored": {
			entries{100: add(1), 700: poke(3, 1), 800: poke(3, 0), 900: poke(0, 1)}, tallied, [4]replay.Frame{700, 800, 900, 900},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, steps := newFixture(t), 0
			newMachine := func() emu.Machine { return &tally{blind: blind, steps: &steps} }
			a, b := f.take("a", newMachine(), take{frames: 2000}), f.take("b", newMachine(), take{frames: 2000, entries: c.other})
			o := making(newMachine)
			o.Rejoin, o.Ignore, steps = true, c.ignore, 0
			r := must(replay.Diff(t.Context(), a, b, o))(t)
			if got := [4]replay.Frame{r.StateAt, r.RejoinAt, r.PartAgainAt, r.LastInputAt}; got != c.want {
				t.Errorf("got %v; want %v", got, c.want)
			}
			if c.ignore == nil && steps > 300 {
				t.Errorf("it took %d steps", steps)
			}
			if c.ignore != nil && r.StateAt != none && (len(r.RAM) != 1 || r.RAM[0].Offset != 3) {
				t.Errorf("the RAM that differs is %+v", r.RAM)
			}
		})
	}
}

func TestARejoinIsFoundBetweenKeyframesThatAloneHaveChecks(t *testing.T) {
	t.Parallel()
	f, steps := newFixture(t), 0
	newMachine := func() emu.Machine { return struct{ emu.Machine }{&tally{steps: &steps}} }
	other := map[replay.Frame]replay.Entry{100: {Input: []byte{1}}, 205: {Input: []byte{255}}, 395: {Input: []byte{1}}}
	a, b := f.take("a", newMachine(), take{frames: 400}), f.take("b", newMachine(), take{frames: 400, entries: other})
	o := making(newMachine)
	o.Rejoin = true
	if r := must(replay.Diff(t.Context(), a, b, o))(t); r.StateAt != 100 || r.RejoinAt != 205 || r.PartAgainAt != 395 {
		t.Errorf("got %+v", r)
	}
	o.Ignore = []replay.RAMRange{{Region: "ram", Size: 1}}
	_, err := replay.Diff(t.Context(), a, b, o)
	wantError(t, err, nil, "outside the RAM of a")
}
