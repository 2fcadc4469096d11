package backendtest

import (
	"context"
	"io/fs"
	"testing"
	"time"

	"github.com/reel/reel/internal/storage/backend"
)

// RunLocal checks the contracts of backend.Backend, backend.Live and backend.Local.
func RunLocal(t *testing.T, fresh Maker) {
	RunLive(t, fresh)
	run(t, fresh, []test{
		{"a file grows by grants", grants},
		{"the reserve keeps to its limit", reserve},
		{"a wait for the lock is told of and can end", waiting},
	})
}

// OpenLocal opens l until the test ends.
func OpenLocal(t *testing.T, l backend.Location) backend.Local {
	t.Helper()
	b, ok := Open(t, l).(backend.Local)
	if !ok {
		t.Fatalf("%v is not a backend.Local", l)
	}
	return b
}

func grants(t *testing.T, l backend.Location) {
	b, ctx := OpenLocal(t, l), t.Context()
	a, err := b.Create(ctx, "journals/a")
	Must(t, err)
	write := func(text string) error {
		_, err := a.Write([]byte(text))
		return err
	}
	Says(t, write("x"), "grant")
	Must(t, a.Grow(ctx, 4, 10))
	WantFiles(t, b, "", "[{journals/a 4}]")
	Must(t, write("ab"))
	Says(t, write("cde"), "grant")
	wantLimit(t, a.Grow(ctx, 7, 10), backend.LimitError{Used: 4, Need: 7, Limit: 10})
	Says(t, a.Grow(ctx, -1, 0), "-1")
	Must(t, a.Grow(ctx, 2, 0))
	Must(t, write("cde"))
	Must(t, a.Sync())
	wantTail(t, OpenLocal(t, l), "journals/a", 1, "bcde\x00")
	Must(t, a.Close())

	_, err = b.Create(ctx, "journals/a")
	Is(t, err, fs.ErrExist)
	Is(t, b.Put(ctx, "journals/a", nil, 0), fs.ErrExist)
	wantTail(t, b, "journals/a", 0, "abcde\x00")
}

func reserve(t *testing.T, l backend.Location) {
	b, ctx := OpenLocal(t, l), t.Context()
	Must(t, b.SetReserve(ctx, 0, 100))
	Must(t, b.SetReserve(ctx, 60, 100))
	wantLimit(t, b.SetReserve(ctx, 101, 100), backend.LimitError{Used: 60, Need: 41, Limit: 100})
	WantFiles(t, b, "", "[{reserve 60}]")
	Must(t, b.SetReserve(ctx, 100, 100))
	wantLimit(t, b.Put(ctx, "packs/a", Noise(1), 100), backend.LimitError{Used: 100, Need: 1, Limit: 100})
	Must(t, b.SetReserve(ctx, 30, 10))
	WantFiles(t, b, "", "[{reserve 30}]")
	Must(t, b.SetReserve(ctx, 0, 10))
	WantFiles(t, b, "", "[]")
}

func waiting(t *testing.T, l backend.Location) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	waiter, err := backend.Open(ctx, l, backend.Options{Waiting: func(string) { cancel() }})
	Must(t, err)
	defer waiter.Close()
	Must(t, Open(t, l).Update(t.Context(), func([]byte) ([]byte, error) {
		err := waiter.Update(ctx, Set("overtaken"))
		Is(t, err, context.Canceled)
		Says(t, err, "commit lock")
		return []byte("held"), nil
	}))
	Must(t, waiter.Update(t.Context(), Add("later")))
	WantManifest(t, waiter, "held later")
}
