// Package backendtest is the conformance suite that every writable backend passes.
package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/internal/storage/backend"
)

// A Maker returns a new location, which holds no store yet.
type Maker func(t *testing.T) backend.Location

type test struct {
	name string
	run  func(t *testing.T, l backend.Location)
}

func run(t *testing.T, fresh Maker, tests []test) {
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { tt.run(t, fresh(t)) })
	}
}

// Run checks the contract of backend.Backend.
func Run(t *testing.T, fresh Maker) {
	run(t, fresh, []test{
		{"what is absent says so", absent},
		{"an update replaces the manifest", update},
		{"an edit may use the backend", nested},
		{"racing updates lose nothing", race},
		{"files are read by range", ranges},
		{"files are listed and removed", listing},
		{"a put keeps to its limit", limit},
		{"bad names are refused", badNames},
		{"an ended context stops everything", cancelled},
	})
}

// Open opens l until the test ends.
func Open(t *testing.T, l backend.Location) backend.Backend {
	t.Helper()
	b, err := backend.Open(t.Context(), l, backend.Options{})
	Must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Is ends the test unless err wraps want.
func Is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// Says ends the test unless err's message has all of words, and err does not
// pass for the absence of a store.
func Says(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got the error %v, want one that says %q and is not fs.ErrNotExist", err, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q does not say %q", err, word)
		}
	}
}

// Set returns the edit that makes the manifest text.
func Set(text string) func([]byte) ([]byte, error) {
	return func([]byte) ([]byte, error) { return []byte(text), nil }
}

// Add returns the edit that adds a word to the manifest, unless it is there.
func Add(word string) func([]byte) ([]byte, error) {
	return func(old []byte) ([]byte, error) {
		if slices.Contains(strings.Fields(string(old)), word) {
			return nil, nil
		}
		return fmt.Appendf(nil, "%s %s", old, word), nil
	}
}

// Noise returns n bytes that are the same on every run.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// Read returns up to n bytes of a file. It is no error if there are fewer.
func Read(ctx context.Context, b backend.Backend, name string, n int) ([]byte, error) {
	f, err := b.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, n)
	if n, err = f.ReadAt(data, 0); errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// WantManifest ends the test unless b's manifest is want.
func WantManifest(t *testing.T, b backend.Backend, want string) {
	t.Helper()
	if got, err := b.Load(t.Context()); err != nil || string(got) != want {
		t.Fatalf("the manifest is %q (%v), want %q", got, err, want)
	}
}

// WantFiles ends the test unless b lists want, written as "[{name size} ...]".
func WantFiles(t *testing.T, b backend.Backend, prefix, want string) {
	t.Helper()
	if got, err := b.List(t.Context(), prefix); err != nil || fmt.Sprint(got) != want {
		t.Fatalf("List(%q) = %v (%v), want %s", prefix, got, err, want)
	}
}

func wantLimit(t *testing.T, err error, want backend.LimitError) {
	t.Helper()
	if got, ok := errors.AsType[*backend.LimitError](err); !ok || *got != want {
		t.Fatalf("got the error %v, want %v", err, &want)
	}
}

func absent(t *testing.T, l backend.Location) {
	b := Open(t, l)
	_, err := b.Load(t.Context())
	Is(t, err, fs.ErrNotExist)
	_, err = Read(t.Context(), b, "packs/a", 1)
	Is(t, err, fs.ErrNotExist)
	Must(t, b.Remove(t.Context(), "packs/a"))
	WantFiles(t, b, backend.Packs, "[]")
	WantFiles(t, b, "", "[]")
}

func update(t *testing.T, l backend.Location) {
	b, other, ctx := Open(t, l), Open(t, l), t.Context()
	Must(t, b.Update(ctx, func([]byte) ([]byte, error) { return nil, nil }))
	_, err := b.Load(ctx)
	Is(t, err, fs.ErrNotExist)

	var want []byte
	for _, next := range []string{"first", "", "a longer one", "last"} {
		Must(t, b.Update(ctx, func(old []byte) ([]byte, error) {
			if !bytes.Equal(old, want) || (old == nil) != (want == nil) {
				t.Errorf("edit was shown %#v, want %#v", old, want)
			}
			return []byte(next), nil
		}))
		WantManifest(t, other, next)
		want = []byte(next)
	}

	refusal := errors.New("refused")
	Is(t, b.Update(ctx, func([]byte) ([]byte, error) { return []byte("no"), refusal }), refusal)
	Must(t, b.Update(ctx, func([]byte) ([]byte, error) { return nil, nil }))
	Says(t, b.Update(ctx, func([]byte) ([]byte, error) { return make([]byte, backend.MaxManifest+1), nil }), "limit")
	WantManifest(t, other, "last")
	WantFiles(t, b, "", "[{manifest 4}]")
}

func nested(t *testing.T, l backend.Location) {
	b, ctx := Open(t, l), t.Context()
	Must(t, b.Put(ctx, "packs/old", []byte("old"), 0))
	Must(t, b.Update(ctx, func([]byte) ([]byte, error) {
		Must(t, b.Put(ctx, "packs/new", []byte("new"), 100))
		Must(t, b.Remove(ctx, "packs/old"))
		return Read(ctx, b, "packs/new", 3)
	}))
	WantFiles(t, b, "", "[{manifest 3} {packs/new 3}]")
}

func race(t *testing.T, l backend.Location) {
	const writers, each = 8, 4
	var g errgroup.Group
	var want []string
	for w := range writers {
		b := Open(t, l)
		for i := range each {
			word := fmt.Sprintf("%d-%d", w, i)
			want = append(want, word)
			g.Go(func() error { return b.Update(t.Context(), Add(word)) })
		}
	}
	Must(t, g.Wait())
	manifest, err := Open(t, l).Load(t.Context())
	Must(t, err)
	if got := slices.Sorted(strings.FieldsSeq(string(manifest))); !slices.Equal(got, want) {
		t.Fatalf("the manifest holds %q, want %q", got, want)
	}
}

func ranges(t *testing.T, l backend.Location) {
	const size = 5<<20 + 3
	b, data := Open(t, l), Noise(size)
	Must(t, b.Put(t.Context(), "packs/big", data, 0))
	Must(t, b.Put(t.Context(), "packs/empty", nil, 0))
	if got, err := Read(t.Context(), b, "packs/empty", 1); err != nil || len(got) != 0 {
		t.Errorf("an empty file has %q (%v)", got, err)
	}
	f, err := Open(t, l).Open(t.Context(), "packs/big")
	Must(t, err)
	defer f.Close()
	var g errgroup.Group
	for _, span := range [][2]int{{0, 0}, {0, 1}, {0, size}, {1, 1}, {70_000, 200_000}, {size - 1, 1}, {size - 2, 5}, {size, 1}, {size + 9, 1}} {
		g.Go(func() error {
			got, want := make([]byte, span[1]), data[min(span[0], size):min(span[0]+span[1], size)]
			n, err := f.ReadAt(got, int64(span[0]))
			if !bytes.Equal(got[:n], want) || errors.Is(err, io.EOF) != (len(want) < span[1]) || err != nil && !errors.Is(err, io.EOF) {
				t.Errorf("reading %d bytes from %d gave %d and the error %v, want the file's %d", span[1], span[0], n, err, len(want))
			}
			return nil
		})
	}
	Must(t, g.Wait())
	_, err = f.ReadAt(make([]byte, 1), -1)
	Says(t, err, "-1")
}

func listing(t *testing.T, l backend.Location) {
	b, ctx := Open(t, l), t.Context()
	Must(t, b.Update(ctx, Set("m")))
	for i, name := range []string{"packs/b", "packs/ab", "journals/j", "packs/a.x"} {
		Must(t, b.Put(ctx, name, Noise(i+1), 0))
	}
	WantFiles(t, b, "", "[{journals/j 3} {manifest 1} {packs/a.x 4} {packs/ab 2} {packs/b 1}]")
	WantFiles(t, b, "packs/a", "[{packs/a.x 4} {packs/ab 2}]")
	WantFiles(t, b, backend.Journals, "[{journals/j 3}]")
	Must(t, b.Remove(ctx, "packs/ab"))
	Must(t, b.Remove(ctx, "packs/ab"))
	WantFiles(t, b, backend.Packs, "[{packs/a.x 4} {packs/b 1}]")
	_, err := Read(ctx, b, "packs/ab", 1)
	Is(t, err, fs.ErrNotExist)
}

func limit(t *testing.T, l backend.Location) {
	b, ctx := Open(t, l), t.Context()
	Must(t, b.Update(ctx, Set("0123456789")))
	Must(t, b.Put(ctx, "packs/a", Noise(50), 100))
	wantLimit(t, b.Put(ctx, "packs/b", Noise(41), 100), backend.LimitError{Used: 60, Need: 41, Limit: 100})
	Must(t, b.Put(ctx, "packs/c", Noise(40), 100))
	WantFiles(t, b, backend.Packs, "[{packs/a 50} {packs/c 40}]")
}

func badNames(t *testing.T, l backend.Location) {
	b, ctx := Open(t, l), t.Context()
	Must(t, b.Update(ctx, Set("m")))
	for _, name := range []string{"", "manifest", "../x", "packs/../manifest", "packs/", "packs/a/b", "/packs/a", `packs/a\b`} {
		Says(t, b.Put(ctx, name, []byte("x"), 0), "not the name")
		Says(t, b.Remove(ctx, name), "not the name")
		_, err := b.Open(ctx, name)
		Says(t, err, "not the name")
	}
	WantFiles(t, b, "", "[{manifest 1}]")
}

func cancelled(t *testing.T, l backend.Location) {
	b := Open(t, l)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	Must(t, b.Update(ctx, Set("m")))
	Must(t, b.Put(ctx, "packs/a", []byte("a"), 0))
	f, err := b.Open(ctx, "packs/a")
	Must(t, err)
	defer f.Close()
	cancel()
	_, readErr := f.ReadAt(make([]byte, 1), 0)
	_, loadErr := b.Load(ctx)
	_, listErr := b.List(ctx, "")
	for _, err := range []error{readErr, loadErr, listErr, b.Update(ctx, Set("no")), b.Put(ctx, "packs/b", nil, 0), b.Remove(ctx, "packs/a")} {
		Is(t, err, context.Canceled)
	}
	WantFiles(t, b, "", "[{manifest 1} {packs/a 1}]")
}
