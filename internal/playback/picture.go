package playback

import (
	"context"
	"image"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// Picture returns the picture for a frame of h, given a machine that a [replay.Player]
// has taken there. It is nil if the machine has no display, and good until the
// machine next moves.
//
// Most emulators keep no picture in a save state, so an imported state, which has
// no log to replay up to it, shows black. The picture of the frame after it, with
// no button held, then stands in, and standIn is true. The machine is put back at
// the state. If it cannot take that step, the black picture comes with the error.
func Picture(ctx context.Context, h *replay.History, m emu.Machine, frame replay.Frame) (picture *image.RGBA, standIn bool, err error) {
	display, ok := m.(emu.Display)
	if !ok {
		return nil, false, nil
	}
	picture = display.Picture()
	if !h.Recording().Header.NoLog || !isBlack(picture) {
		return picture, false, nil
	}
	state, err := h.State(ctx, frame)
	if err != nil {
		return nil, false, err
	}
	picture = clonePicture(picture) // a machine draws over its own
	stepErr := m.Step(nil)
	if stepErr == nil {
		picture = clonePicture(display.Picture())
	}
	if err := m.Restore(state); err != nil {
		return nil, false, err
	}
	return picture, stepErr == nil, stepErr
}

// isBlack reports whether there is a picture, and no pixel of it is lit.
func isBlack(picture *image.RGBA) bool {
	if picture == nil {
		return false
	}
	for pixel := range slices.Chunk(picture.Pix, 4) {
		if pixel[0]|pixel[1]|pixel[2] != 0 {
			return false
		}
	}
	return true
}

func clonePicture(picture *image.RGBA) *image.RGBA {
	if picture == nil {
		return nil
	}
	return &image.RGBA{Pix: slices.Clone(picture.Pix), Stride: picture.Stride, Rect: picture.Rect}
}
