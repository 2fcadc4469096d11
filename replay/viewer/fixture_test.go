package viewer_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

// A fixture is a store, and a viewer of it on loopback.
type fixture struct {
	testing.TB
	dir     string
	store   *replay.Store
	handler *viewer.Handler
	url     string
	// newMachine makes the viewer's machines: by default, counted arenas.
	newMachine func(replay.RecordingInfo) (emu.Machine, error)
	open       atomic.Int64 // counted arenas that are not closed
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{TB: tb, dir: tb.TempDir()}
	f.store = must(replay.Open(tb.Context(), objects.Dir(f.dir), replay.Options{Create: true}))
	tb.Cleanup(func() { f.store.Close() })
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) {
		f.open.Add(1)
		return countedArena{arena.New(), &f.open}, nil
	}
	return f
}

// serve starts the viewer, and returns the URL of its page.
func (f *fixture) serve(o viewer.Options) string {
	f.handler = viewer.New(f.store, func(_ context.Context, r replay.RecordingInfo) (emu.Machine, error) { return f.newMachine(r) }, o)
	server := httptest.NewServer(f.handler)
	f.Cleanup(func() {
		f.handler.Close()
		server.Close()
		n := f.open.Load()
		if n != 0 {
			f.Errorf("%d machines are open after Close", n)
		}
	})
	f.url = server.URL + f.handler.Path()
	return f.url
}

type countedArena struct {
	*arena.Machine
	open *atomic.Int64
}

func (m countedArena) Close() error {
	m.open.Add(-1)
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// wander is an entry that holds a different direction every 20 frames.
func wander(frame replay.Frame) replay.Entry {
	buttons := []pad.Buttons{pad.Right, pad.Down | pad.A, pad.Left, pad.Up}[frame/20%4]
	return replay.Entry{Input: pad.Input{Pads: [pad.Players]pad.Buttons{buttons}}.Append(nil)}
}

// extend records up to a frame, and makes it durable.
func (f *fixture) extend(r *replay.Recorder, to replay.Frame, entry func(replay.Frame) replay.Entry) {
	for r.Frame() < to {
		f.check(r.Step(entry(r.Frame() + 1)))
	}
	f.check(r.Flush())
}

func (f *fixture) record(name string, m emu.Machine, frames replay.Frame, entry func(replay.Frame) replay.Entry) {
	r := must(f.store.Create(f.Context(), name, m, replay.RecordOptions{}))
	f.extend(r, frames, entry)
	f.check(r.Close(f.Context()))
}

// fork forks an arena's root, and holds nothing on the fork up to a frame.
func (f *fixture) fork(recording, branch string, at, to replay.Frame) {
	name := must(f.store.Fork(f.Context(), replay.Name{Recording: recording}, at, branch))
	r := must(f.store.Resume(f.Context(), name, arena.New(), replay.RecordOptions{}))
	f.extend(r, to, func(replay.Frame) replay.Entry { return replay.Entry{} })
	f.check(r.Close(f.Context()))
}

func (f *fixture) history(name string) *replay.History {
	return must(f.store.History(f.Context(), must(replay.ParseName(name))))
}

// arenaAt returns a fresh arena, taken to a frame without the viewer.
func (f *fixture) arenaAt(name string, frame replay.Frame) *arena.Machine {
	m := arena.New()
	p := must(f.store.Play(f.Context(), must(replay.ParseName(name)), m, replay.PlayOptions{}))
	f.check(p.Seek(f.Context(), frame))
	return m
}

func (f *fixture) verify(name string) {
	f.Helper()
	report, err := f.store.Verify(f.Context(), must(replay.ParseName(name)), func() (emu.Machine, error) { return arena.New(), nil }, replay.VerifyOptions{})
	if err != nil || report.DivergedAt != 0 {
		f.Fatalf("%s does not verify: %+v, %v", name, report, err)
	}
}

func (f *fixture) eventually(holds func() bool, format string, args ...any) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("never true: " + fmt.Sprintf(format, args...))
		}
	}
}
