package query_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

func must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return v
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newStore(tb testing.TB) *replay.Store {
	s := must(replay.Open(tb.Context(), objects.FS(faultfs.New()), replay.Options{Create: true}))(tb)
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

// fill records the entry that leads to each of some frames, and closes the Recorder.
func fill(tb testing.TB, r *replay.Recorder, frames int, entry func(frame int) replay.Entry) {
	for range frames {
		check(tb, r.Step(entry(int(r.Frame())+1)))
	}
	check(tb, r.Close(tb.Context()))
}

func mashing(seed uint64) func(int) replay.Entry {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(int) replay.Entry {
		return replay.Entry{Input: pad.Input{Pads: [pad.Players]pad.Buttons{pad.Buttons(random.Uint32()) & (pad.A | pad.Up | pad.Left)}}.Append(nil)}
	}
}

var root = replay.Name{Recording: "run", Branch: replay.Root}

func traced(t *testing.T, s *replay.Store, ranges []query.Range, o query.Options, expressions ...string) map[replay.Name]map[replay.Frame][]float64 {
	t.Helper()
	rows := map[replay.Name]map[replay.Frame][]float64{}
	trace := must(query.NewTrace(t.Context(), s, ranges, expressions, o))(t)
	check(t, trace.Run(t.Context(), func(branch replay.Name, frame replay.Frame, results []float64) error {
		if rows[branch] == nil {
			rows[branch] = map[replay.Frame][]float64{}
		}
		if rows[branch][frame] != nil || rows[branch][frame+1] != nil {
			return fmt.Errorf("frame %d of %s is out of order", frame, branch)
		}
		rows[branch][frame] = results
		return nil
	}))
	return rows
}

func TestATraceOfRAMIsWhatASeekFindsAtEveryFrame(t *testing.T) {
	for _, system := range []string{"NES", "GBA", "SNES"} {
		t.Run(system, func(t *testing.T) {
			needs.FullRun(t, "it seeks to every frame on a real core")
			ctx, s, options := t.Context(), newStore(t), libretro.Options{ROM: testrom.Path(t, system)}
			fill(t, must(s.Create(ctx, "run", testrom.Open(t, options), replay.RecordOptions{KeyframeEvery: 4}))(t), 140, mashing(1))
			fork := must(s.Fork(ctx, root, 130, "fork"))(t)
			fill(t, must(s.Resume(ctx, fork, testrom.Open(t, options), replay.RecordOptions{}))(t), 20, mashing(2))
			thinned := newStore(t)
			must(replay.Sync(ctx, thinned, s, replay.SyncOptions{Thin: true}))(t)

			m := testrom.Open(t, options)
			region := m.RAM()[0]
			watches := []string{fmt.Sprintf("u32(%d)", region.Address), fmt.Sprintf("s16(%q, %d)", region.Name, testrom.Mix)}
			o := query.Options{Workers: 2, NewMachine: func() (emu.Machine, error) { return libretro.Open(options) }}
			whole := []query.Range{{Branch: fork, To: 150}}
			ofStore, ofThinned := traced(t, s, whole, o, watches...)[fork], traced(t, thinned, whole, o, watches...)[fork]
			for frame := range replay.Frame(151) {
				must(s.Play(ctx, fork, m, replay.PlayOptions{At: frame}))(t)
				ram := m.RAM()[0].Data
				want := []float64{float64(binary.LittleEndian.Uint32(ram)), float64(int16(binary.LittleEndian.Uint16(ram[testrom.Mix:])))}
				if !slices.Equal(ofStore[frame], want) || !slices.Equal(ofThinned[frame], want) {
					t.Fatalf("frame %d has %v, and thinned %v; a seek finds %v", frame, ofStore[frame], ofThinned[frame], want)
				}
			}
		})
	}
}

type counted struct {
	*toy.Machine
	steps *atomic.Int64
}

func (c counted) Step(input []byte) error {
	c.steps.Add(1)
	return c.Machine.Step(input)
}

func TestAWholeRecordingPlaysEachFrameOnce(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	fill(t, must(s.Create(ctx, "run", toy.New(64), replay.RecordOptions{}))(t), 3000, mashing(1))
	for i := range 5 {
		fork := must(s.Fork(ctx, root, replay.Frame(600*i), ""))(t)
		fill(t, must(s.Resume(ctx, fork, toy.New(64), replay.RecordOptions{}))(t), 200*i, mashing(2))
	}
	var steps atomic.Int64
	o := query.Options{Workers: 3, NewMachine: func() (emu.Machine, error) { return counted{toy.New(64), &steps}, nil }}
	rows := 0
	for _, ofBranch := range traced(t, s, query.OwnFrames(must(s.List(ctx, "run"))(t)[0]), o, "u32(0) == frame") {
		for frame, results := range ofBranch {
			if rows++; results[0] != 1 {
				t.Fatalf("the machine is not at frame %d", frame)
			}
		}
	}
	if rows != 5001 || steps.Load() != 5000 {
		t.Errorf("%d rows took %d steps", rows, steps.Load())
	}
}

// A steered machine reads its pad on every frame, and keeps only which way that moves it.
type steered struct{ *toy.Machine }

func (steered) Info() emu.Info {
	return emu.Info{Name: "steered", InputFormat: pad.Format, Buttons: []string{"up", "down"}}
}

func (s steered) Step(input []byte) error {
	in, err := pad.Decode(input)
	if in.Pads[0] == pad.Up|pad.Down {
		input = nil
	}
	return errors.Join(err, s.Machine.Step(input))
}

func TestAnIdleFrameIsNoLagWhereOppositeDirectionsCancel(t *testing.T) {
	s := newStore(t)
	idle := func(int) replay.Entry { return replay.Entry{} }
	fill(t, must(s.Create(t.Context(), "run", steered{toy.New(64)}, replay.RecordOptions{}))(t), 50, idle)
	o := query.Options{NewMachine: func() (emu.Machine, error) { return steered{toy.New(64)}, nil }}
	if found := must(query.Find(t.Context(), s, []query.Range{{Branch: root, To: 50}}, "lag", true, o))(t); len(found) > 0 {
		t.Errorf("%v are taken for lag", found)
	}
}

// lagging reads no pad on every third frame, and cannot say so.
type lagging struct{ *toy.Machine }

func (l lagging) Info() emu.Info {
	return emu.Info{Name: "lagging", InputFormat: pad.Format, Buttons: []string{"a", "up", "left"}}
}

func (l lagging) Step(input []byte) error {
	if (l.Frame()+1)%3 == 0 {
		input = nil
	}
	return l.Machine.Step(input)
}

func TestLagIsFoundOnAMachineThatCannotTellIt(t *testing.T) {
	s := newStore(t)
	fill(t, must(s.Create(t.Context(), "run", lagging{toy.New(64)}, replay.RecordOptions{}))(t), 400, mashing(1))
	o := query.Options{NewMachine: func() (emu.Machine, error) { return lagging{toy.New(64)}, nil }}
	rows := traced(t, s, []query.Range{{Branch: root, To: 400}}, o, "lag == (frame > 0 && frame % 3 == 0)", "u32(0)")[root]
	for frame := range replay.Frame(401) {
		if !slices.Equal(rows[frame], []float64{1, float64(frame)}) {
			t.Fatalf("frame %d gives %v", frame, rows[frame])
		}
	}
}

// scored records values of which some are lacking, some constant over pages, and some noise.
func scored(t *testing.T) *replay.Store {
	s, random := newStore(t), rand.New(rand.NewPCG(1, 1))
	fill(t, must(s.Create(t.Context(), "run", toy.New(64), replay.RecordOptions{KeyframeEvery: 1000}))(t), 20000, func(frame int) replay.Entry {
		values := map[string]float64{"level": float64(frame / 9000)}
		if frame < 13000 {
			values["noise"] = random.Float64() - float64(frame/4096)
		}
		if frame%7001 == 0 {
			values["big hit"] = -3
		}
		return replay.Entry{Values: values}
	})
	return s
}

func TestSkippingPagesChangesNoAnswer(t *testing.T) {
	s, random, whole := scored(t), rand.New(rand.NewPCG(2, 2)), []query.Range{{Branch: root, To: 20000}}
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var term, condition func(depth int) string
	term = func(depth int) string {
		if depth == 0 {
			return pick("level", "level", "noise", `value("big hit")`, "frame / 9000", "0", "1", "-1.5", "2")
		}
		return pick("(", "abs(", "-(") + term(depth-1) + pick(" + ", " - ", " * ", " / ") + term(random.IntN(depth)) + ")"
	}
	condition = func(depth int) string {
		if depth == 0 {
			return term(random.IntN(3)) + pick(" < ", " <= ", " > ", " >= ", " == ", " != ") + term(0)
		}
		return pick("(", "!(") + condition(depth-1) + pick(" && ", " || ", " and ", " or ") + condition(random.IntN(depth)) + ")"
	}
	for range 80 {
		source := condition(random.IntN(3))
		var want []query.Range
		check(t, must(query.NewTrace(t.Context(), s, whole, []string{source}, query.Options{}))(t).Run(t.Context(), func(_ replay.Name, frame replay.Frame, holds []float64) error {
			if n := len(want); holds[0] == 1 && n > 0 && want[n-1].To == frame-1 {
				want[n-1].To = frame
			} else if holds[0] == 1 {
				want = append(want, query.Range{Branch: root, From: frame, To: frame})
			}
			return nil
		}))
		if got := must(query.Find(t.Context(), s, whole, source, true, query.Options{}))(t); !slices.Equal(got, want) {
			t.Fatalf("%s holds in %d runs, and Find gives %d", source, len(want), len(got))
		}
		first := must(query.Find(t.Context(), s, whole, source, false, query.Options{}))(t)
		if len(first) != min(len(want), 1) || len(want) > 0 && first[0].To != want[0].From {
			t.Fatalf("%s first holds at %v", source, first)
		}
	}
}

func TestFramesThatValuesRuleOutAreNotReplayed(t *testing.T) {
	var steps atomic.Int64
	o := query.Options{NewMachine: func() (emu.Machine, error) { return counted{toy.New(64), &steps}, nil }}
	found := must(query.Find(t.Context(), scored(t), []query.Range{{Branch: root, To: 20000}}, "level == 2 && u32(0) == 19000", true, o))(t)
	if !slices.Equal(found, []query.Range{{Branch: root, From: 19000, To: 19000}}) || steps.Load() > 5000 {
		t.Errorf("it found %v in %d steps", found, steps.Load())
	}
}

func TestAMistakeIsPointedAtBeforeAnyWork(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	info := arena.New().Info()
	info.Buttons = []string{"a", "b"}
	fill(t, must(s.Create(ctx, "run", arena.New(), replay.RecordOptions{Machine: &info}))(t), 5, func(int) replay.Entry {
		return replay.Entry{Values: map[string]float64{"reward": 1}}
	})
	o := query.Options{NewMachine: func() (emu.Machine, error) { return nil, errors.New("a machine was opened") }}
	for source, words := range map[string]string{
		"reward >":                       "unexpected token",
		"u8(0) > rewrd":                  `nothing is named "rewrd"; the names are ["frame" "lag" "reward"] (1:9)`,
		"u8(0x10000 + 1) > 0":            "outside RAM: 1 bytes at address 0x10001",
		"u8(-1) > 0":                     "outside RAM",
		`u16("rom", 0) > 0`:              `at offset 0 of "rom"; the machine has "ram"`,
		`held("jump")`:                   `"jump"`,
		`held("l3")`:                     "pads with the buttons",
		"held(1)":                        "cannot use int",
		"reward":                         "not a condition",
		`"text"`:                         "neither a number nor a condition",
		"all(1..9, # > 0)":               "unknown name all",
		`let lag = 1; lag > 0`:           "no variables of its own",
		`len(repeat("x", 1000000)) > 0`:  "repeat",
		`now() > date("2000-01-01")`:     "now",
		"$env.x > 0":                     "$env",
		strings.Repeat("1+", 3000) + "1": "the limit is 4096",
	} {
		_, err := query.Find(ctx, s, []query.Range{{Branch: root, To: 5}}, source, false, o)
		if !errors.Is(err, query.ErrExpression) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.40s: got %v; want %q", source, err, words)
		}
	}
	_, err := query.Find(ctx, s, []query.Range{{Branch: root, To: 5}}, "reward in 2..100000000", false, o)
	if err == nil || !strings.Contains(err.Error(), "memory budget") {
		t.Errorf("a vast range gives %v", err)
	}
}

func TestSelectRanksBranchesThatLackWhatItNamesLast(t *testing.T) {
	branch := func(name string, frames replay.Frame, meta map[string]string, totals map[string]replay.Total) replay.BranchInfo {
		return replay.BranchInfo{Name: replay.Name{Recording: "run", Branch: name}, Frames: frames, Meta: meta, Totals: totals}
	}
	listings := []replay.Listing{{Branches: []replay.BranchInfo{
		branch("a", 60, map[string]string{"level": "9", "who": "ann", "odd": "1"}, map[string]replay.Total{"reward": {Sum: 5, Last: 1, Min: -1, Max: 4}}),
		branch("b", 120, map[string]string{"level": "10", "odd": "x"}, map[string]replay.Total{"reward": {Sum: 7, Max: 2}, "level": {Sum: 99}}),
		branch("c", 180, map[string]string{"who": "cy"}, nil),
	}}}
	for want, selections := range map[string][]query.Selection{
		"bac": {{Sort: "reward"}, {Sort: "level"}, {Sort: "sum.level"}, {Sort: "meta.level"}},
		"abc": {{}, {Sort: "reward", Reverse: true}, {Sort: "max.reward"}, {Sort: "odd"}, {Sort: `max(last["reward"], 0)`}},
		"cb":  {{Sort: "seconds", Top: 2}, {Where: "frames > 60", Reverse: true}},
		"c":   {{Where: `who startsWith "c"`}, {Sort: "who", Top: 1}},
		"a":   {{Where: "min.reward < 0 && level == 9"}, {Where: "reward == reward && int(reward) % int(5) == 0"}},
		"b":   {{Where: `odd == "x"`}},
	} {
		for _, s := range selections {
			got := ""
			for _, b := range must(query.Select(listings, s))(t) {
				got += b.Name.Branch
				if key, ok := b.Key.(float64); ok && math.IsNaN(key) {
					t.Errorf("%+v gives a key of NaN", s)
				}
			}
			if got != want {
				t.Errorf("%+v gives %q; want %q", s, got, want)
			}
		}
	}
	for where, words := range map[string]string{
		"score > 1": `nothing is named "score"`, "last.who > 1": `the names are ["level" "reward"]`, "frames": "not a condition",
		"odd > 0": "for run/b", "who > 1": "mismatched types", "int(reward) < 6": "for run/c: int cannot convert NaN",
	} {
		if _, err := query.Select(listings, query.Selection{Where: where}); !errors.Is(err, query.ErrExpression) || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v; want %q", where, err, words)
		}
	}
}

func TestValuesServeInChainsAndAsAddresses(t *testing.T) {
	s := newStore(t)
	fill(t, must(s.Create(t.Context(), "run", toy.New(64), replay.RecordOptions{}))(t), 5, func(frame int) replay.Entry {
		return replay.Entry{Values: map[string]float64{"value": float64(frame), "x speed": 1}}
	})
	o, third := query.Options{NewMachine: func() (emu.Machine, error) { return toy.New(64), nil }}, []query.Range{{Branch: root, From: 3, To: 3}}
	got := traced(t, s, third, o, "3 < value + 1 < 5", `value("x speed")`, "u8(value - 3)", "u8(value - 2)", "u8(frame / 3)",
		strings.Repeat("u8(", 60)+"1"+strings.Repeat(" * 0.0 + 1)", 60))[root][3]
	if !slices.Equal(got, []float64{1, 1, 3, 0, 0, 0}) {
		t.Errorf("got %v", got)
	}
	if _, err := query.Find(t.Context(), s, third, "u8(value / 2) > 0", false, o); err == nil || !strings.Contains(err.Error(), "whole number, and not 1.5") {
		t.Errorf("half an address gives %v", err)
	}
}

func TestAForkOwnsTheFramesThatItsParentLacks(t *testing.T) {
	fork := replay.Name{Recording: "run", Branch: "fork"}
	l := replay.Listing{Branches: []replay.BranchInfo{{Name: fork, Frames: 90, Parent: replay.Root, ForkFrame: 80}, {Name: root, Frames: 50}}}
	if got := query.OwnFrames(l); !slices.Equal(got, []query.Range{{Branch: root, To: 50}, {Branch: fork, From: 51, To: 90}}) {
		t.Errorf("got %v", got)
	}
}

func TestNestingThatDoublesTheWorkIsRefused(t *testing.T) {
	for _, level := range [][2]string{{"(", " ?: true)"}, {"(0 < ", " < 1)"}} {
		where := strings.Repeat(level[0], 60) + "true" + strings.Repeat(level[1], 60)
		if _, err := query.Select(nil, query.Selection{Where: where}); !errors.Is(err, query.ErrExpression) || !strings.Contains(err.Error(), "too deeply") {
			t.Errorf("%q gives %v", level, err)
		}
	}
}

func TestFindGivesEachBranchOnceInWhateverOrderItsRangesCome(t *testing.T) {
	s := newStore(t)
	fill(t, must(s.Create(t.Context(), "run", toy.New(64), replay.RecordOptions{}))(t), 90, mashing(1))
	fork := must(s.Fork(t.Context(), root, 60, "fork"))(t)
	want := []query.Range{{Branch: root, From: 5, To: 5}, {Branch: fork, From: 20, To: 20}}
	ranges := []query.Range{{Branch: root, To: 10}, {Branch: fork, From: 20, To: 30}, {Branch: root, From: 40, To: 50}}
	for _, ranges := range [][]query.Range{ranges, append(ranges, query.Range{Branch: fork, From: 51, To: 60})} {
		if got := must(query.Find(t.Context(), s, ranges, "frame >= 5", false, query.Options{}))(t); !slices.Equal(got, want) {
			t.Errorf("in %v it found %v, and not %v", ranges, got, want)
		}
	}
}

func TestTheExpressionForAValueGivesThatValueWhateverItsName(t *testing.T) {
	plain := []string{"reward", "x_2", "count", "sum", "len", "größe", "bits", "hash", "value"}
	odd := []string{
		"frame", "lag", "held", "u8", "int", "abs", "min", "true", "nil", "not", "in", "let", "if", "startsWith", "$env",
		"x speed", "7", "1+1", "(reward)", "reward//", "a.b", `say "hi"`, `a\n`, "★", `value("reward")`, "value reward",
	}
	s, values := newStore(t), map[string]float64{}
	for i, name := range slices.Concat(plain, odd) {
		values[name] = float64(100 + i)
	}
	fill(t, must(s.Create(t.Context(), "run", toy.New(64), replay.RecordOptions{}))(t), 1, func(int) replay.Entry { return replay.Entry{Values: values} })
	for name, want := range values {
		expression := query.ValueExpression(name)
		if slices.Contains(plain, name) && expression != name {
			t.Errorf("%s is written as %s", name, expression)
		}
		if got := traced(t, s, []query.Range{{Branch: root, From: 1, To: 1}}, query.Options{}, expression)[root][1]; got[0] != want {
			t.Errorf("%s gives %v, and the value %q is %v", expression, got, name, want)
		}
	}
}
