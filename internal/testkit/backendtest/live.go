package backendtest

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/internal/storage/backend"
)

// RunLive checks the contracts of backend.Backend and backend.Live.
func RunLive(t *testing.T, fresh Maker) {
	Run(t, fresh)
	run(t, fresh, []test{
		{"a lease has one holder", lease},
		{"racing leases exclude each other", leaseRace},
		{"looking at a lease makes no taker fail", leaseWatched},
		{"racing puts keep to their limit", limitRace},
		{"a tail starts at its offset", tail},
	})
}

// OpenLive opens l until the test ends.
func OpenLive(t *testing.T, l backend.Location) backend.Live {
	t.Helper()
	b, ok := Open(t, l).(backend.Live)
	if !ok {
		t.Fatalf("%v is not a backend.Live", l)
	}
	return b
}

// WantLeased ends the test unless Leased answers want.
func WantLeased(t *testing.T, b backend.Live, name string, want bool) {
	t.Helper()
	if got, err := b.Leased(t.Context(), name); err != nil || got != want {
		t.Fatalf("Leased(%q) = %v (%v), want %v", name, got, err, want)
	}
}

func lease(t *testing.T, l backend.Location) {
	b, other, ctx := OpenLive(t, l), OpenLive(t, l), t.Context()
	WantLeased(t, b, "a", false)
	release, err := b.Lease(ctx, "a")
	Must(t, err)
	for _, rival := range []backend.Live{b, other} {
		WantLeased(t, rival, "a", true)
		WantLeased(t, rival, "b", false)
		_, err = rival.Lease(ctx, "a")
		Is(t, err, backend.ErrBusy)
	}
	release()
	WantLeased(t, other, "a", false)

	_, err = other.Lease(ctx, "a")
	Must(t, err)
	release() // again, which must not end the other's
	WantLeased(t, b, "a", true)
	Must(t, other.Close())
	WantLeased(t, b, "a", false)
	_, err = other.Lease(ctx, "a")
	Is(t, err, fs.ErrClosed)

	_, err = b.Lease(ctx, "../a")
	Says(t, err, "not the name")
	_, err = b.Leased(ctx, "../a")
	Says(t, err, "not the name")
}

func leaseRace(t *testing.T, l backend.Location) {
	var holders atomic.Int32
	var g errgroup.Group
	for range 4 {
		b := OpenLive(t, l)
		g.Go(func() error {
			for won := 0; won < 50; runtime.Gosched() {
				release, err := b.Lease(t.Context(), "a")
				if errors.Is(err, backend.ErrBusy) {
					continue
				}
				if err != nil {
					return err
				}
				n := holders.Add(1)
				held, err := b.Leased(t.Context(), "a")
				holders.Add(-1)
				release()
				if won++; n != 1 || !held {
					return errors.Join(fmt.Errorf("with %d holders, Leased said %v", n, held), err)
				}
			}
			return nil
		})
	}
	Must(t, g.Wait())
}

func leaseWatched(t *testing.T, l backend.Location) {
	b, watcher := OpenLive(t, l), OpenLive(t, l)
	var done atomic.Bool
	var g errgroup.Group
	g.Go(func() (err error) {
		for ; err == nil && !done.Load(); runtime.Gosched() {
			_, err = watcher.Leased(t.Context(), "a")
		}
		return err
	})
	g.Go(func() error {
		defer done.Store(true)
		for range 500 {
			release, err := b.Lease(t.Context(), "a")
			if err != nil {
				return err
			}
			release()
		}
		return nil
	})
	Must(t, g.Wait())
}

func limitRace(t *testing.T, l backend.Location) {
	var g errgroup.Group
	for w := range 4 {
		b := Open(t, l)
		for i := range 8 {
			g.Go(func() error {
				err := b.Put(t.Context(), fmt.Sprintf("packs/%d-%d", w, i), Noise(1000), 10_500)
				if _, full := errors.AsType[*backend.LimitError](err); full {
					return nil
				}
				return err
			})
		}
	}
	Must(t, g.Wait())
	if files, err := Open(t, l).List(t.Context(), ""); err != nil || len(files) != 10 {
		t.Fatalf("%d files were let in (%v), want the 10 that fit", len(files), err)
	}
}

func wantTail(t *testing.T, b backend.Live, name string, offset int64, want string) {
	t.Helper()
	if got, err := b.Tail(t.Context(), name, offset); err != nil || string(got) != want {
		t.Fatalf("Tail(%q, %d) = %q (%v), want %q", name, offset, got, err, want)
	}
}

func tail(t *testing.T, l backend.Location) {
	b := OpenLive(t, l)
	_, err := b.Tail(t.Context(), "journals/a", 0)
	Is(t, err, fs.ErrNotExist)
	Must(t, b.Put(t.Context(), "journals/a", []byte("abc"), 0))
	for offset, want := range []string{"abc", "bc", "c", "", ""} {
		wantTail(t, b, "journals/a", int64(offset), want)
	}
	_, err = b.Tail(t.Context(), "journals/a", -1)
	Says(t, err, "-1")
	_, err = b.Tail(t.Context(), "../a", 0)
	Says(t, err, "not the name")
}
