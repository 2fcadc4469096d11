package viewer_test

import (
	"errors"
	"fmt"
	"image/color"
	"net/url"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

// TestPage shares one browser among the tests that need one.
func TestPage(t *testing.T) {
	browser := testbrowser.Start(t)
	for _, c := range []struct {
		name string
		run  func(*fixture, testbrowser.Browser)
	}{
		{"clicks and drags show their frames", clicksAndDrags},
		{"the transport moves the playhead", transport},
		{"panels show the frame", panels},
		{"two tabs are independent", twoTabs},
		{"names and notes are text", namesAreText},
		{"a missing machine and an eviction are said", losses},
		{"imported states", importedStates},
		{"a divergence is marked", divergence},
		{"200 branches on a phone", manyBranches},
		{"following a recorder", following},
		{"playing from here", playing},
		{"running the bot from here", runningTheBot},
		{"a machine with three methods", bareMachine},
		{"sound", sound},
		{"a hidden tab pauses", hiddenTab},
		{"a branch is replaced", replacedBranch},
		{"a branch is renamed and removed", movedBranch},
		{"one press makes one branch", onePressOneBranch},
		{"menus give the keys back", menus},
		{"the RAM strip", ramStrip},
		{"times and marks as frames", moments},
		{"cards", cards},
		{"narrow windows", narrowWindows},
		{"a machine that is slow to open", slowMachine},
		{"fingers", fingers},
		{"marks", namedMarks},
		{"renaming, pinning and removing", managing},
		{"sorting, filtering and paging", listing},
		{"a verdict stays with its branch", verdicts},
		{"read-only", readOnlyPage},
		{"plots", plots},
		{"plots of a growing branch", livePlots},
		{"search", searching},
		{"the roll", roll},
		{"lag on the roll", rollLag},
		{"the roll on a phone", rollByTouch},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(newFixture(t), browser) })
	}
}

// A page is a tab that has the viewer open.
type page struct {
	*testbrowser.Tab
	f *fixture
}

// visit opens the page. It waits for an editor's first frame or error, which settles where its controls are.
func (f *fixture) visit(b testbrowser.Browser, moment string) page {
	f.Helper()
	p := page{b.Open(f.TB, f.url+moment), f}
	p.Wait("!$('#curtain')?.checkVisibility() || !$('#curtain').textContent.includes('Opening')")
	return p
}

func (p page) shows(branch string, frame replay.Frame) {
	p.f.Helper()
	p.Wait("$('#picture').dataset.branch === %q && $('#picture').dataset.frame === '%d'", branch, frame)
}

// settled waits until the picture is that of the playhead, and returns its frame.
func (p page) settled() replay.Frame {
	p.f.Helper()
	p.Wait("$('#picture').dataset.frame === $('#frame').value && $('#play').ariaLabel === 'Play'")
	return testbrowser.Eval[replay.Frame](p.Tab, "Number($('#frame').value)")
}

// says waits for a passing message. It may have gone again by the time that a slow test looks.
func (p page) says(text string) {
	p.f.Helper()
	p.Wait("$('#toast').textContent.includes(%q)", text)
}

// enter types in a field, and presses Enter.
func (p page) enter(selector, text string) {
	p.f.Helper()
	p.Fill(selector, text)
	p.Type("Enter")
}

// choose picks from a menu, whose list a test cannot click in.
func (p page) choose(selector, value string) {
	p.f.Helper()
	p.Wait("[...$(%q).options].some(o => o.value === %q)", selector, value)
	p.Run("$(%q).value = %q, $(%[1]q).dispatchEvent(new Event('change'))", selector, value)
}

// checkPicture waits for a frame, and compares it with that frame of a stored branch.
func (p page) checkPicture(branch string, frame replay.Frame, stored string) {
	p.f.Helper()
	p.shows(branch, frame)
	want := p.f.arenaAt(stored, frame).Picture()
	p.f.eventually(func() bool { return p.CanvasDiffers("#picture", want) == "" }, "the picture is that of %s@%d", stored, frame)
}

func (p page) passes(frame replay.Frame) {
	p.f.Helper()
	p.Wait("$('#picture').dataset.frame > %d", frame)
}

// onRuler returns the point that is a fraction of the way through the recording.
func (p page) onRuler(fraction float64) testbrowser.Point {
	const margin = 16
	left, right := p.At("#ruler", 0, 0.2), p.At("#ruler", 1, 0.2)
	return testbrowser.Point{X: left.X + margin + fraction*(right.X-left.X-2*margin), Y: left.Y}
}

// counts returns how many pixels of a canvas have a colour.
func (p page) counts(selector string, c color.RGBA) (n int) {
	picture := p.Canvas(selector)
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if color.RGBAModel.Convert(picture.At(x, y)) == c {
				n++
			}
		}
	}
	return n
}

// The colours of marks.
var (
	amber = color.RGBA{0xff, 0xc5, 0x55, 0xff}
	grey  = color.RGBA{0xe4, 0xe7, 0xec, 0xff}
	red   = color.RGBA{0xff, 0x61, 0x61, 0xff}
)

// marked waits until the lanes have a mark of a colour.
func (p page) marked(c color.RGBA, what string) {
	p.f.Helper()
	p.At("#lanes", 0, 0)
	p.f.eventually(func() bool { return p.counts("#lanes", c) > 0 }, "%s is marked in its lane", what)
}

func clicksAndDrags(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 600, wander)
	f.fork("game", "other", 200, 400)
	f.serve(viewer.Options{})
	p := f.visit(b, "")
	p.WaitText(".card", "2 branches")
	p.WaitText(".card .length", "0:10")
	p.WaitText("#usage-text", "of the 1 GiB cap")
	p.Wait("$('.card img').naturalWidth === %d", arena.Width)
	p.Click(".card")
	p.settled()

	p.ClickAt(p.onRuler(0.75))
	p.shows("root", 450)
	p.CheckCanvas("#picture", f.arenaAt("game", 450).Picture())

	p.Press(p.onRuler(0.9))
	p.DragTo(p.onRuler(0.5))
	p.shows("root", 300) // before the button is let go
	end := p.onRuler(0.25)
	for i := 30.0; i >= 0; i-- {
		p.DragTo(testbrowser.Point{X: end.X + 9*i, Y: end.Y - 100})
	}
	p.Release(end)
	p.shows("root", 150)
	p.CheckCanvas("#picture", f.arenaAt("game", 150).Picture())

	p.ClickAt(p.At("#lanes", 0.5, 0.7))
	p.shows("other", 300)
	p.CheckCanvas("#picture", f.arenaAt("game/other", 300).Picture())
	p.Wait("location.hash === '#game/other@300'")
	p.Run("location.hash = '#game@77'")
	p.shows("root", 77)

	p.Type("+", "+")
	p.ClickAt(p.onRuler(1))
	p.shows("root", 208) // a quarter is shown, and frame 77 stayed in its place
	p.Click(".brand[href]")
	p.WaitText(".card", "game")
	f.eventually(func() bool { return f.open.Load() == 0 }, "leaving the editor closes its machines")
}

func transport(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 6000, wander)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@100")
	p.shows("root", 100)
	p.Type("ArrowRight", "ArrowRight", "ArrowLeft")
	p.Click("#forward")
	p.shows("root", 102)
	p.Click("#back")
	p.shows("root", 101)

	p.Run("window.sounds = 0, AudioBufferSourceNode.prototype.start = () => sounds++")
	p.Type(" ")
	p.Wait("sounds > 3")
	p.passes(130)
	p.Type(">")
	p.Wait("$('#speed').value === '2'")
	p.Type(" ")
	at := p.settled()
	p.CheckCanvas("#picture", f.arenaAt("game", at).Picture())
	p.Run("sounds = 0")
	p.Click("#play")
	p.passes(at + 30)
	p.Click("#play")
	at = p.settled()
	if testbrowser.Eval[int](p.Tab, "sounds") != 0 {
		f.Error("there is sound at 2x")
	}

	release := p.Hold("r")
	p.Wait("$('#picture').dataset.frame < %d", at-20)
	release()
	p.settled()
	button := p.At("#rewind", 0.5, 0.5)
	p.Press(button)
	p.shows("root", 0)
	p.Release(button)

	p.Click("#frame")
	p.Type("5", "9", "0", "0", "Enter")
	p.shows("root", 5900)
	p.Type(">", ">", " ")
	p.shows("root", 6000)
	p.settled()
	p.Type("Home")
	p.shows("root", 0)
	p.Type("?")
	p.WaitText("#help", "Hold to rewind")
	p.Type("?")
	p.Wait("!$('#help').open")
}

func panels(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 200, func(frame replay.Frame) replay.Entry {
		e := wander(frame)
		if frame == 65 {
			e.Writes = []replay.Write{{Region: "ram", Offset: arena.AtScore, Data: []byte{0xab, 0x01}}}
			e.Decisions = []replay.Decision{{Question: "Which way?", Options: []string{"north", "south"}, Pick: 1, Note: "it is warmer"}}
		}
		return e
	})
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@150")
	p.WaitText("#decided", "frame 65")
	p.WaitText("#decisions .picked", "south")
	p.WaitText("#decisions", "it is warmer")
	p.Type("[")
	p.shows("root", 65)
	p.WaitText("#writes", "ab 01 to ram+0x0")
	p.Wait("Array.from(document.querySelectorAll('#pad .held'), e => e.dataset.button).join() === 'up'")
	p.marked(amber, "the decision")

	p.Wait("$('#bodies').rows.length === %d", len(f.arenaAt("game", 65).Bodies()))
	blank := func(queries string) int {
		p.Run("$('#draw-queries').value = %q, $('#draw-queries').dispatchEvent(new Event('change'))", queries)
		return p.counts("#overlay", color.RGBA{})
	}
	all, one, none := blank("all"), blank("2"), blank("none")
	if all >= none || one >= none || one == all {
		f.Errorf("%d pixels are clear with all queries, %d with one, and %d with none", all, one, none)
	}

	p.Click("[data-panel=ram]")
	now, before := f.arenaAt("game", 65).RAM()[0].Data, f.arenaAt("game", 64).RAM()[0].Data
	for _, offset := range []int{0, 0x40} {
		var want strings.Builder
		for i := offset; i < offset+256; i++ {
			if now[i] != before[i] {
				fmt.Fprintf(&want, "%02x", now[i])
			}
		}
		p.Wait("Array.from(document.querySelectorAll('#hex .changed'), e => e.textContent).join('') === %q", &want)
		p.Click("#address")
		p.Type("4", "0", "Enter")
	}
	p.Type("ArrowLeft")
	p.shows("root", 64)
	p.Wait("!$('#decisions').children.length && !$('#writes').children.length")
}

func twoTabs(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 6000, wander)
	f.serve(viewer.Options{})
	first, second := f.visit(b, "#game@100"), f.visit(b, "#game@3000")
	first.shows("root", 100)
	second.shows("root", 3000)
	second.Type(" ")
	second.passes(3010)
	first.Type("ArrowRight")
	first.shows("root", 101)
	first.CheckCanvas("#picture", f.arenaAt("game", 101).Picture())
	second.passes(3030)
	second.Type(" ")
	second.CheckCanvas("#picture", f.arenaAt("game", second.settled()).Picture())
	second.Close()
	f.eventually(func() bool { return f.open.Load() == 1 }, "only the first tab has a machine")
	first.Type("ArrowRight")
	first.shows("root", 102)
}

func namesAreText(f *fixture, b testbrowser.Browser) {
	const name, note = `<b id=x>"50%" & #1?`, "<i id=x>'quoted'</i>\n&amp;"
	r := must(f.store.Create(f.Context(), name, arena.New(), replay.RecordOptions{Meta: map[string]string{name: note}}))
	f.extend(r, 20, func(replay.Frame) replay.Entry {
		return replay.Entry{Decisions: []replay.Decision{{Question: note, Options: []string{note}, Note: note}}}
	})
	f.check(r.Close(f.Context()))
	f.fork(name, name, 10, 30)
	f.serve(viewer.Options{})
	p := f.visit(b, "")
	p.Wait("$('.card h2').textContent === %q && $('.card img').naturalWidth && !$('#x')", name)
	p.Click(".card")
	p.shows("root", 8)
	p.Type("ArrowDown")
	p.shows(name, 10)
	p.Click("[data-panel=branch]")
	for selector, text := range map[string]string{"#title": name, "#branches": name, "#facts": name + note, "#decisions": note + note + note} {
		p.WaitText(selector, text)
	}
	p.Wait("location.hash.endsWith('@10') && !$('#x')")
	moment := testbrowser.Eval[string](p.Tab, "location.hash")
	if must(url.PathUnescape(moment)) != "#"+name+"/"+name+"@10" {
		f.Errorf("the URL ends in %s", moment)
	}
	f.visit(b, moment).shows(name, 10)
}

func losses(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	f.fork("game", "other", 10, 20)
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return nil, errors.New("game.nes is missing") }
	f.serve(viewer.Options{})
	p := f.visit(b, "")
	p.Wait("$('.poster.blank')")
	p.Run("location.hash = '#game/other@5'")
	p.WaitText("#curtain", "cannot be played: game.nes is missing")
	p.WaitText("#input-more", "right") // the log needs no machine
	p.Wait("$('#play-here').disabled")

	f.check(f.store.Remove(f.Context(), replay.Name{Recording: "game", Branch: "other"}))
	p.WaitText("#curtain", "game/other is not in the store")
	p.ClickAt(p.At("#lanes", 0.5, 0.5))
	p.shows("root", 50)
	must(f.store.Collect(f.Context(), replay.CollectOptions{Cap: 1}))
	p.WaitText("#curtain", "game was evicted")
	p.Run("location.hash = '#absent'")
	p.WaitText("#curtain", "absent is not in the store")
}

func importedStates(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 300, wander)
	frames := []replay.Frame{60, 120, 300}
	f.check(f.store.Import(f.Context(), replay.States{Recording: "states", Frames: frames, Load: func(dst []byte, i int) ([]byte, error) {
		return f.arenaAt("game", frames[i]).Snapshot(dst)
	}}))
	f.serve(viewer.Options{})
	p := f.visit(b, "#states")
	p.shows("root", 60)
	p.Wait("$('#play-here').disabled && $('#frame').value === '60'")
	p.marked(grey, "a state")
	between := p.onRuler(0.6)
	p.Press(between)
	p.shows("root", 120)
	p.Release(between)
	p.Wait("$('#frame').value === '120'")
	p.CheckCanvas("#picture", f.arenaAt("game", 120).Picture())
	p.Type("ArrowLeft")
	p.shows("root", 60)
	p.Type(" ")
	p.shows("root", 300)
	p.settled()

	// A step that comes before the answer to a seek starts from the state that the seek is to show.
	const seekAndStep = "$('#frame').value = %d, $('#frame').onkeydown({key: 'Enter'}), $(%q).click()"
	p.Run(seekAndStep, 180, "#back")
	p.shows("root", 60)
	p.Run(seekAndStep, 10, "#forward")
	p.shows("root", 120)
}

func divergence(f *fixture, b testbrowser.Browser) {
	m := arena.New()
	r := must(f.store.Create(f.Context(), "game", m, replay.RecordOptions{}))
	f.extend(r, 99, wander)
	m.RAM()[0].Data[arena.AtScore+1]++ // behind the log's back
	f.extend(r, 200, wander)
	f.check(r.Close(f.Context()))
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@110")
	p.says("Frame 100 differs")
	p.marked(red, "the divergence")

	p = f.visit(b, "#game@150") // the keyframe at 120 hides it from a seek
	p.settled()
	p.At("#lanes", 0, 0)
	if p.counts("#lanes", red) != 0 {
		f.Error("a divergence is marked before one is found")
	}
	p.Click("#verify")
	p.says("first differs from what was recorded at frame 100")
	p.marked(red, "the divergence")
	p.Reload()
	p.marked(red, "the divergence that Verify found")
}

func manyBranches(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 400, wander)
	for i := range replay.Frame(199) {
		must(f.store.Fork(f.Context(), replay.Name{Recording: "game"}, 200+i%4*40, fmt.Sprintf("try-%03d", i)))
	}
	f.serve(viewer.Options{})
	p := f.visit(b, "#game/try-198")
	p.Resize(375, 700)
	p.shows("try-198", 280)
	p.Wait("$('#branches').length === 200 && $('#scroller').scrollTop > 0")
	p.Wait("document.documentElement.scrollWidth <= 375 && $('#picture').clientWidth >= 320")
	p.ClickAt(p.onRuler(0.25))
	p.shows("try-198", 100)
}
