package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func init() {
	scriptCommands["fixture"] = scriptFixture
	scriptCommands["damage"] = scriptDamage
	scriptCommands["damagelog"] = scriptDamageLog
}

// fixture KIND records 115 frames of the arena in .reel, under the name KIND:
//
//	annotated  entry 50 has a human's input, a write and a decision
//	meddled    RAM is changed before frame 100, and the log is not told
//	inexact    the same, with a header that calls the machine inexact
func scriptFixture(ts *testscript.TestScript, _ bool, args []string) {
	ctx, kind, m := context.Background(), args[0], arena.New()
	s, err := replay.Open(ctx, objects.Dir(ts.MkAbs(stores.DefaultFolder)), replay.Options{Create: true})
	ts.Check(err)
	defer s.Close()
	info := m.Info()
	info.Inexact = kind == "inexact"
	r, err := s.Create(ctx, kind, m, replay.RecordOptions{Machine: &info})
	ts.Check(err)
	held := func(b pad.Buttons) []byte { return pad.Input{Pads: [pad.Players]pad.Buttons{b}}.Append(nil) }
	for frame := 1; frame <= 115; frame++ {
		e := replay.Entry{Input: held(pad.Right)}
		switch {
		case kind == "annotated" && frame == 50:
			e.Human = held(pad.Up)
			e.Writes = []replay.Write{{Region: "ram", Offset: arena.AtHealth, Data: []byte{99}}}
			e.Decisions = []replay.Decision{{Question: "which way", Options: []string{"fight", "flee"}, Pick: 1, Note: "safer"}}
		case kind != "annotated" && frame == 100:
			m.RAM()[0].Data[arena.AtScore] += 7
		}
		ts.Check(r.Step(e))
	}
	ts.Check(r.Close(ctx))
}

// damage STORE RECORDING FRAME flips one bit of a pack, such that the keyframe
// at FRAME cannot be read and the start state can.
func scriptDamage(ts *testscript.TestScript, _ bool, args []string) {
	frame, err := strconv.Atoi(args[2])
	ts.Check(err)
	flipUntil(ts, args[0], args[1], func(ctx context.Context, h *replay.History) bool {
		_, start := h.State(ctx, 0)
		_, target := h.State(ctx, replay.Frame(frame))
		return start == nil && errors.Is(target, replay.ErrCorrupt)
	})
}

// damagelog STORE RECORDING flips one bit of a pack, such that the first entry cannot be read.
func scriptDamageLog(ts *testscript.TestScript, _ bool, args []string) {
	flipUntil(ts, args[0], args[1], func(ctx context.Context, h *replay.History) bool {
		_, err := h.Entry(ctx, 1)
		return errors.Is(err, replay.ErrCorrupt)
	})
}

// flipUntil tries one bit after another, and leaves the first that damages a recording as wanted.
func flipUntil(ts *testscript.TestScript, store, recording string, wanted func(context.Context, *replay.History) bool) {
	ctx, dir := context.Background(), ts.MkAbs(store)
	hit := func() bool {
		s, err := replay.Open(ctx, objects.Dir(dir), replay.Options{})
		if err != nil {
			return false
		}
		defer s.Close()
		h, err := s.History(ctx, replay.Name{Recording: recording})
		return err == nil && wanted(ctx, h)
	}
	packs, err := filepath.Glob(filepath.Join(dir, "packs", "*.pack"))
	ts.Check(err)
	for _, path := range packs {
		info, err := os.Stat(path)
		ts.Check(err)
		for offset := info.Size() / 16; offset < info.Size(); offset += 1 + info.Size()/16 {
			ts.Check(flipBit(path, offset))
			if hit() {
				return
			}
			ts.Check(flipBit(path, offset))
		}
	}
	ts.Fatalf("no byte that was tried does that damage")
}

func flipBit(path string, offset int64) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data[offset] ^= 0x10
	return errors.Join(os.Chmod(path, 0o644), os.WriteFile(path, data, 0o644))
}
