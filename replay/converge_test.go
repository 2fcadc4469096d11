package replay_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

var convergeSeeds = flag.Uint64("seeds", 8, "how many seeds the test of three stores runs")

// A trio is three stores, and a model of what each should hold. A branch's metadata names
// its family, and its "future" is that and its log as text. One that carries on another starts with it.
type trio struct {
	t      *testing.T
	random *rand.Rand
	stores [3]*fixture
	keys   [3]map[replay.Name]map[string]setting
	step   int
	// recorded and removed are the futures that any store has ever recorded or removed.
	recorded, removed []string
	met               map[string]int // how often each thing worth testing has happened
}

// A setting is the last change to a key.
type setting struct {
	value string
	step  int
}

func newTrio(t *testing.T, seed uint64, met map[string]int) *trio {
	w := &trio{t: t, random: rand.New(rand.NewPCG(seed, 0)), met: met}
	var ticks atomic.Int64
	o := replay.Options{Now: func() time.Time { return time.Unix(1e9, 0).Add(time.Duration(ticks.Add(1)) * time.Millisecond) }}
	for i := range w.stores {
		w.stores[i], w.keys[i] = fixtureAt(t, objects.FS(faultfs.New()), o), map[replay.Name]map[string]setting{}
	}
	return w
}

func (w *trio) future(i int, name replay.Name) string {
	h := must(w.stores[i].History(w.t.Context(), name))(w.t)
	log := []byte(h.Meta()["family"] + ":")
	for l, err := range h.Entries(w.t.Context(), 1) {
		check(w.t, err)
		log = fmt.Appendf(log, "%x%04x ", l.Input, l.Check)
	}
	return string(log)
}

func (w *trio) names(i int) []replay.Name {
	var names []replay.Name
	for _, name := range w.stores[i].branches() {
		names = append(names, named(name))
	}
	return names
}

func anyCarriesOn(futures []string, future string) bool {
	return slices.ContainsFunc(futures, func(f string) bool { return strings.HasPrefix(f, future) })
}

// record plays on a recorder that the options have begun, sets or removes a key, and closes it.
func (w *trio) record(i int, r *replay.Recorder, o replay.RecordOptions) {
	keys := w.keys[i][r.Name()]
	for key, value := range o.Meta {
		keys[key] = setting{value, w.step}
	}
	for range w.random.IntN(2) * w.random.IntN(20) {
		check(w.t, r.Step(replay.Entry{Input: fmt.Append(nil, w.step)}))
	}
	key, value := fmt.Sprint("k", w.random.IntN(3)), fmt.Sprint(w.step)
	if keys[key].value != "" && w.random.IntN(3) == 0 {
		value = ""
	}
	if w.random.IntN(3) > 0 {
		check(w.t, r.SetMeta(key, value))
		keys[key] = setting{value, w.step}
	}
	check(w.t, r.Close(w.t.Context()))
	w.recorded = append(w.recorded, w.future(i, r.Name()))
}

// meddle does one random thing in a store.
func (w *trio) meddle(i int) {
	w.step++
	t, ctx, f, names, fresh := w.t, w.t.Context(), w.stores[i], w.names(i), fmt.Sprint("n", w.step)
	o := replay.RecordOptions{Meta: meta{"family": fresh}}
	n := w.random.IntN(24)
	if len(names) == 0 || n == 0 {
		r := must(f.Create(ctx, fresh, f.machine(), o))(t)
		w.keys[i][r.Name()] = map[string]setting{}
		w.record(i, r, o)
		return
	}
	name := names[w.random.IntN(1+w.random.IntN(len(names)))] // the stores often meet on the first few
	switch {
	case n < 8:
		o.Meta = []meta{nil, {"k0": fresh}}[w.random.IntN(2)]
		w.record(i, must(f.Resume(ctx, name, f.machine(), o))(t), o)
	case n < 10:
		fork := must(f.Fork(ctx, name, replay.Frame(w.random.IntN(int(f.info(name.String()).Frames)+1)), ""))(t)
		w.keys[i][fork] = map[string]setting{}
		for key, value := range f.info(fork.String()).Meta {
			w.keys[i][fork][key] = setting{value: value}
		}
		w.record(i, must(f.Resume(ctx, fork, f.machine(), o))(t), o)
	case n == 10:
		w.move(i, name, replay.Name{Recording: name.Recording, Branch: fresh})
	case n == 11:
		w.move(i, named(name.Recording), named(fresh))
	case n < 14:
		w.remove(i, name)
	case n == 14 && w.random.IntN(2) == 0:
		w.remove(i, named(name.Recording))
	default:
		o := replay.SyncOptions{KeepBoth: w.random.IntN(3) > 0, Thin: w.random.IntN(4) == 0, Prune: w.random.IntN(2) == 0}
		if w.random.IntN(4) == 0 {
			o.Names = []replay.Name{name}
		}
		w.sync((i+1+w.random.IntN(2))%3, i, o)
	}
}

func within(name, what replay.Name) bool { return name == what || named(name.Recording) == what }

func (w *trio) move(i int, from, to replay.Name) {
	for _, name := range w.names(i) {
		if within(name, from) {
			moved := to
			if to.Branch == "" {
				moved.Branch = name.Branch
			}
			w.keys[i][moved] = w.keys[i][name]
			delete(w.keys[i], name)
		}
	}
	check(w.t, w.stores[i].Move(w.t.Context(), from, to))
}

func (w *trio) remove(i int, what replay.Name) {
	for _, name := range w.names(i) {
		if within(name, what) {
			w.removed = append(w.removed, w.future(i, name))
			delete(w.keys[i], name)
		}
	}
	check(w.t, w.stores[i].Remove(w.t.Context(), what))
	must(w.stores[i].Collect(w.t.Context(), replay.CollectOptions{}))(w.t)
}

// sync syncs two stores, checks all that the receiver holds then, and reports whether anything moved.
func (w *trio) sync(to, from int, o replay.SyncOptions) bool {
	before := map[replay.Name]string{}
	for _, name := range w.names(to) {
		before[name] = w.future(to, name)
	}
	report, err := w.stores[from].sync(w.stores[to], o)
	if o.KeepBoth || !errors.Is(err, replay.ErrConflict) {
		check(w.t, err)
	}
	w.met["conflict"] += len(report.Conflicts)
	for _, b := range report.Branches {
		w.met[string(b.Result)]++
		switch b.Result {
		case replay.SyncRemoved:
			if !o.Prune || !anyCarriesOn(w.removed, before[b.To]) {
				w.t.Fatalf("step %d pruned %s, with frames that nobody had removed", w.step, b.To)
			}
			delete(before, b.To)
			delete(w.keys[to], b.To)
		case replay.SyncDiverged, replay.SyncGained:
		default:
			w.arrived(to, from, b)
		}
	}
	for name, future := range before {
		if !strings.HasPrefix(w.future(to, name), future) {
			w.t.Fatalf("step %d cost %s frames: %+v", w.step, name, report)
		}
	}
	w.requireKeys(to)
	return report.Bytes > 0
}

func (w *trio) arrived(to, from int, b replay.SyncedBranch) {
	if !strings.HasPrefix(w.future(to, b.To), w.future(from, b.From)) {
		w.t.Fatalf("step %d did not bring all frames: %+v", w.step, b)
	}
	if w.keys[to][b.To] == nil {
		w.keys[to][b.To] = map[string]setting{}
	}
	for key, theirs := range w.keys[from][b.From] {
		if ours, had := w.keys[to][b.To][key]; !had || theirs.step > ours.step {
			w.keys[to][b.To][key] = theirs
		}
	}
}

func (w *trio) requireKeys(i int) {
	got, want := map[replay.Name]meta{}, map[replay.Name]meta{}
	for _, name := range w.names(i) {
		got[name] = w.stores[i].info(name.String()).Meta
	}
	for name, keys := range w.keys[i] {
		want[name] = meta{}
		for key, s := range keys {
			want[name][key] = s.value
		}
		maps.DeleteFunc(want[name], func(_, value string) bool { return value == "" })
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("after step %d, store %d: %s", w.step, i, diff)
	}
}

// settle has each store sync to the others until nothing moves.
func (w *trio) settle(prune bool) {
	for round, moved := 0, true; moved; round++ {
		if round > 3 {
			w.t.Fatal("the stores do not come to rest")
		}
		moved = false
		for n := range 6 {
			moved = w.sync((n/2+1+n%2)%3, n/2, replay.SyncOptions{KeepBoth: true, Prune: prune}) || moved
		}
	}
}

// contents returns each future of a store with its metadata, sorted.
func (w *trio) contents(i int) (all []string) {
	for _, name := range w.names(i) {
		line := must(w.stores[i].List(w.t.Context(), name.Recording))(w.t)[0].Ancestry(name.Branch)
		if line[len(line)-1].Parent != "" {
			w.t.Fatalf("%s is its own ancestor", name)
		}
		all = append(all, fmt.Sprint(w.future(i, name), line[0].Meta))
	}
	slices.Sort(all)
	return all
}

func TestThreeStoresComeToAgreeAndLoseNothingThatWasNotRemoved(t *testing.T) {
	t.Parallel()
	met := map[string]int{}
	for seed := range *convergeSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newTrio(t, seed, met)
			w.meddle(0)
			w.settle(false)
			for range 60 {
				w.meddle(w.random.IntN(3))
			}
			w.settle(seed%2 == 0)
			all := w.contents(0)
			for i, f := range w.stores {
				if diff := cmp.Diff(all, w.contents(i)); diff != "" {
					t.Fatalf("store %d: %s", i, diff)
				}
				f.sound()
			}
			for _, future := range w.recorded {
				if !anyCarriesOn(all, future) && !anyCarriesOn(w.removed, future) {
					t.Fatalf("%s is lost", future)
				}
			}
		})
	}
	t.Log(met)
	for _, what := range []string{"conflict", "kept", "diverged", "removed", "gained"} {
		if met[what] == 0 {
			t.Errorf("no sync gave %q, so the test shows little", what)
		}
	}
}
