package viewer_test

import (
	"fmt"
	"image/color"
	"slices"
	"strings"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
	"github.com/reel/reel/replay/viewer"
)

// These are the parts of TestPage in which branches and marks come, go and are listed.

var other = replay.Name{Recording: "game", Branch: "other"}

// branches returns the names of a recording's branches.
func (f *fixture) branches(recording string) string {
	var names []string
	for _, b := range must(f.store.List(f.Context(), recording))[0].Branches {
		names = append(names, b.Name.Branch)
	}
	return strings.Join(names, " ")
}

// forkMany gives an arena's root so many forks of one frame, each with a score that is unlike its place.
func (f *fixture) forkMany(recording string, count int) {
	batch, m := must(f.store.Batch(f.Context(), replay.BatchOptions{})), arena.New()
	for i := range count {
		r := must(batch.Fork(f.Context(), replay.Name{Recording: recording}, 30, fmt.Sprintf("try-%06d", i), m, replay.RecordOptions{}))
		f.check(r.Step(replay.Entry{Values: map[string]float64{"score": float64(i * 7 % count)}}))
		f.check(r.Close(f.Context()))
	}
	f.check(batch.Close(f.Context()))
}

func replacedBranch(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	must(f.store.Fork(f.Context(), replay.Name{Recording: "game"}, 50, other.Branch))
	r := must(f.store.Resume(f.Context(), other, arena.New(), replay.RecordOptions{}))
	f.extend(r, 300, deciding)
	f.check(r.Close(f.Context()))
	f.serve(viewer.Options{})
	p := f.visit(b, "#game/other@200")
	p.WaitText("#decisions", "Go on?")
	p.marked(amber, "a decision")

	f.check(f.store.Remove(f.Context(), other))
	f.edit("other", replay.InsertEntries(51, 200, nil))
	p.says("this is a new branch of that name")
	p.checkPicture("other", 200, "game/other")
	p.WaitText("#input-more", "nothing held")
	p.Wait("!$('#decisions').children.length && $('#curtain').hidden")
	f.eventually(func() bool { return p.counts("#lanes", amber) == 0 }, "the old decisions leave the lanes")
}

func movedBranch(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	f.fork("game", "other", 50, 200)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game/other@150")
	p.settled()
	moved := replay.Name{Recording: "game", Branch: "moved"}
	f.check(f.store.Move(f.Context(), other, moved))
	p.says("other is now named moved")
	p.checkPicture("moved", 150, "game/moved")
	p.Wait("location.hash === '#game/moved@150' && $('#curtain').hidden")

	f.check(f.store.Remove(f.Context(), moved))
	p.WaitText("#curtain", "game/moved is not in the store")
	p.Wait("$('#frame').value === '150' && $('#play-here').disabled")
	p.choose("#branches", "root")
	p.checkPicture("root", 100, "game")
	p.Run("location.hash = '#game/never'")
	p.WaitText("#curtain", "game/never is not in the store")
}

func namedMarks(f *fixture, b testbrowser.Browser) {
	const name, note = "<b id=x>boss", "<i id=x>no damage & 'all' coins"
	f.record("game", arena.New(), 600, wander)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game@300")
	p.settled()
	has := func(want ...replay.Mark) {
		f.Helper()
		p.Wait("!$('#question').open && $('#marks').children.length === %d", len(want))
		if got := f.history("game").Marks(); !slices.Equal(got, want) {
			f.Fatalf("the marks are %v, want %v", got, want)
		}
	}
	p.Type("k")
	p.Fill("[name=note]", note)
	p.enter("[name=name]", "30s")
	p.WaitText("#question-error", "30s")
	p.enter("[name=name]", name)
	has(replay.Mark{Name: name, Frame: 300, Note: note})
	f.eventually(func() bool { return p.counts("#ruler", color.RGBA{0xff, 0x8f, 0xc7, 0xff}) > 0 }, "the mark has a flag")

	p.Click("#to-start")
	p.shows("root", 0)
	p.Click("[data-panel=marks]")
	p.WaitText("#marks", name+"0:05.00"+note)
	p.Wait("!$('#x')")
	p.Click("#marks .go")
	p.shows("root", 300)
	p.Click("#marks .link")
	p.enter("[name=name]", "renamed")
	p.Wait("$('#marks').textContent.startsWith('renamed')")
	has(replay.Mark{Name: "renamed", Frame: 300, Note: note})
	p.Click("#marks .link + .link")
	p.Click("#question-yes")
	has()
}

func managing(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	f.fork("game", "other", 50, 200)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game/other@150")
	p.Click("[data-panel=branch]")
	p.Click("#rename-branch")
	p.enter("[name=name]", "root")
	p.WaitText("#question-error", "already exists")
	p.enter("[name=name]", "better")
	p.shows("better", 150)
	p.Click("#pin")
	p.WaitText("#pin", "Unpin")

	p.Click("#remove-branch")
	p.WaitText("#question", "Remove better?")
	p.Type("Enter") // which is Cancel
	p.Wait("!$('#question').open")
	if got := f.branches("game"); got != "better root" || !f.history("game").Recording().Pinned {
		f.Fatalf("the branches are %s, or the recording is not pinned", got)
	}
	p.Click("#remove-branch")
	p.Click("#question-yes")
	p.shows("root", 50)

	p.Click("#rename-recording")
	p.enter("[name=name]", "match")
	p.WaitText("#title", "match")
	p.checkPicture("root", 50, "match")
	if got := f.branches("match"); got != "root" {
		f.Errorf("the branches are %s", got)
	}
	p.Click("[data-panel=branch]")
	p.Click("#remove-recording")
	p.WaitText("#question", "The pinned recording goes")
	p.Click("#question-yes")
	p.WaitText("#first-steps", "replay-probe record")
}

func listing(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	f.forkMany("game", 500)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game/try-000450@31")
	p.shows("try-000450", 31)
	p.Click("[data-panel=list]")
	lists := func(note, first string) {
		f.Helper()
		p.WaitText("#list-note", note)
		p.Wait("$('#list span').textContent === %q && $('#branches').length <= 202", first)
	}
	lists("1 to 200 of 501 branches", "root")
	p.Click("#page-on")
	lists("201 to 400 of 501", "try-000199")
	p.enter("#sort", "score")
	lists("1 to 200 of 501", "try-000357") // 357 * 7 % 500 is 499
	p.WaitText("#list small", "499")
	p.enter("#where", "score >= 497")
	lists("3 that match, of 501 branches", "try-000357")
	p.Click("#reverse")
	lists("3 that match", "try-000071")
	p.Wait("$('#branches').length === 5") // with the open one and its parent
	p.Click("#list .go")
	p.shows("try-000071", 31)

	p.enter("#where", "score > 9000")
	p.WaitText("#list-note", "The filter matches none of 501 branches")
	p.enter("#where", "meta['<b id=x>']")
	p.WaitText("#list-note", `nothing is named "<b id=x>"`)
	p.Run("location.hash = '#game/try-000499@31'")
	p.shows("try-000499", 31)
	p.Wait("!$('#x')")
}

func verdicts(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	f.fork("game", "other", 50, 200)
	f.serve(viewer.Options{})
	p := f.visit(b, "#game/other@150")
	p.Click("[data-panel=branch]")
	p.Click("#verify")
	p.WaitText("#facts", "replays exactly, up to frame 200")
	p.choose("#branches", "root")
	p.Wait("$('#facts dd').textContent === 'root' && !$('#facts').textContent.includes('exactly')")

	f.check(f.store.Move(f.Context(), other, replay.Name{Recording: "game", Branch: "moved"}))
	f.fork("game", "other", 50, 60)
	p = f.visit(b, "#game")
	p.Click("[data-panel=list]")
	p.Wait("Array.from(document.querySelectorAll('#list span'), e => e.textContent).join() === 'moved ✓,other,root'")
}

func readOnlyPage(f *fixture, b testbrowser.Browser) {
	f.record("game", arena.New(), 100, wander)
	f.serve(viewer.Options{ReadOnly: true, Bot: bot.Random})
	p := f.visit(b, "#game@50")
	p.WaitText("#read-only", "read-only")
	p.Click("[data-panel=branch]")
	p.Click("#edit-inputs")
	p.ClickAt(p.RollCell(52, "b"))
	p.WaitText("#caption", "Draft")
	p.Type("Home")
	p.shows("root", 0)
	for _, id := range []string{"play-here", "run-bot", "add-mark", "pin", "rename-branch", "remove-branch", "rename-recording", "remove-recording", "roll-keep"} {
		p.Wait("$('#%s').disabled && $('#%[1]s').title.includes('read-only')", id)
	}
}
