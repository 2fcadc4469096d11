package movie

import "github.com/reel/reel/emu/pad"

// When an NES is switched on or reset, FCEUX runs one frame more than nestopia before
// the game sees its first vertical blank, and as many as fceumm. So an .fm2
// has two frames, a boot frame and the next, where nestopia takes one step:
//
//	in the movie   -  -  a  reset  -  b
//	on nestopia    -     a  reset     b
//
// A boot that another follows at once runs no second frame on either.

func boots(in pad.Input) bool { return in.Reset || in.Power }

// ShortenBoots makes one frame of each boot frame and the next. It has the later
// one's buttons, or the earlier's if there are none. Frame 1 is a boot.
func (f Frames) ShortenBoots() Frames {
	var out Frames
	var boot pad.Input
	pending := false
	for frame, in := range f.All() {
		switch {
		case boots(in) || frame == 1:
			if pending {
				out.Add(boot, 1)
			}
			boot, pending = in, true
		case pending:
			if in != (pad.Input{}) {
				boot.Pads = in.Pads
			}
			out.Add(boot, 1)
			pending = false
		default:
			out.Add(in, 1)
		}
	}
	if pending {
		out.Add(boot, 1)
	}
	return out
}

// lengthenBoots is the inverse of ShortenBoots. The buttons are held for both frames.
// AtPowerOn says that frame 1 is a boot.
func (f Frames) lengthenBoots(atPowerOn bool) Frames {
	var out Frames
	var second pad.Input
	pending := false
	for frame, in := range f.All() {
		if pending && !boots(in) {
			out.Add(second, 1)
		}
		out.Add(in, 1)
		second, pending = pad.Input{Pads: in.Pads}, boots(in) || frame == 1 && atPowerOn
	}
	if pending {
		out.Add(second, 1)
	}
	return out
}

// Shift returns the frames with n idle ones first, or without the first -n.
func (f Frames) Shift(n int64) Frames {
	if n == 0 {
		return f
	}
	var out Frames
	out.Add(pad.Input{}, n)
	for r := range f.Runs() {
		out.Add(r.Input, min(r.Count, r.First+r.Count-1+n))
	}
	return out
}
