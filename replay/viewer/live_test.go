package viewer_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
	"github.com/reel/reel/replay/viewer"
)

// These are the parts of TestPage in which something is being recorded.

func following(f *fixture, b testbrowser.Browser) {
	r := must(f.store.Create(f.Context(), "game", arena.New(), replay.RecordOptions{}))
	defer r.Close(f.Context())
	f.extend(r, 100, wander)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game")
	p.shows("root", 100)
	f.extend(r, 130, wander)
	p.shows("root", 130)

	p.Press(p.onRuler(0.2))
	p.DragTo(p.onRuler(0.1))
	p.Release(p.onRuler(0.1))
	at := p.settled()
	f.extend(r, 600, wander)
	p.WaitText("#length", "0:10.00")
	now := p.settled()
	if at > 60 || now != at {
		f.Errorf("dragged back to frame %d, and now at %d", at, now)
	}
	p.Click("#live")
	p.shows("root", 600)
	p.CheckCanvas("#picture", f.arenaAt("game", 600).Picture())
	f.extend(r, 610, wander)
	f.check(r.Close(f.Context()))
	p.shows("root", 610)
	p.Wait("$('#live').hidden && $('#play').ariaLabel === 'Play'")
	p.says("The recorder of root has ended, at frame 610")
}

// stop ends the tab's job, and returns the last frame of the branch that it made.
func (p page) stop(name string) replay.Frame {
	p.f.Helper()
	p.Type("Escape")
	p.Wait("$('#job').hidden")
	return p.f.history(name).Len()
}

// held lists what was held from a frame on, without repeats.
func (f *fixture) held(name string, from replay.Frame, of func(replay.Entry) []byte) string {
	var inputs []string
	for l, err := range f.history(name).Entries(f.Context(), from) {
		f.check(err)
		in := must(pad.Decode(of(l.Entry))).String()
		if in != "-" {
			inputs = append(inputs, in)
		}
	}
	return strings.Join(slices.Compact(inputs), ", ")
}

func playing(f *fixture, b testbrowser.Browser) {
	const name = "game/root-at-50-1"
	f.record("game", arena.New(), 200, wander)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@50")
	p.Wait("$('#run-bot').disabled")
	p.Click("#play-here")
	p.WaitText("#job", "You are playing root-at-50-1")
	p.passes(50) // at which Left is held already
	press := func(button string, release func()) {
		p.Wait("$('#pad .held').dataset.button === %q", button)
		release()
		p.Wait("!$('#pad .held')")
	}
	press("left", p.Hold("ArrowLeft"))
	p.Run("navigator.getGamepads = () => [null, {axes: [0, 0], buttons: [{pressed: true}]}]")
	press("b", func() { p.Run("navigator.getGamepads = () => []") })
	onScreen := p.At("#pad [data-button=up]", 0.5, 0.5)
	p.Press(onScreen)
	press("up", func() { p.Release(onScreen) })

	// Looking back holds the game, and the arrows are shortcuts again.
	p.Type("Home", "ArrowRight")
	p.shows("root-at-50-1", 1)
	p.WaitText("#job", "waits")
	p.Type("l")
	press("a", p.Hold("x"))
	p.Type("v")
	p.says("Play goes on")
	p.passes(testbrowser.Eval[replay.Frame](p.Tab, "Number($('#frame').value)") + 10)

	end := p.stop(name)
	p.shows("root-at-50-1", end)
	p.CheckCanvas("#picture", f.arenaAt(name, end).Picture())
	f.verify(name)
	got := f.held(name, 51, func(e replay.Entry) []byte { return e.Input })
	if got != "left, b, up, a" || f.history("game").Len() != 200 {
		f.Errorf("the new branch holds %q, and root has %d frames", got, f.history("game").Len())
	}
	p.Click("#verify")
	p.says("replays exactly")

	// Going back and playing again ends one branch and starts another.
	p.Type("p")
	p.passes(end + 5)
	p.Type("Home", "p")
	p.WaitText("#job", "You are playing root-at-0-1")
	h := f.history(fmt.Sprintf("game/root-at-%d-1", end))
	if h.Live() || h.Len() <= end+5 {
		f.Errorf("the branch that was left has %d frames; live: %v", h.Len(), h.Live())
	}
}

// A copycat holds what the person holds. Its rebuild stops at frame 96 until it is let go.
type copycat struct{ gate chan struct{} }

func (copycat) Name() string                                         { return "copycat" }
func (copycat) Start(context.Context, bot.Setup) (bot.Traits, error) { return bot.Traits{}, nil }

func (c copycat) Tick(ctx context.Context, t *bot.Turn) (bot.Action, error) {
	if t.Frame == 96 {
		select {
		case <-c.gate:
		case <-ctx.Done():
		}
	}
	if t.Frame != 160 {
		return bot.Action{Input: t.Human}, nil
	}
	_, err := t.Decide(ctx, "Go on?", []string{"yes"}, func(context.Context, string, []string) (int, string, error) { return 0, "why not", nil })
	return bot.Action{Input: t.Human}, err
}

func runningTheBot(f *fixture, b testbrowser.Browser) {
	const name = "game/root-at-150-1"
	f.record("game", arena.New(), 200, wander)
	gate := make(chan struct{})
	f.serve(viewer.Options{Bot: func() bot.Bot { return copycat{gate} }})
	p := f.visit(b, "#game@150")

	p.Click("#run-bot")
	p.WaitText("#job", "of 150 frames")
	p.Wait("$('#job-progress').max === 150 && $('#job-progress').value > 0")
	p.Click("#stop")
	p.Wait("$('#job').hidden && $('#branches').length === 1")

	close(gate)
	p.Click("#run-bot")
	p.WaitText("#job", "The bot is playing root-at-150-1")
	release := p.Hold("ArrowDown")
	p.Wait("$('#pad .held.human').dataset.button === 'down'")
	release()
	p.WaitText("#decisions", "why not")

	// The bot plays on while its past is looked at.
	p.Type("Home")
	p.shows("root-at-150-1", 0)
	was := f.history(name).Len()
	f.eventually(func() bool { return f.history(name).Len() > was+30 }, "the branch grows")
	p.Click("#live")
	p.passes(was + 30)

	// Unless it is paused.
	p.Type(" ")
	p.ClickAt(p.onRuler(0.05))
	p.settled()
	p.WaitText("#job", "Paused")
	p.Click("#live")
	p.WaitText("#job", "The bot is playing")

	p.shows("root-at-150-1", p.stop(name))
	f.verify(name)
	got := f.held(name, 151, func(e replay.Entry) []byte { return e.Human })
	if got != "down" {
		f.Errorf("the person is logged as holding %q", got)
	}
}

func hiddenTab(f *fixture, b testbrowser.Browser) {
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return bare{toy.New(64)}, nil }
	f.record("bare", bare{toy.New(64)}, 6000, func(replay.Frame) replay.Entry { return replay.Entry{} })
	var played atomic.Int64
	f.serve(viewer.Options{Input: func(pad.Input) []byte { played.Add(1); return nil }})
	p := f.visit(b, "#bare@10")
	p.Click("#play-here")
	p.passes(20)
	show := p.Hide()
	p.Wait("$('#job').textContent.includes('Paused')")
	p.Run("$('#frame').value = 'absent', $('#frame').onkeydown({key: 'Enter'})")
	p.says("absent") // so the server has had the pause, which was sent first
	before := played.Load()
	clock := f.visit(b, "#bare@0")
	clock.settled()
	clock.Type(" ")
	clock.passes(30)
	clock.Close()
	if since := played.Load() - before; since > 1 { // one may have been under way
		f.Errorf("%d frames were played while the tab was hidden", since)
	}
	show()
	p.Click("#play")
	f.eventually(func() bool { return played.Load() > before+10 }, "play goes on")
}

// A bare machine has none of the optional interfaces.
type bare struct{ emu.Machine }

func bareMachine(f *fixture, b testbrowser.Browser) {
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return bare{toy.New(64)}, nil }
	f.record("bare", bare{toy.New(64)}, 100, func(frame replay.Frame) replay.Entry { return replay.Entry{Input: []byte{byte(frame)}} })
	f.serve(viewer.Options{Input: func(held pad.Input) []byte { return []byte(held.String()) }})
	p := f.visit(b, "#bare@90")
	p.WaitText("#curtain", "has no picture")
	p.WaitText("#input-more", "0x5a")
	p.WaitText("#facts", "100 frames")
	p.Type(" ")
	p.shows("root", 100)
	p.Click("#play-here")
	p.WaitText("#job", "You are playing")
	defer p.Hold("x")()
	p.WaitText("#input-more", "0x61")
	end := p.stop("bare/root-at-100-1")
	l := must(f.history("bare/root-at-100-1").Entry(f.Context(), end))
	if string(l.Input) != "a" {
		f.Errorf("the last input is %q", l.Input)
	}
}
