package bot_test

import (
	"context"
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

func arenaFixture(tb testing.TB) *fixture {
	f := newFixture(tb)
	f.machine = func() emu.Machine { return arena.New() }
	return f
}

func TestTheRandomBotNeedsNoRebuild(t *testing.T) {
	f := arenaFixture(t)
	f.play(f.create(bot.Random(), seed(3)), 300)
	if p := f.repeats("root", 133, bot.Random()); p.From != 133 {
		t.Errorf("it was rebuilt: %+v", p)
	}
	if reflect.DeepEqual(f.log(f.play(f.fork("root", 133, bot.Random(), seed(4)), 300)), f.log("root")) {
		t.Error("another seed gave the same future")
	}
}

func TestTheRandomBotPlaysAsAPersonMight(t *testing.T) {
	const frames = 36000
	const nes = pad.A | pad.B | pad.Start | pad.Select | pad.Up | pad.Down | pad.Left | pad.Right
	b := bot.Random()
	must(b.Start(t.Context(), bot.Setup{Machine: emu.Info{System: "NES", Buttons: nes.Names()}}))(t)
	var used, last pad.Buttons
	changes, starts := 0, 0
	for frame := range replay.Frame(frames) {
		a := must(b.Tick(t.Context(), &bot.Turn{Frame: frame, Settings: bot.Settings{Seed: 1}}))(t)
		in := must(pad.Decode(a.Input))(t)
		held := in.Pads[0]
		all := func(b pad.Buttons) bool { return held&b == b }
		if in != (pad.Input{Pads: [pad.Players]pad.Buttons{held}}) || all(pad.Left|pad.Right) || all(pad.Up|pad.Down) || all(pad.Start) && held != pad.Start {
			t.Fatalf("at frame %d it holds %v", frame, in)
		}
		if held != last {
			if changes++; held == pad.Start {
				starts++
			}
		}
		used, last = used|held, held
	}
	if each := frames / changes; used != nes&^pad.Select || each < 6 || each > 30 || starts < frames/600 || starts > frames/200 {
		t.Errorf("it used %v, changed every %d frames and pressed start %d times", used.Names(), each, starts)
	}
}

func TestTheArenaBotDecidesScoresAndHealsItself(t *testing.T) {
	f, m := arenaFixture(t), arena.New()
	f.play(must(bot.Create(t.Context(), f.Store, "run", m, bot.Arena(nil), seed(1)))(t), 3000)
	picks, writes := map[int]bool{}, 0
	for _, l := range f.log("root") {
		for _, d := range l.Decisions {
			picks[d.Pick] = true
		}
		writes += len(l.Writes)
	}
	ram := m.RAM()[0].Data
	score, best := binary.LittleEndian.Uint32(ram[arena.AtScore:]), binary.LittleEndian.Uint32(ram[arena.AtBest:])
	if len(picks) != 3 || writes == 0 || score < 10 || score != best || f.history("root").Meta()["score"] == "0" {
		t.Errorf("it picked %v, wrote %d times, and has %d of a best %d", picks, writes, score, best)
	}
	if p := f.repeats("root", 2000, bot.Arena(nil)); p.From != 1800 {
		t.Errorf("it was rebuilt from frame %d", p.From)
	}
}

func TestAPickOutsideTheOptionsEndsTheRun(t *testing.T) {
	d := arenaFixture(t).create(bot.Arena(func(context.Context, string, []string) (int, string, error) { return 3, "", nil }), bot.Options{})
	wantError(t, d.Step(t.Context(), nil), nil, "the bot failed at frame 0: it picked option 3 of 3")
}

func TestABotThatCannotPlayTheMachineCreatesNothing(t *testing.T) {
	f := newFixture(t)
	for words, b := range map[string]bot.Bot{"only the arena, not toy": bot.Arena(nil), "no pad buttons": bot.Random()} {
		_, err := bot.Create(t.Context(), f.Store, "run", f.machine(), b, bot.Options{})
		wantError(t, err, nil, words)
	}
	if list := must(f.List(t.Context(), ""))(t); len(list) > 0 {
		t.Errorf("the store holds %+v", list)
	}
}

func TestAGoBotThatWritesOutsideRAMLeavesAWholeRecording(t *testing.T) {
	f := newFixture(t)
	d := f.create(&hoarder{change: func(turn *bot.Turn, a *bot.Action) {
		if turn.Frame == 1 {
			a.Writes = []replay.Write{{Region: "ram", Offset: 255, Data: []byte{1, 2}}}
		}
	}}, bot.Options{})
	check(t, d.Step(t.Context(), nil))
	wantError(t, d.Step(t.Context(), nil), nil, "outside RAM: 2 bytes at offset 255")
	if check(t, d.Close(t.Context())); len(f.log("root")) != 1 {
		t.Error("the frame before was not kept")
	}
}
