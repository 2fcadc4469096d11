package refs_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *objects.Store {
	s, err := objects.Open(t.Context(), objects.FS(faultfs.New()), objects.Options{Create: true})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func target(n int) pack.Object { return pack.Object{Kind: 9, Body: fmt.Append(nil, n)} }

// commit stores the three targets that the tests use, and makes the updates.
func commit(t *testing.T, s *objects.Store, updates ...refs.Update) error {
	return s.Update(t.Context(), objects.TxOptions{}, func(tx *objects.Tx) error {
		for n := range 3 {
			_, err := tx.Put(t.Context(), target(n), pack.Hint{})
			check(t, err)
		}
		return refs.Commit(t.Context(), tx, updates...)
	})
}

func requireRefs(t *testing.T, s *objects.Store, want map[string]objects.ID, prefix string) {
	t.Helper()
	check(t, s.Read(t.Context(), func(root objects.ID) error {
		var names []string
		for ref, err := range refs.List(t.Context(), s, root, prefix) {
			if check(t, err); ref.ID != want[ref.Name] {
				t.Fatalf("%q has the wrong target", ref.Name)
			}
			names = append(names, ref.Name)
		}
		expected := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		if !slices.Equal(names, expected) {
			t.Fatalf("under %q are %v, not %v", prefix, names, expected)
		}
		last, err := refs.Last(t.Context(), s, root, prefix)
		check(t, err)
		if len(names) == 0 && last != (refs.Ref{}) || len(names) > 0 && last.Name != names[len(names)-1] {
			t.Fatalf("the last of %v is given as %q", names, last.Name)
		}
		var later []string
		for ref, err := range refs.ListFrom(t.Context(), s, root, prefix, prefix+"5") {
			check(t, err)
			later = append(later, ref.Name)
		}
		if !slices.Equal(later, slices.DeleteFunc(names, func(name string) bool { return name < prefix+"5" })) {
			t.Fatalf("from %q on are %v", prefix+"5", later)
		}
		id, err := refs.Get(t.Context(), s, root, prefix)
		if id != want[prefix] {
			t.Fatalf("%q has the wrong target", prefix)
		}
		return err
	}))
}

func TestRefsAgreeWithAMapAsTheTreeGrowsAndEmpties(t *testing.T) {
	s, random, want := open(t), rand.New(rand.NewPCG(1, 2)), map[string]objects.ID{}
	for round := range 60 {
		changes := map[string]refs.Update{}
		for range 1 << random.IntN(12) {
			u := refs.Update{Name: fmt.Sprint(random.IntN(4000))}
			if u.Old = want[u.Name]; random.IntN(50) >= round {
				u.New = target(random.IntN(3)).ID()
			}
			changes[u.Name] = u
		}
		if round == 59 {
			for name, id := range want {
				changes[name] = refs.Update{Name: name, Old: id}
			}
		}
		check(t, commit(t, s, slices.Collect(maps.Values(changes))...))
		for name, u := range changes {
			if want[name] = u.New; u.New.IsZero() {
				delete(want, name)
			}
		}
		if round%10 == 0 {
			check(t, s.Collect(t.Context(), objects.CollectOptions{}))
		}
		for _, prefix := range []string{"", "!", "~", fmt.Sprint(random.IntN(40)), fmt.Sprint(random.IntN(4000))} {
			requireRefs(t, s, want, prefix)
		}
	}
}

func TestUpdatesAreMadeAllOrNone(t *testing.T) {
	s, a, b := open(t), target(0).ID(), target(1).ID()
	check(t, commit(t, s, refs.Update{Name: "x", New: a}))
	for _, stale := range []refs.Update{{Name: "x", New: b}, {Name: "x", Old: b, New: b}, {Name: "z", Old: a}} {
		if err := commit(t, s, refs.Update{Name: "y", New: b}, stale); !errors.Is(err, refs.ErrConflict) {
			t.Errorf("%+v gave %v", stale, err)
		}
	}
	for _, bad := range [][]refs.Update{{{Name: "", New: a}}, {{Name: strings.Repeat("n", 513), New: a}}, {{Name: "y", New: a}, {Name: "y", New: a}}} {
		if commit(t, s, bad...) == nil {
			t.Errorf("%.80v was accepted", bad)
		}
	}
	requireRefs(t, s, map[string]objects.ID{"x": a}, "")
}
