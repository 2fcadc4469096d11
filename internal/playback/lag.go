package playback

import (
	"context"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/replay"
)

// A Course takes a machine through the frames of a branch or of a draft. A [replay.DraftPlayer] is one.
type Course interface {
	Seek(ctx context.Context, to replay.Frame) error
	State(ctx context.Context) ([]byte, error)
	Entry(ctx context.Context, frame replay.Frame) (replay.Entry, error)
}

// A LagFinder tells the frames on the way to which a game read no input. It is not safe
// for concurrent use.
//
// Most emulators cannot say. For those a second machine plays the same frame with every
// button the other way. Games keep what they read, so if RAM ends the same they read nothing.
// Some keep only where that moved them, and left cancels right, so the frame is then tried
// once more with down and right as they were.
type LagFinder struct {
	Store *replay.Store
	// NewMachine makes the second machine, at most once. The caller closes that.
	NewMachine func() (emu.Machine, error)

	contrary emu.Machine
	ready    bool // contrary has been fitted to the recording
}

// SecondMachine returns what NewMachine made, or nil.
func (f *LagFinder) SecondMachine() emu.Machine { return f.contrary }

// Lagged has c take m to a frame of h, or of a draft of h, and reports whether that frame lagged.
func (f *LagFinder) Lagged(ctx context.Context, h *replay.History, c Course, m emu.Machine, frame replay.Frame) (bool, error) {
	if !f.ready || frame == 0 {
		if err := c.Seek(ctx, frame); err != nil || frame == 0 {
			return false, err
		}
		if lagger, ok := m.(emu.Lagger); ok {
			if lagged, known := lagger.Lagged(); known {
				return lagged, nil
			}
		}
		if err := f.prepare(ctx, h, frame); err != nil {
			return false, err
		}
	}
	if err := c.Seek(ctx, frame-1); err != nil {
		return false, err
	}
	before, err := c.State(ctx)
	if err == nil {
		err = c.Seek(ctx, frame)
	}
	if err != nil {
		return false, err
	}
	for _, spared := range []pad.Buttons{0, pad.Down | pad.Right} {
		if err := f.contrary.Restore(before); err != nil {
			return false, err
		}
		if err := f.playContrary(ctx, h, c, frame, spared); err != nil {
			return false, err
		}
		if !ram.Equal(m, f.contrary) {
			return false, nil
		}
	}
	return true, nil
}

func (f *LagFinder) prepare(ctx context.Context, h *replay.History, frame replay.Frame) error {
	header := h.Recording().Header
	if header.Machine.InputFormat != pad.Format || len(header.Regions) == 0 {
		return fmt.Errorf("lag is not known on %s, which does not tell it, and lacks the pads or the RAM to find it out by", header.Machine.Name)
	}
	if f.contrary == nil {
		m, err := f.NewMachine()
		if err != nil {
			return err
		}
		f.contrary = m
	}
	// A Player checks the machine, and lets it adapt to the recording.
	_, err := f.Store.Play(ctx, h.Name(), f.contrary, replay.PlayOptions{At: frame})
	f.ready = err == nil
	return err
}

// playContrary plays an entry on the second machine, with the opposite of all its buttons but the spared.
func (f *LagFinder) playContrary(ctx context.Context, h *replay.History, c Course, frame replay.Frame, spared pad.Buttons) error {
	entry, input, err := PadEntry(ctx, h.Name(), c, frame)
	if err != nil {
		return err
	}
	machine := h.Recording().Header.Machine
	buttons, err := pad.Named(machine.Buttons...)
	if err != nil {
		return err
	}
	for player := range min(max(machine.Players, 1), pad.Players) {
		input.Pads[player] ^= buttons &^ spared
	}
	entry.Input = input.Append(nil)
	return entry.Apply(f.contrary)
}

// PadEntry returns the entry that leads to a frame, and its input decoded.
func PadEntry(ctx context.Context, branch replay.Name, c Course, frame replay.Frame) (replay.Entry, pad.Input, error) {
	entry, err := c.Entry(ctx, frame)
	if err != nil {
		return entry, pad.Input{}, err
	}
	input, err := pad.Decode(entry.Input)
	if err != nil {
		err = fmt.Errorf("entry %d of %s: %w", frame, branch, err)
	}
	return entry, input, err
}
