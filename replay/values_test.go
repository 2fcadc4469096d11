package replay_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A ledger has the values of each frame of a branch, from frame 0.
type ledger []map[string]float64

// stepValues records idle frames with values of every kind, and returns the ledger with them.
func stepValues(t *testing.T, r *replay.Recorder, past ledger, seed uint64, frames int) ledger {
	random, l := rand.New(rand.NewPCG(seed, 1)), slices.Clone(past)
	for range frames {
		values := map[string]float64{}
		if seed%3 > 0 {
			values["noise"], values["level"] = random.NormFloat64(), float64(int(seed)-len(l)/60)
		}
		if random.IntN(50) == 0 {
			values["rare "+fmt.Sprint(seed%2)] = []float64{0.5, math.Copysign(0, -1), 1 << 60, -math.MaxFloat64}[random.IntN(4)]
		}
		check(t, r.Step(replay.Entry{Values: values}))
		l = append(l, values)
	}
	return l
}

// hasValues requires exactly the ledger's values and totals.
func (f *fixture) hasValues(name string, l ledger) {
	f.tb.Helper()
	h := must(f.History(f.tb.Context(), named(name)))(f.tb)
	var totals map[string]replay.Total
	for _, key := range []string{"noise", "level", "rare 0", "rare 1"} {
		from := replay.Frame(len(l) / 3)
		got := must(h.Values(f.tb.Context(), key, 0, from))(f.tb)
		got = append(got[:from], must(h.Values(f.tb.Context(), key, from, h.Len()))(f.tb)...)
		if len(got) != len(l) {
			f.tb.Fatalf("%s has %d frames, and not %d", name, len(got), len(l))
		}
		for frame, values := range l {
			want, has := values[key]
			if has == math.IsNaN(got[frame]) || has && math.Float64bits(want) != math.Float64bits(got[frame]) {
				f.tb.Fatalf("%s has %s=%v at frame %d; want %v", name, key, got[frame], frame, values)
			}
			if !has {
				continue
			}
			total, known := totals[key]
			if !known {
				total = replay.Total{Min: want, Max: want}
			}
			if totals == nil {
				totals = map[string]replay.Total{}
			}
			totals[key] = replay.Total{Sum: max(total.Sum+want, -math.MaxFloat64), Last: want, Min: min(total.Min, want), Max: max(total.Max, want)}
		}
	}
	if !maps.Equal(h.Totals(), totals) || !maps.Equal(f.info(name).Totals, totals) {
		f.tb.Fatalf("%s has the totals %v; want %v", name, h.Totals(), totals)
	}
}

// Every entry is the same, so only the values tell the branches apart.
func TestValuesBelongToTheirFramesThroughForksSyncsAndCollection(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		ctx, f, other, random := t.Context(), newFixture(t), newFixture(t), rand.New(rand.NewPCG(seed, 0))
		r := must(f.Create(ctx, "game", f.machine(), replay.RecordOptions{KeyframeEvery: 500}))(t)
		want := map[string]ledger{"game/root": stepValues(t, r, ledger{nil}, seed, 4500)}
		check(t, r.Close(ctx))
		for i := range uint64(12) {
			names := slices.Sorted(maps.Keys(want))
			name := names[random.IntN(len(names))]
			past, at := want[name], random.IntN(len(want[name]))
			batch := must(f.Batch(ctx, replay.BatchOptions{}))(t)
			switch i % 3 {
			case 0:
				r = must(f.Resume(ctx, named(name), f.machine(), replay.RecordOptions{}))(t)
			case 1:
				fork := must(f.Fork(ctx, named(name), replay.Frame(at), ""))(t)
				past = past[:at+1]
				f.hasValues(fork.String(), past)
				r = must(f.Resume(ctx, fork, f.machine(), replay.RecordOptions{}))(t)
			case 2:
				r, past = must(batch.Fork(ctx, named(name), replay.Frame(at), "", f.machine(), replay.RecordOptions{}))(t), past[:at+1]
			}
			name = r.Name().String()
			want[name] = stepValues(t, r, past, random.Uint64N(1000), random.IntN(1500))
			check(t, r.Flush())
			f.hasValues(name, want[name])
			if random.IntN(2) == 0 { // while they are still in a journal
				at := max(len(want[name])-20, 0)
				want[must(f.Fork(ctx, r.Name(), replay.Frame(at), ""))(t).String()] = want[name][:at+1]
				must(f.sync(other, replay.SyncOptions{Thin: true}))(t)
				other.hasValues(name, want[name])
			}
			check(t, r.Close(ctx))
			check(t, batch.Close(ctx))
		}
		f.push(other)
		for _, s := range []*fixture{f, other} {
			check(t, s.Remove(ctx, named("game/root")))
			must(s.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
			s.sound()
			for name, l := range want {
				if name != "game/root" {
					s.hasValues(name, l)
				}
			}
		}
	}
}

func TestAValueThatCannotBeKeptIsRefusedAndCostsNothing(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	r := must(f.Create(ctx, "game", f.machine(), replay.RecordOptions{}))(t)
	many := map[string]float64{}
	for i := range replay.MaxValues + 1 {
		many[fmt.Sprint("n", i)] = 1
	}
	for words, values := range map[string]map[string]float64{
		`"reward" is NaN`: {"reward": math.NaN()}, `"x" is +Inf`: {"x": math.Inf(1)}, `"" cannot name`: {"": 1},
		`"a\nb" cannot name`: {"a\nb": 1}, "1 to 64 bytes": {strings.Repeat("n", 65): 1}, "limit of 256 names": many,
	} {
		wantError(t, r.Step(replay.Entry{Values: values}), nil, words)
	}
	l := stepValues(t, r, ledger{nil}, 1, 10)
	check(t, r.Close(ctx))
	f.hasValues("game", l)
}

func TestDamagedValuesCostNoFrameAndAreMendedOrLeftOut(t *testing.T) {
	t.Parallel()
	ctx, fsys := t.Context(), faultfs.New()
	good := fixtureAt(t, objects.FS(fsys), replay.Options{})
	r := must(good.Create(ctx, "game", good.machine(), replay.RecordOptions{KeyframeEvery: 5000}))(t)
	l := stepValues(t, r, ledger{nil}, 1, 10000)
	check(t, r.Close(ctx))
	must(good.Collect(ctx, replay.CollectOptions{Repack: true}))(t)
	path, data := largest(t, fsys, "packs")
	damaged := fsys.Clone()
	data[len(data)/2]++ // the noise is most of the pack
	check(t, afero.WriteFile(damaged, path, data, 0o600))

	f := fixtureAt(t, objects.FS(damaged.Clone()), replay.Options{})
	_, err := must(f.History(ctx, named("game")))(t).Values(ctx, "noise", 0, 10000)
	wantError(t, err, replay.ErrCorrupt, "the values of game/root")
	if p := must(f.Fsck(ctx, nil))(t).Problems; len(p) != 2 || p[1].What != "values" || p[1].Lost {
		t.Errorf("fsck found %+v", p)
	}
	must(good.sync(f, replay.SyncOptions{Repair: true}))(t)
	f.sound()
	f.hasValues("game", l)

	f, report := recovered(t, damaged)
	lost := 0
	for frame, v := range must(must(f.History(ctx, named("game")))(t).Values(ctx, "noise", 0, 10000))(t) {
		if frame > 0 && math.IsNaN(v) {
			lost++
		} else if frame > 0 && v != l[frame]["noise"] {
			t.Fatalf("frame %d has %v", frame, v)
		}
	}
	if lost == 0 || lost > 4096 || !slices.ContainsFunc(report.Lost, func(p replay.Problem) bool { return p.What == "values" }) {
		t.Errorf("%d values are lost, and the recovery reports %+v", lost, report.Lost)
	}
}

func TestValuesCostWhatChanges(t *testing.T) {
	t.Parallel()
	const frames = 40_000
	sizeWith := func(every int) float64 {
		f, random := newFixture(t), rand.New(rand.NewPCG(1, 1))
		r := must(f.Create(t.Context(), "game", f.machine(), replay.RecordOptions{KeyframeEvery: frames}))(t)
		var values map[string]float64
		for i := range frames {
			if every > 0 && i%every == 0 {
				values = map[string]float64{"reward": random.NormFloat64()}
			}
			check(t, r.Step(replay.Entry{Values: values}))
		}
		check(t, r.Close(t.Context()))
		must(f.Collect(t.Context(), replay.CollectOptions{}))(t)
		return float64(f.size()) / frames
	}
	none := sizeWith(0)
	slow, noise := sizeWith(60)-none, sizeWith(1)-none
	t.Logf("bytes a frame: %.3f for a change a second, %.3f for noise", slow, noise)
	if slow > 0.2 || noise > 8.5 {
		t.Error("that is too much")
	}
}
