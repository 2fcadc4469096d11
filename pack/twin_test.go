package pack

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
)

type twinned struct {
	plainSource
	twin []byte
}

func (s twinned) Twin(context.Context) ([]byte, error) { return s.twin, nil }

// withTwin returns a pack of a start state, its keyframes, a list of them and a head
// that links to that list. All but the keyframes are vital.
func withTwin(t testing.TB) (file, twin []byte, start, list, head ID) {
	s, g := newSample(t, false), newGame(1, 6000, 40)
	start = s.add(Object{Kind: kindState, Body: slices.Clone(g.state)}, Hint{Vital: true})
	list = s.add(node(0, s.play(g, start, 200)...), Hint{Vital: true})
	head = s.add(node(1, list), Hint{Vital: true})
	file = s.finish()
	twin, err := bridge{}.Twin(open(t, file), func(info Info) bool { return !info.Spare })
	if err != nil {
		t.Fatal(err)
	}
	return file, twin, start, list, head
}

func TestATwinKeepsVitalObjectsThroughAnyOneFault(t *testing.T) {
	file, twin, start, list, head := withTwin(t)
	require := func(left []byte, ids ...ID) {
		t.Helper()
		r, err := bridge{}.Open(t.Context(), twinned{plainSource{bytes.NewReader(left)}, twin}, int64(len(file)), ReaderOptions{})
		for i := 0; err == nil && i < len(ids); i++ {
			_, err = r.Get(ids[i])
		}
		if err != nil {
			t.Fatal(err)
		}
		if damage, err := r.Verify(t.Context()); len(damage) == 0 || err != nil {
			t.Fatalf("the twin hid the damage from Verify: %v", err)
		}
	}
	require(nil, start, head)
	for at := len(file) - 1; at >= 0; at -= 499 {
		damaged := slices.Clone(file)
		damaged[at]++
		require(damaged, start, list, head)
		clear(damaged[max(0, at-4095):at])
		require(damaged, start, head)
		require(file[:at], start, head)
	}
}

func TestEveryFlippedByteOfATwinIsFound(t *testing.T) {
	_, twin, _, _, _ := withTwin(t)
	for at := range twin {
		twin[at]++
		if _, err := (bridge{}).CheckTwin(twin); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("byte %d gave %v", at, err)
		}
		twin[at]--
	}
}

func FuzzTwin(f *testing.F) {
	file, twin, _, _, head := withTwin(f)
	f.Add(twin[:len(twin)-checksumSize])
	f.Fuzz(func(t *testing.T, b []byte) {
		source := twinned{plainSource{bytes.NewReader(nil)}, appendChecksum(b, 0)}
		r, err := bridge{}.Open(t.Context(), source, int64(len(file)), ReaderOptions{})
		if err != nil {
			wantRefusal(t, err)
			return
		}
		if o, err := r.Get(head); err == nil && o.ID() != head {
			t.Fatal("it gave another object")
		}
	})
}
