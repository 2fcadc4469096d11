package bot_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

var saving = bot.Traits{Saves: true}

func TestARebuiltBotRepeatsItsFuture(t *testing.T) {
	f := newFixture(t)
	o := seed(7)
	o.Record = replay.RecordOptions{Meta: map[string]string{"style": "bold"}, Attachments: map[string][]byte{"map": []byte("###")}}
	f.play(f.create(&hoarder{mood: 1}, o), 400)
	for _, at := range []replay.Frame{0, 1, 29, 30, 31, 395, 400} {
		h := &hoarder{mood: 1}
		if p := f.repeats("root", at, h); p.From != 0 || h.ticks != 400 || h.closed != 1 {
			t.Errorf("at frame %d: %+v after %d ticks and %d closes", at, p, h.ticks, h.closed)
		}
	}
	if meta := f.history("root").Meta(); meta["score"] != "39" || meta["style"] != "bold" {
		t.Errorf("the branch's metadata is %v", meta)
	}
}

func TestARebuildTakesDecisionsFromTheLogOfEveryAncestor(t *testing.T) {
	f := newFixture(t)
	name := f.play(f.create(&hoarder{mood: 1}, seed(7)), 200)
	for mood := 2; mood < 5; mood++ {
		h := &hoarder{mood: mood}
		d := f.fork(name, replay.Frame(mood*70), h, bot.Options{})
		if p := f.rebuild(d); p.DiffersAt != 0 || h.asked != 0 || h.ticks != mood*70 {
			t.Fatalf("mood %d: %+v, after %d ticks that called the decider %d times", mood, p, h.ticks, h.asked)
		}
		if name = f.play(d, replay.Frame(mood*70+100)); h.asked == 0 {
			t.Fatal("the decider was not called live")
		}
	}
	check(t, f.Remove(t.Context(), branch("root")))
	f.repeats(name, 300, &hoarder{mood: 4})
}

func TestNewSettingsTakeEffectAtTheirFrameInEveryLaterRebuild(t *testing.T) {
	restyled := bot.Options{Record: replay.RecordOptions{Meta: map[string]string{"style": "shy"}}}
	for _, o := range []bot.Options{seed(2), restyled} {
		f := newFixture(t)
		f.play(f.create(&hoarder{}, seed(1)), 300)
		if same := f.play(f.fork("root", 100, &hoarder{}, seed(1)), 300); !reflect.DeepEqual(f.log(same), f.log("root")) {
			t.Error("giving the same seed again changed the future")
		}
		d := f.fork("root", 100, &hoarder{}, o)
		if p := f.rebuild(d); p.DiffersAt != 0 {
			t.Errorf("the past was not rebuilt with the old settings: %+v", p)
		}
		name := f.play(d, 200)
		if reflect.DeepEqual(f.log(name)[100:110], f.log("root")[100:110]) {
			t.Error("the new settings changed nothing")
		}
		f.play(f.resume(name, &hoarder{}, bot.Options{}), 300)
		for _, at := range []replay.Frame{100, 101, 200, 250} {
			f.repeats(name, at, &hoarder{})
		}
		if early := f.play(f.fork(name, 99, &hoarder{}, bot.Options{}), 300); !reflect.DeepEqual(f.log(early), f.log("root")) {
			t.Error("a fork from before the change did not keep the old settings")
		}
	}
}

// byHand records frames that no bot plays.
func (f *fixture) byHand(r *replay.Recorder, frames int) {
	for i := range frames {
		check(f.tb, r.Step(replay.Entry{Input: []byte{byte(i)}}))
	}
	check(f.tb, r.Close(f.tb.Context()))
}

func TestABotWatchesWhatOthersPlayedAndIsNotBlamedForIt(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.byHand(must(f.Create(ctx, "run", f.machine(), replay.RecordOptions{}))(t), 50)
	f.play(f.resume("root", &hoarder{mood: 1}, seed(5)), 100)
	f.play(f.resume("root", &hoarder{name: "2", mood: 2}, seed(6)), 150)
	f.byHand(must(f.Resume(ctx, branch("root"), f.machine(), replay.RecordOptions{Run: &replay.Run{}}))(t), 50)

	h := &hoarder{mood: 1}
	d := f.resume("root", h, bot.Options{})
	if p := f.rebuild(d); p.DiffersAt != 0 || h.ticks != 200 || h.asked != 0 {
		t.Fatalf("%+v, after %d ticks that called the decider %d times", p, h.ticks, h.asked)
	}
	f.play(d, 300)
	if runs := f.history("root").Runs(); runs[len(runs)-1].Seed != 5 {
		t.Errorf("the bot did not get its own seed back: %+v", runs)
	}
	f.repeats("root", 250, &hoarder{mood: 1})
}

func TestAChangedBotIsReportedAndTheMachineFollowsTheLog(t *testing.T) {
	f := newFixture(t)
	f.play(f.create(&hoarder{traits: saving}, bot.Options{SaveEvery: 60}), 200)
	for difference, change := range map[string]func(*bot.Turn, *bot.Action){
		"input": func(_ *bot.Turn, a *bot.Action) { a.Input = nil },
		"writes": func(_ *bot.Turn, a *bot.Action) {
			a.Writes = append(a.Writes, replay.Write{Region: "ram", Data: []byte{1}})
		},
		"done":      func(_ *bot.Turn, a *bot.Action) { a.Done = true },
		"decisions": func(turn *bot.Turn, _ *bot.Action) { must(turn.Decide(t.Context(), "new?", nil, nil))(t) },
	} {
		d := f.fork("root", 200, &hoarder{traits: saving, change: func(turn *bot.Turn, a *bot.Action) {
			if turn.Frame >= 76 && !turn.Live {
				change(turn, a)
			}
		}}, bot.Options{})
		if p := f.rebuild(d); p.DiffersAt != 77 || p.Difference != difference || p.From != 0 {
			t.Errorf("got %+v; want a difference in %s at frame 77", p, difference)
		}
		if log := f.log(f.play(d, 240)); !reflect.DeepEqual(log[:200], f.log("root")) {
			t.Error("the past changed")
		}
	}
}

func TestARebuildGoesInSlicesAndCanBeCancelled(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.play(f.create(&hoarder{}, seed(1)), 300)
	cancelled, cancel := context.WithCancel(ctx)
	defer cancel()
	h := &hoarder{change: func(turn *bot.Turn, _ *bot.Action) {
		if turn.Frame == 149 {
			cancel()
		}
	}}
	d := f.fork("root", 250, h, bot.Options{})
	for _, c := range []struct{ slice, want replay.Frame }{{0, 0}, {1, 1}, {99, 100}} {
		if p := must(d.Rebuild(ctx, c.slice))(t); p != (bot.Progress{Frame: c.want, End: 250}) || h.ticks != int(c.want) {
			t.Fatalf("got %+v after %d ticks; want frame %d", p, h.ticks, c.want)
		}
	}
	p, err := d.Rebuild(cancelled, 1000)
	if wantError(t, err, context.Canceled, ""); p.Frame != 150 || d.Recorder().Frame() != 250 {
		t.Fatalf("it stopped at %+v", p)
	}
	if !reflect.DeepEqual(f.log(f.play(d, 300)), f.log("root")) {
		t.Error("the future changed when the rebuild went on")
	}
}

func TestASecondWriterIsRefusedBeforeAnyRebuild(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.play(f.create(&hoarder{}, seed(1)), 100)
	must(f.resume("root", &hoarder{}, bot.Options{}).Rebuild(ctx, 10))(t)
	h := &hoarder{}
	_, err := bot.Resume(ctx, f.Store, branch("root"), f.machine(), h, bot.Options{})
	if wantError(t, err, replay.ErrBusy, "run/root"); h.ticks != 0 || h.closed != 1 {
		t.Errorf("the second bot had %d ticks and %d closes", h.ticks, h.closed)
	}
}

func TestABotThatSavesStartsFromItsOwnNearestSave(t *testing.T) {
	f := newFixture(t)
	f.play(f.create(&hoarder{traits: saving}, bot.Options{SaveEvery: 100}), 350)
	// Saves are at the first keyframe of each hundred frames.
	for at, from := range map[replay.Frame]replay.Frame{119: 0, 120: 120, 209: 120, 299: 210, 350: 300} {
		h := &hoarder{traits: saving}
		if p := f.repeats("root", at, h); p.From != from || h.ticks != int(350-from) {
			t.Errorf("got %+v and %d ticks; want a start from frame %d", p, h.ticks, from)
		}
	}
	reseeded := f.play(f.fork("root", 210, &hoarder{traits: saving}, seed(2)), 280)
	f.repeats(reseeded, 250, &hoarder{traits: saving})

	d := f.resume("root", &hoarder{name: "2", traits: saving}, bot.Options{SaveEvery: 30})
	if p := f.rebuild(d); p.From != 0 {
		t.Errorf("another bot started from the save at frame %d", p.From)
	}
	f.play(d, 450)
	if p := f.rebuild(f.resume("root", &hoarder{traits: saving}, bot.Options{})); p.From != 300 {
		t.Errorf("the first bot started from frame %d; want its own save at 300", p.From)
	}
}

func TestARebuildOnAMachineThatDiverges(t *testing.T) {
	for _, inexact := range []bool{false, true} {
		f, ctx := newFixture(t), t.Context()
		m := newToy()
		m.Inexact = inexact
		f.machine = func() emu.Machine { return m }
		f.play(f.create(&hoarder{}, seed(1)), 100)
		want := m.Sum()
		d := f.resume("root", &hoarder{change: func(turn *bot.Turn, _ *bot.Action) {
			if turn.Frame == 95 {
				turn.RAM[0].Data[200]++ // stands in for a fault of the machine's
			}
		}}, bot.Options{})
		if _, err := d.Rebuild(ctx, 100); !inexact {
			wantError(t, err, replay.ErrDiverged, "at frame 96")
			wantError(t, d.Step(ctx, nil), replay.ErrDiverged, "")
		} else if check(t, err); m.Sum() != want {
			t.Error("an inexact machine was not put back at the branch's end")
		}
	}
}
