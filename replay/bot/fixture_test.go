package bot_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// must returns v, or ends the test: must(f())(t).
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

// wantError requires an error that wraps target, unless that is nil, and holds the words.
func wantError(tb testing.TB, err, target error, words string) {
	tb.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), words) {
		tb.Fatalf("got the error %v; want %v with %q", err, target, words)
	}
}

// A fixture is a store in memory, with one recording whose branches are named alone.
type fixture struct {
	*replay.Store
	tb      testing.TB
	machine func() emu.Machine
}

// newFixture records on toys that snapshots disturb, which is the harder case.
func newFixture(tb testing.TB) *fixture {
	s := must(replay.Open(tb.Context(), objects.FS(faultfs.New()), replay.Options{Create: true}))(tb)
	tb.Cleanup(func() { _ = s.Close() })
	return &fixture{s, tb, func() emu.Machine { return newToy() }}
}

func newToy() *toy.Machine {
	m := toy.New(256)
	m.Disturbs = true
	return m
}

func branch(name string) replay.Name { return replay.Name{Recording: "run", Branch: name} }

func seed(n uint64) bot.Options { return bot.Options{Seed: &n} }

func (f *fixture) create(b bot.Bot, o bot.Options) *bot.Driver {
	f.tb.Helper()
	return f.closing(must(bot.Create(f.tb.Context(), f.Store, "run", f.machine(), b, o))(f.tb))
}

func (f *fixture) resume(name string, b bot.Bot, o bot.Options) *bot.Driver {
	f.tb.Helper()
	return f.closing(must(bot.Resume(f.tb.Context(), f.Store, branch(name), f.machine(), b, o))(f.tb))
}

func (f *fixture) closing(d *bot.Driver) *bot.Driver {
	f.tb.Cleanup(func() { _ = d.Close(context.Background()) })
	return d
}

// fork forks a branch and resumes the fork.
func (f *fixture) fork(from string, at replay.Frame, b bot.Bot, o bot.Options) *bot.Driver {
	f.tb.Helper()
	return f.resume(must(f.Fork(f.tb.Context(), branch(from), at, ""))(f.tb).Branch, b, o)
}

func (f *fixture) rebuild(d *bot.Driver) bot.Progress {
	f.tb.Helper()
	return must(d.Rebuild(f.tb.Context(), 1<<40))(f.tb)
}

// play records up to a frame, with a human who holds something now and then. It
// closes the driver and returns the name of its branch.
func (f *fixture) play(d *bot.Driver, to replay.Frame) string {
	f.tb.Helper()
	for r := d.Recorder(); r.Frame() < to; {
		var human []byte
		if r.Frame()%100 > 90 {
			human = []byte{0x40}
		}
		check(f.tb, d.Step(f.tb.Context(), human))
	}
	check(f.tb, d.Close(f.tb.Context()))
	return d.Recorder().Name().Branch
}

func (f *fixture) history(name string) *replay.History {
	f.tb.Helper()
	return must(f.History(f.tb.Context(), branch(name)))(f.tb)
}

// log returns a branch's entries, once it has verified.
func (f *fixture) log(name string) (log []replay.Logged) {
	f.tb.Helper()
	newMachine := func() (emu.Machine, error) { return f.machine(), nil }
	if report := must(f.Verify(f.tb.Context(), branch(name), newMachine, replay.VerifyOptions{}))(f.tb); report.DivergedAt != 0 {
		f.tb.Fatalf("%s diverges at frame %d", name, report.DivergedAt)
	}
	for l, err := range f.history(name).Entries(f.tb.Context(), 1) {
		log = append(log, must(l, err)(f.tb))
	}
	return log
}

// repeats forks a branch, and requires that a fresh bot is rebuilt without a
// difference and then records the same future.
func (f *fixture) repeats(name string, at replay.Frame, b bot.Bot) bot.Progress {
	f.tb.Helper()
	want := f.log(name)
	d := f.fork(name, at, b, bot.Options{})
	p := f.rebuild(d)
	if !p.Done() || p.End != at || p.DiffersAt != 0 {
		f.tb.Fatalf("the rebuild at frame %d gave %+v", at, p)
	}
	got := f.log(f.play(d, replay.Frame(len(want))))
	for i := range want {
		if !reflect.DeepEqual(want[i], got[i]) {
			f.tb.Fatalf("a fork of %s at frame %d has another future (-first +again):\n%s", name, at, cmp.Diff(want[i], got[i]))
		}
	}
	return p
}

// A hoarder mixes all that it is ever shown into what it does, so any slip in a
// rebuild changes its future.
type hoarder struct {
	name   string
	traits bot.Traits
	// mood sways its live decisions, and is the unrepeatable part.
	mood int
	// change, if set, alters what it does.
	change func(*bot.Turn, *bot.Action)

	random               rand.PCG
	ticks, asked, closed int
}

func (h *hoarder) Name() string { return "hoarder" + h.name }

func (h *hoarder) Start(_ context.Context, s bot.Setup) (bot.Traits, error) {
	h.random.Seed(s.Seed, uint64(len(s.Meta["style"])+len(s.Attachments["map"])))
	return h.traits, nil
}

func (h *hoarder) mix(n uint64) { h.random.Seed(h.random.Uint64(), n) }

func (h *hoarder) Tick(ctx context.Context, t *bot.Turn) (a bot.Action, _ error) {
	if h.ticks++; t.NewSeed {
		h.mix(t.Seed)
	}
	if t.NewMeta {
		h.mix(uint64(len(t.Meta["style"])))
	}
	h.mix(uint64(t.RAM[0].Data[8]) + uint64(len(t.Human))<<8 + uint64(len(t.Meta))<<16)
	for h.random.Uint64()%8 == 0 {
		d, err := t.Decide(ctx, "which?", []string{"a", "b", "c"}, func(context.Context, string, []string) (int, string, error) {
			h.asked++
			return (int(t.Frame) + h.mood) % 3, strings.Repeat("hm", h.mood), nil
		})
		if err != nil {
			return a, err
		}
		h.mix(uint64(d.Pick + 3*len(d.Note)))
	}
	n := h.random.Uint64()
	a = bot.Action{Input: []byte{byte(n)}, Meta: map[string]string{"score": fmt.Sprint(t.Frame / 10)}}
	if n>>8%10 == 0 {
		a.Writes = []replay.Write{{Region: toy.Region, Offset: 16, Data: []byte{byte(n >> 16)}}}
	}
	if h.change != nil {
		h.change(t, &a)
	}
	return a, nil
}

func (h *hoarder) Save(context.Context) ([]byte, error) { return h.random.MarshalBinary() }

func (h *hoarder) Load(_ context.Context, data []byte) error {
	if h.change != nil {
		return bot.ErrSaveRefused
	}
	return h.random.UnmarshalBinary(data)
}

func (h *hoarder) Close() error {
	h.closed++
	return nil
}
