package viewer_test

import (
	"image/color"
	"math"
	"slices"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

// These are the parts of TestPage about the input roll.

func (p page) stroke(from, to testbrowser.Point) {
	p.f.Helper()
	p.Press(from)
	p.DragTo(testbrowser.Point{X: (from.X + to.X) / 2, Y: (from.Y + to.Y) / 2})
	p.DragTo(to)
	p.Release(to)
}

func holding(buttons pad.Buttons) []byte {
	return pad.Input{Pads: [pad.Players]pad.Buttons{buttons}}.Append(nil)
}

// edit records an arena's root with edits, as the command does.
func (f *fixture) edit(branch string, edits ...replay.Edit) {
	h := f.history("game")
	must(must(h.PlanEdits(h.Len(), edits...)).Record(f.Context(), arena.New(), replay.EditOptions{Branch: branch}))
}

func (f *fixture) log(name string) (log []replay.Logged) {
	for l, err := range f.history(name).Entries(f.Context(), 1) {
		f.check(err)
		log = append(log, l)
	}
	return log
}

func roll(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 400, deciding) // which holds Down and A from 100 to 119, and then Left
	original := f.log("game")
	painted := replay.SetInput(110, 115, holding(pad.Down|pad.A|pad.Right))
	f.edit("painted", painted)
	f.edit("wanted", painted, replay.SetInput(117, 117, holding(pad.A)), replay.InsertEntries(120, 2, nil), replay.DeleteEntries(121, 123))
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@118")
	p.Resize(1280, 900)
	p.settled()
	p.Type("i")

	p.stroke(p.RollCell(110, "right"), p.RollCell(115, "right"))
	p.checkPicture("root", 118, "game/painted")
	p.WaitText("#roll-note", "Draft from frame 110")
	p.Wait("$('#play-here').disabled")
	p.Type("Ctrl+z") // the whole stroke
	p.checkPicture("root", 118, "game")
	p.Wait("$('#roll-keep').disabled && $('#roll-undo').disabled")
	p.Type("Ctrl+Shift+Z")
	p.checkPicture("root", 118, "game/painted")

	p.ClickAt(p.RollCell(117, "down")) // which was held, so this lets go
	p.stroke(p.RollCell(121, ""), p.RollCell(123, ""))
	p.Type("Delete")
	p.WaitText("#length", "0:06.61")
	p.stroke(p.RollCell(120, ""), p.RollCell(121, ""))
	p.Click("#roll-insert")
	p.WaitText("#length", "0:06.65")
	p.Click("#roll-discard")
	p.WaitText("#length", "0:06.66")
	p.Click("#roll-undo")
	p.WaitText("#length", "0:06.65")
	p.enter("#frame", "390")
	p.checkPicture("root", 390, "game/wanted")

	p.Wait("location.hash.endsWith('@390')")
	p.Reload()
	p.says("Your draft of root is back")
	p.checkPicture("root", 390, "game/wanted")
	if got := f.branches("game"); got != "painted root wanted" {
		f.Errorf("before the draft is kept, the branches are %s", got)
	}
	p.Click("#edit-inputs")
	p.Click("#roll-keep")
	p.enter("[name=name]", "wanted")
	p.says("already exists")
	p.Click("#roll-keep")
	p.enter("[name=name]", "kept")
	p.checkPicture("kept", 390, "game/wanted")
	if diff := cmp.Diff(f.log("game/wanted"), f.log("game/kept")) + cmp.Diff(original, f.log("game")); diff != "" {
		f.Errorf("the kept branch is not the edited one, or the original has changed:\n%s", diff)
	}
	p.choose("#branches", "root")
	p.checkPicture("root", 390, "game")
}

// A laggard reads no pad on every fifth frame, nor on the frame after one with B held. It cannot say so.
type laggard struct{ *toy.Machine }

func (laggard) Info() emu.Info {
	return emu.Info{Name: "laggard", InputFormat: pad.Format, Buttons: []string{"a", "b"}, Players: 2}
}

func (l laggard) Step(input []byte) error {
	heldB := &l.RAM()[0].Data[63]
	if l.Frame()%5 == 4 || *heldB == 0xbb {
		input = nil
	}
	err := l.Machine.Step(input)
	*heldB = 0
	if must(pad.Decode(input)).Pads[0]&pad.B != 0 {
		*heldB = 0xbb
	}
	return err
}

// lagsAt waits until just these of the roll's rows from 101 to 112 are red.
func (p page) lagsAt(want ...replay.Frame) {
	p.f.Helper()
	corner, first, second := p.At("#roll-rows", 0, 0), p.RollCell(101, ""), p.RollCell(102, "")
	p.f.eventually(func() bool {
		var red []replay.Frame
		picture := p.Canvas("#roll-rows")
		for i := range 12 {
			r, g, _, _ := color.RGBAModel.Convert(picture.At(12, int(math.Round(first.Y-corner.Y+float64(i)*(second.Y-first.Y))))).RGBA()
			if r > 0x4000 && r > g {
				red = append(red, replay.Frame(101+i))
			}
		}
		return slices.Equal(red, want)
	}, "the rows that lag are %v", want)
}

func rollLag(f *fixture, b testbrowser.Browser) {
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return laggard{toy.New(64)}, nil }
	f.record("game", laggard{toy.New(64)}, 200, func(replay.Frame) replay.Entry { return replay.Entry{} })
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@106")
	p.Click("#edit-inputs")
	p.lagsAt(105, 110)
	p.ClickAt(p.RollCell(102, "b"))
	p.lagsAt(103, 105, 110)

	p.choose("#roll-player", "Pad 2")
	p.ClickAt(p.RollCell(108, "a"))
	p.shows("root", 108)
	p.WaitText("#input-more", "2:a")
	p.Type("End")
	p.ClickAt(p.RollCell(201, "a"))
	p.shows("root", 201)
}

func rollByTouch(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 400, wander)
	f.edit("wanted", replay.SetInput(111, 111, holding(pad.Down|pad.A|pad.Left)))
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@112")
	p.Phone()
	p.Tap("#edit-inputs")
	tapped := p.RollCell(111, "left")
	p.Touch(tapped, tapped)
	p.checkPicture("root", 112, "game/wanted")
	p.Tap("#roll-undo")
	p.Wait("$('#roll-undo').disabled")
	from := p.RollCell(114, "up")
	p.Touch(from, testbrowser.Point{X: from.X, Y: from.Y - 150})
	p.Wait("JSON.parse($('#roll-rows').dataset.grid).top > 110 && $('#roll-undo').disabled && $('#frame').value === '112'")
}
