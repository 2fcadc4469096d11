package libretro_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/testrom"
)

func TestEveryFrameOfACoreThatStartsLateCanBeRestored(t *testing.T) {
	with := puppet(t)
	for _, header := range []string{"new", "old"} {
		o := with("act=start-late", "frame=5", "header="+header)
		o.Battery = []byte{41, 7, 0, 0}
		m := testrom.Open(t, o)
		inputs := []pad.Input{first(pad.B), {}, first(pad.Y), {}, {}, first(pad.B), {Power: true}, first(pad.Y), {}}
		var states [][]byte
		for i, in := range inputs {
			states = append(states, snapshot(t, m))
			hold(t, m, in, 1)
			if i == 5 && (peek(m, testrom.Frames) != 6 || peek(m, testrom.PuppetBoots) != 42) {
				t.Fatalf("after 6 frames RAM is %v", m.RAM()[0].Data)
			}
		}
		o.Battery, o.CoreOptions = nil, m.Info().Options
		used := testrom.Open(t, o)
		for from, state := range states {
			for _, again := range []*libretro.Machine{used, testrom.Open(t, o)} {
				must(t, again.Restore(state))
				for _, in := range inputs[from:] {
					hold(t, again, in, 1)
				}
				if look(again) != look(m) {
					t.Errorf("from frame %d RAM comes to %v, want %v", from, again.RAM()[0].Data, m.RAM()[0].Data)
				}
			}
		}
		wantError(t, open(t, testrom.Path(t, "NES")).Restore(states[0]), "not one of this core's")
	}
}

func TestACoreWithIncompleteStatesIsInexact(t *testing.T) {
	with := puppet(t)
	for options, want := range map[string]bool{"act=well": false, "act=forget": true, "act=forget header=old": true} {
		if got := testrom.Open(t, with(strings.Fields(options)...)).Info().Inexact; got != want {
			t.Errorf("with %s, Inexact is %t", options, got)
		}
	}
}

func TestACoreThatTurnsTo50HzIsFollowed(t *testing.T) {
	with, ntsc, pal := puppet(t), emu.Rate{Num: 60, Den: 1}, emu.Rate{Num: 50, Den: 1}
	soon := testrom.Open(t, with("act=turn-pal", "frame=1"))
	if got := soon.Info().FrameRate; got != pal || peek(soon, testrom.Frames) != 0 {
		t.Errorf("a core that turns in its first frame has the rate %v, at frame %d", got, peek(soon, testrom.Frames))
	}

	m := testrom.Open(t, with("act=turn-pal", "frame=200"))
	hold(t, m, pad.Input{}, 199)
	before := snapshot(t, m)
	if got := m.Mode(); got != (emu.Mode{Aspect: 1.25, FrameRate: ntsc}) {
		t.Errorf("the mode is %v at first", got)
	}
	hold(t, m, pad.Input{}, 1)
	after := snapshot(t, m)
	if _, samples := m.Sound(); m.Mode() != (emu.Mode{Aspect: 1.5, FrameRate: pal}) || samples != 5000 {
		t.Errorf("the mode turns to %v, with %v samples a second", m.Mode(), samples)
	}
	for want, state := range map[emu.Rate][]byte{ntsc: before, pal: after} {
		must(t, m.Restore(state))
		if got := m.Mode().FrameRate; got != want {
			t.Errorf("a state from %v is restored at %v", want, got)
		}
	}
}

func TestOnAnUnlistedCoreAForeignStateIsRefusedOrDoubted(t *testing.T) {
	m := testrom.Open(t, puppet(t)())
	for system, maker := range map[string]string{"NES": "nestopia", "SNES": "bsnes", "GBA": "mgba"} {
		wantError(t, m.Restore(snapshot(t, open(t, testrom.Path(t, system)))), "not one of this core's, but "+maker+"'s")
	}
	if peek(m, testrom.PuppetBytes) != 42 || m.Warnings() != nil {
		t.Error("a refused state changed the machine, or left a warning")
	}
	must(t, m.Restore(bytes.Repeat([]byte{1}, 99)))
	if got := m.Warnings(); len(got) != 1 || !strings.Contains(got[0], "from this core and game (it has 99 bytes, and the core saves 16)") {
		t.Errorf("the warnings are %q", got)
	}
	listed := open(t, testrom.Path(t, "NES"))
	must(t, listed.Restore(snapshot(t, listed)))
	if got := listed.Warnings(); got != nil {
		t.Errorf("a state that can be checked gave %q", got)
	}
}
