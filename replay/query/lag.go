package query

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
)

// playToAndTellLag is playTo, and also reports whether the game read no input on its way to the frame.
//
// Most emulators cannot say. For those a second machine plays the same frame with every
// button the other way. Games keep what they read, so if RAM ends the same they read nothing.
func (w *worker) playToAndTellLag(ctx context.Context, frame replay.Frame) (lagged bool, err error) {
	if w.contrary == nil || frame == 0 {
		if err := w.playTo(ctx, frame); err != nil || frame == 0 {
			return false, err
		}
		if lagger, ok := w.machine.(emu.Lagger); ok {
			if lagged, known := lagger.Lagged(); known {
				return lagged, nil
			}
		}
		header := w.subject.header
		if header.Machine.InputFormat != pad.Format || len(header.Regions) == 0 {
			return false, fmt.Errorf("lag is not known on %s, which does not tell it, and lacks the pads or the RAM to find it out by", header.Machine.Name)
		}
		contrary, err := w.options.NewMachine()
		if err != nil {
			return false, err
		}
		w.contrary = contrary
		// A Player checks the machine, and lets it adapt to the recording.
		if _, err := w.store.Play(ctx, w.history.Name(), w.contrary, replay.PlayOptions{At: frame}); err != nil {
			return false, err
		}
	}
	if err := w.playContrary(ctx, frame); err != nil {
		return false, err
	}
	if err := w.playTo(ctx, frame); err != nil {
		return false, err
	}
	return slices.EqualFunc(ramOf(w.machine), ramOf(w.contrary), func(a, b emu.Region) bool { return bytes.Equal(a.Data, b.Data) }), nil
}

// playContrary takes the second machine to a frame by the opposite of that frame's buttons.
func (w *worker) playContrary(ctx context.Context, frame replay.Frame) error {
	if err := w.playTo(ctx, frame-1); err != nil {
		return err
	}
	state, err := w.player.State(ctx)
	if err != nil {
		return err
	}
	entry, input, err := w.padEntry(ctx, frame)
	if err != nil {
		return err
	}
	machine := w.subject.header.Machine
	buttons, err := pad.Named(machine.Buttons...)
	if err != nil {
		return err
	}
	for player := range min(max(machine.Players, 1), pad.Players) {
		input.Pads[player] ^= buttons
	}
	entry.Input = input.Append(nil)
	if err := w.contrary.Restore(state); err != nil {
		return err
	}
	return entry.Apply(w.contrary)
}

func ramOf(m emu.Machine) []emu.Region {
	if memory, ok := m.(emu.Memory); ok {
		return memory.RAM()
	}
	return nil
}
