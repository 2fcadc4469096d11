package replay_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/replay"
)

// futures returns each branch's family and log, sorted. One that carries on
// another starts with it.
func (f *fixture) futures() (logs []string) {
	f.tb.Helper()
	for _, name := range f.branches() {
		h := must(f.History(f.tb.Context(), named(name)))(f.tb)
		log := []byte(h.Meta()["family"] + ":")
		for l, err := range h.Entries(f.tb.Context(), 1) {
			check(f.tb, err)
			log = fmt.Appendf(log, "%x%04x", l.Input, l.Check)
		}
		logs = append(logs, string(log))
	}
	slices.Sort(logs)
	return logs
}

// meddle does one random thing to a branch of f.
func (f *fixture) meddle(random *rand.Rand, other *fixture, fresh string) {
	ctx, t, names := f.tb.Context(), f.tb, f.branches()
	name := named(names[random.IntN(len(names))])
	resume := func(name replay.Name, meta map[string]string, frames int) {
		m := f.machine()
		r := must(f.Resume(ctx, name, m, replay.RecordOptions{Meta: meta}))(t)
		must(play(r, m, random.Uint64(), frames))(t)
		check(t, r.Close(ctx))
	}
	switch n := random.IntN(12); {
	case n < 3:
		resume(name, nil, random.IntN(40))
	case n == 3:
		at := replay.Frame(random.IntN(int(f.info(name.String()).Frames) + 1))
		resume(must(f.Fork(ctx, name, at, ""))(t), map[string]string{"family": fresh}, random.IntN(20))
	case n == 4:
		check(t, f.Move(ctx, name, replay.Name{Recording: name.Recording, Branch: fresh}))
	case n == 5:
		check(t, f.Move(ctx, named(name.Recording), named(fresh)))
	case n == 6 && len(names) > 1:
		check(t, f.Remove(ctx, name))
		must(f.Collect(ctx, replay.CollectOptions{}))(t)
	default:
		o := replay.SyncOptions{KeepBoth: random.IntN(2) == 0, Thin: random.IntN(4) == 0}
		if random.IntN(2) == 0 {
			o.Names = []replay.Name{name}
		}
		if _, err := f.sync(other, o); !errors.Is(err, replay.ErrConflict) {
			check(t, err)
		}
	}
}

func TestThreeStoresComeToAgreeAndThenMoveNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		stores := []*fixture{newFixture(t), newFixture(t), newFixture(t)}
		stores[0].record("game", 1, 40, replay.RecordOptions{})
		stores[0].push(stores[1])
		stores[0].push(stores[2])
		for step := range 40 {
			i := random.IntN(3)
			stores[i].meddle(random, stores[(i+1+random.IntN(2))%3], fmt.Sprint("n", step))
		}
		all := slices.Concat(stores[0].futures(), stores[1].futures(), stores[2].futures())
		slices.Sort(all)
		var want []string
		for i, log := range all {
			if i == len(all)-1 || !strings.HasPrefix(all[i+1], log) {
				want = append(want, log)
			}
		}
		hub := stores[0]
		hub.pull(stores[1])
		hub.pull(stores[2])
		hub.push(stores[1])
		hub.push(stores[2])
		for i, f := range stores {
			if diff := cmp.Diff(want, f.futures()); diff != "" {
				t.Fatalf("seed %d, store %d: %s", seed, i, diff)
			}
			if report := f.push(stores[(i+1)%3]); report.Bytes > 0 {
				t.Fatalf("seed %d: store %d sent more: %+v", seed, i, report)
			}
			for _, name := range f.branches() {
				line := must(f.List(t.Context(), named(name).Recording))(t)[0].Ancestry(named(name).Branch)
				if line[len(line)-1].Parent != "" {
					t.Fatalf("seed %d: %s is its own ancestor", seed, name)
				}
			}
			f.sound()
		}
	}
}
