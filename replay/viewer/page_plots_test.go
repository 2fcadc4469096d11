package viewer_test

import (
	"fmt"
	"image/color"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

// These are the parts of TestPage about plots and search.

var (
	blue   = color.RGBA{0x6e, 0xa8, 0xff, 0xff}
	violet = color.RGBA{0xd4, 0x9c, 0xff, 0xff}
	green  = color.RGBA{0x5a, 0xd1, 0x9a, 0xff}
)

const oddName = "<b id=x>"

// valued is wander with two values: the frame's number, and one that is 0 but at frame 1500.
func valued(frame replay.Frame) replay.Entry {
	e := wander(frame)
	e.Values = map[string]float64{"height": float64(frame), oddName: 0}
	if frame == 1500 {
		e.Values[oddName] = 9
	}
	return e
}

// reads waits for the numbers that a plot gives for the playhead: the open branch's, and the compared one's.
func (p page) reads(plot int, want string) {
	p.f.Helper()
	p.Wait("Array.from(document.querySelectorAll('.plot:nth-child(%d) output'), e => e.textContent).join(' ').trim() === %q", plot, want)
}

func plots(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 6000, valued)
	name := must(f.store.Fork(f.Context(), replay.Name{Recording: "game"}, 300, "other"))
	r := must(f.store.Resume(f.Context(), name, arena.New(), replay.RecordOptions{}))
	f.extend(r, 900, func(replay.Frame) replay.Entry { return replay.Entry{Values: map[string]float64{"height": -2.5}} })
	f.check(r.Close(f.Context()))
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@500")
	p.settled()

	// One frame in 6,000 stands out, a quarter of the way along.
	p.Wait("$('#values').options.length === 2")
	p.enter("#watch", testbrowser.Eval[string](p.Tab, "$('#values').options[0].value"))
	p.WaitText(".legend", `value("`+oddName+`")0`)
	p.WaitText(".legend .range", "0 to 9")
	if spike := p.Canvas(".plot canvas").At(int(p.onRuler(0.25).X), 30); color.RGBAModel.Convert(spike) != blue {
		f.Errorf("the plot has %v where its spike should be", spike)
	}
	p.Click(".legend button")

	p.enter("#watch", "height")
	p.reads(1, "500")
	p.Click("[data-panel=ram]")
	p.Click(fmt.Sprintf("#hex span:nth-child(%d)", arena.AtTargetX+2))
	p.WaitText(".plot:nth-child(2)", "u8(0x0008)")
	p.choose("#compare", "other")
	target := func(name string, frame replay.Frame) byte {
		return f.arenaAt(name, frame).RAM()[0].Data[arena.AtTargetX]
	}
	p.reads(1, "500 -2.5")
	p.reads(2, fmt.Sprint(target("game", 500), target("game/other", 500)))
	f.eventually(func() bool { return p.counts(".plot canvas", violet) > 0 }, "the compared branch is drawn")
	p.ClickAt(testbrowser.Point{X: p.onRuler(0.75).X, Y: p.At(".plot canvas", 0, 0.8).Y})
	p.shows("root", 4500)
	p.reads(2, fmt.Sprint(target("game", 4500), " –"))
	p.Wait("/^\\d+ to \\d+$/.test($('.plot:nth-child(2) .range').textContent)") // and no longer that it is replaying

	p.enter("#watch", "'"+oddName+"' + altitude")
	p.WaitText("#mistake", `nothing is named "altitude"`)
	p.Wait("$('#plots').children.length === 2 && $('#watch').value.endsWith('altitude') && !$('#x')")
}

func livePlots(f *fixture, b testbrowser.Browser) {
	r := must(f.store.Create(f.Context(), "game", arena.New(), replay.RecordOptions{}))
	defer r.Close(f.Context())
	f.extend(r, 100, valued)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game")
	p.shows("root", 100)
	p.enter("#watch", "height")
	p.enter("#find", "frame % 50 == 25")
	p.reads(1, "100")
	p.WaitText("#hits", "2 hits")
	f.extend(r, 200, valued)
	p.reads(1, "200")
	p.WaitText("#hits", "4 hits")
}

func searching(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 800, valued)
	f.fork("game", "other", 100, 800)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@1")
	p.settled()
	p.Type("/")
	p.Wait("document.activeElement === $('#find') && $('#find').value === ''")
	p.enter("#find", `held("a")`) // frames 20 to 39, and so on every 80
	p.Wait("$('#hits').textContent === '10 hits'")
	p.Type("Enter")
	p.shows("root", 20)
	p.Click("#next-hit")
	p.shows("root", 100)
	p.WaitText("#hits", "2 of 10 hits")
	p.Type("Shift+N", "Shift+N")
	p.shows("root", 740)
	f.eventually(func() bool { return p.counts("#ruler", green) > 0 }, "the hits are on the ruler")
	p.choose("#branches", "other")
	p.Wait("$('#hits').textContent === '2 hits'")

	p.enter("#find", "u8(4) > 200")
	p.WaitText("#hits", "No frame matches")
	p.enter("#find", "height")
	p.WaitText("#mistake", "this is not a condition")
}
