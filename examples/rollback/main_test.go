package main

import (
	"bytes"
	"slices"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func TestBothPeersRecordTheGameThatOneMachineWouldHavePlayed(t *testing.T) {
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	game := arena.New()
	for tick := range frames {
		check(game.Step(pad.Input{Pads: [pad.Players]pad.Buttons{buttons(0, tick) | buttons(1, tick)}}.Append(nil)))
	}
	want, err := game.Snapshot(nil)
	check(err)

	store, err := replay.Open(ctx, objects.Dir(t.TempDir()), replay.Options{Create: true})
	check(err)
	defer store.Close()
	peers, err := match(ctx, store)
	check(err)
	for i, p := range peers {
		name := replay.Name{Recording: names[i]}
		if p.rollbacks < 10 || !slices.Equal(p.desyncs, []int64{faultAt}) {
			t.Errorf("%s rolled back %d times, and had desyncs at %v", name, p.rollbacks, p.desyncs)
		}
		report, err := store.Verify(ctx, name, func() (emu.Machine, error) { return arena.New(), nil }, replay.VerifyOptions{})
		if check(err); report.Frames != frames || report.DivergedAt != 0 || len(report.Damaged) > 0 {
			t.Errorf("%s verifies as %+v", name, report)
		}
		h, err := store.History(ctx, name)
		check(err)
		last, err := h.State(ctx, frames)
		if check(err); !bytes.Equal(last, want) {
			t.Errorf("%s ends in another state", name)
		}
	}
}
