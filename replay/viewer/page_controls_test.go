package viewer_test

import (
	"bytes"
	"encoding/binary"
	"image/color"
	"strings"
	"sync"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

// These are the parts of TestPage about keys, pointers, fingers and sound.

func sound(f *fixture, b testbrowser.Browser) {
	const frames = 3000
	f.record("game", arena.New(), frames, wander)
	var all []byte
	m := arena.New()
	for frame := range replay.Frame(frames) {
		f.check(wander(frame + 1).Apply(m))
		samples, _ := m.Sound()
		all = must(binary.Append(all, binary.LittleEndian, samples))
	}
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@1")
	p.settled()
	p.Run(`window.heard = [], (({connect, start}) => Object.assign(AudioBufferSourceNode.prototype, {
		connect(to) { this.audible = to === this.context.destination; return connect.call(this, to); },
		start(when) {
			const [left, right] = [0, 1].map(channel => this.buffer.getChannelData(channel));
			if (this.audible && left.some(Boolean)) heard.push(Array.from(left).flatMap((sample, i) => [sample * 32768, right[i] * 32768]));
			start.call(this, when);
		},
	}))(AudioBufferSourceNode.prototype)`)
	p.Type(" ")
	p.Wait("heard.length >= 5")
	p.Type("m")
	heard := testbrowser.Eval[[][]int16](p.Tab, "heard.splice(0)")
	for i, samples := range heard { // a slow browser skips frames, so pieces may be missing between these
		var found bool
		_, all, found = bytes.Cut(all, must(binary.Append(nil, binary.LittleEndian, samples)))
		if !found {
			f.Fatalf("piece %d of the sound, with %d samples, is not what the game made after the piece before", i, len(samples))
		}
	}
	p.Type("Home")
	p.shows("root", 0)
	p.Type(" ")
	p.passes(90)
	if n := testbrowser.Eval[int](p.Tab, "heard.length"); n > 0 {
		f.Errorf("%d pieces of sound were played while muted", n)
	}
}

func onePressOneBranch(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 200, wander)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@50")
	p.DoubleClick("#play-here")
	p.passes(60)
	p.stop("game/root-at-50-1")

	p.Run("location.hash = '#game@70'")
	p.shows("root", 70)
	p.Run("$('#edit-inputs').focus()")
	p.Type("Tab", "Enter")
	p.passes(80)
	p.Type(" ")
	p.WaitText("#job", "Paused: root-at-70-1")
	p.stop("game/root-at-70-1")
	if got := f.branches("game"); got != "root root-at-50-1 root-at-70-1" {
		f.Errorf("the branches are %s", got)
	}
}

func menus(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 200, wander)
	f.fork("game", "other", 50, 100)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@10")
	p.settled()
	peek := func(menu string) {
		p.Click(menu)
		p.Wait("$(%q).matches(':open')", menu)
		p.Type("Escape")
		p.Wait("!$(%q).matches(':open')", menu)
	}
	peek("#branches")
	p.Type("ArrowRight")
	p.shows("root", 11)
	p.Click("#speed") // and pick what it has already
	p.Wait("$('#speed').matches(':open')")
	p.Type("Enter")
	p.Wait("!$('#speed').matches(':open')")
	p.Type("ArrowRight")
	p.shows("root", 12)

	p.Click("#play-here")
	p.WaitText("#job", "You are playing")
	peek("#speed")
	defer p.Hold("ArrowUp")()
	p.Wait("$('#pad .held').dataset.button === 'up' && $('#speed').value === '1'")
}

// A still machine's RAM changes only by writes.
type stillMachine struct{ *toy.Machine }

func (stillMachine) Step([]byte) error { return nil }

func ramStrip(f *fixture, b testbrowser.Browser) {
	const size, changed = 128 << 10, 0x103a7 // far into its part of the strip, which has 1 KiB
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return stillMachine{toy.New(size)}, nil }
	f.record("game", stillMachine{toy.New(size)}, 5, func(frame replay.Frame) replay.Entry {
		return replay.Entry{Writes: []replay.Write{{Region: toy.Region, Offset: changed, Data: []byte{0xa0 + byte(frame)}}}}
	})
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@3")
	p.ClickAt(p.At("#changes", 64.5/128, 0.5))
	p.WaitText("#hex .changed.sought", "a3")
	p.Click("#hex .sought")
	p.WaitText(".legend", "u8(0x103a7)163")
}

func moments(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 6000, wander)
	f.check(f.store.SetMark(f.Context(), replay.Name{Recording: "game"}, replay.Mark{Name: "the boss", Frame: 77}))
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@30s")
	p.shows("root", 1800)
	for text, frame := range map[string]replay.Frame{"1:30": 5400, "10s": 600, "-1s": 5940, "the boss": 77, "1,200": 1200, "end": 6000} {
		p.enter("#frame", text)
		p.shows("root", frame)
	}
	p.enter("#frame", "2h")
	p.says("is past the end")
	p.Run("location.hash = '#game@the%%20boss'")
	p.shows("root", 77)
	p = f.visit(b, "#game@nowhere")
	p.says(`"nowhere" is not a moment`)
	p.shows("root", 0)
}

func cards(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 300, wander)
	f.fork("game", "longer", 100, 900)
	f.serve(viewer.Options{})
	p := f.visit(b, "")
	p.WaitText(".card .length", "0:05")
	p.Fill("#filter", "<none>")
	p.WaitText("#library-note", "No recording has “<none>”")
	p.Fill("#filter", "gam")
	p.Click(".card")
	p.checkPicture("root", p.settled(), "game")
	p.WaitText("#length", "0:05")
	if p.counts("#picture", color.RGBA{A: 0xff}) == arena.Width*arena.Height {
		f.Error("the picture is black")
	}
}

// deciding is wander with a decision every 100 frames.
func deciding(frame replay.Frame) replay.Entry {
	e := wander(frame)
	if frame%100 == 0 {
		e.Decisions = []replay.Decision{{Question: "Go on?", Options: []string{"yes"}}}
	}
	return e
}

// reaches requires that elements are within the page's width, and that nothing lies over them.
func (p page) reaches(selectors ...string) {
	p.f.Helper()
	for _, selector := range selectors {
		left, right := p.At(selector, 0.1, 0.5), p.At(selector, 0.9, 0.5)
		p.Wait("[%v, %v].every(x => $(%q).contains(document.elementFromPoint(x, %v)))", left.X, right.X, selector, left.Y)
	}
}

func narrowWindows(f *fixture, b testbrowser.Browser) {
	long := strings.Repeat("long-", 24) + "end"
	f.record(long, arena.New(), 600, deciding)
	f.fork(long, long, 500, 600)
	f.serve(viewer.Options{})
	p := f.visit(b, "#"+long+"/"+long+"@150")
	p.WaitText("#decided", "frame 100") // its panel may come after the frame, and moves the tabs down
	p.Click("[data-panel=branch]")
	for _, width := range []int64{1080, 900, 860, 830, 600, 320} {
		p.Resize(width, 720)
		p.Wait("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", width)
		p.reaches("#zoom", "#length", "#mute", "#next-decision", "#play-here", "#show-help", "#facts dd", "#recording-facts dd")
		p.Wait("[$('#facts dd'), $('#recording-facts dd')].every(e => e.textContent === %q && e.scrollWidth <= e.clientWidth)", long)
	}
}

// Which tabs there are depends on the machine, so any that were shown before it had opened would move.
func slowMachine(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	opens := make(chan struct{})
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) {
		<-opens
		return arena.New(), nil
	}
	f.serve(viewer.Options{})
	open := sync.OnceFunc(func() { close(opens) })
	defer open()
	p := page{b.Open(f.TB, f.url+"#game@50"), f}
	p.WaitText("#curtain", "Opening")
	if testbrowser.Eval[bool](p.Tab, "$('[data-panel=list]').checkVisibility()") {
		f.Error("a tab is shown before its place is known")
	}
	open()
	p.Click("[data-panel=list]")
	p.WaitText("#list", "root")
}

func fingers(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 600, deciding)
	f.fork("game", "other", 100, 600)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@150")
	p.Phone()
	p.shows("root", 150)
	p.Tap("#next-decision")
	p.shows("root", 200)
	p.Tap("#last-decision")
	p.shows("root", 100)
	p.Touch(p.onRuler(0.5), p.onRuler(0.5))
	p.shows("root", 300)
	p.Touch(p.onRuler(0.5), p.onRuler(0.25))
	p.shows("root", 150)
	zoom := p.At("#zoom", 0.5, 0.5)
	p.Touch(zoom, zoom)
	p.Wait("!$('#pan').classList.contains('whole')")

	p.Tap("[data-panel=ram]")
	p.Tap("#ram-down")
	p.WaitText("#hex .address", "0080")
	hex := p.At("#hex", 0.5, 0.2)
	p.Touch(hex, testbrowser.Point{X: hex.X, Y: hex.Y + 4*16 + 8})
	p.WaitText("#hex .address", "0040")
	p.Wait("!$('.plot')")

	// These come last, and each in a tab of its own, since a page may go on moving after a swipe.
	for _, selector := range []string{"#lanes", "#ruler"} {
		p := f.visit(b, "#game@150")
		p.Phone()
		p.shows("root", 150)
		from := p.At(selector, 0.8, 0.7)
		p.Run("window.scrolled = scrollY")
		p.Touch(from, testbrowser.Point{X: from.X + 5, Y: from.Y - 150})
		p.Wait("scrollY > scrolled + 50")
		if got := testbrowser.Eval[string](p.Tab, "$('#branches').value + '@' + $('#frame').value"); got != "root@150" {
			f.Errorf("scrolling on %s went to %s", selector, got)
		}
	}
}
