package replay

import (
	"context"

	"github.com/reel/reel/emu"
)

// A boundsSurvey is the room that bodies took in the frames before next.
type boundsSurvey struct {
	next   Frame
	bounds emu.Box
	found  bool
}

// Bounds returns the smallest box that holds every body at every frame of the
// branch, or false if there are none or the machine is not an [emu.Inspector].
//
// The first call replays the branch, and then returns to the present frame. Later
// calls replay only what is new, or what a cancelled call left.
func (p *Player) Bounds(ctx context.Context) (emu.Box, bool, error) {
	inspector, ok := p.machine.(emu.Inspector)
	if !ok {
		return emu.Box{}, false, nil
	}
	if err := p.catchUp(ctx); err != nil {
		return emu.Box{}, false, err
	}
	w, was := &p.survey, p.frame
	for w.next <= p.Len() {
		var err error
		if p.frame == w.next-1 && p.frame != nowhere {
			err = p.Step(ctx)
		} else {
			err = p.Seek(ctx, w.next)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return emu.Box{}, false, err
		}
		for _, body := range inspector.Bodies() {
			if !w.found {
				w.bounds, w.found = body.Bounds, true
			}
			w.bounds = w.bounds.Union(body.Bounds)
		}
		w.next = max(w.next, p.frame) + 1
	}
	return w.bounds, w.found, p.Seek(ctx, was)
}
