package replay

import "context"

// Diverged returns the earliest frame that is known to fail its check. Once set
// it never clears or grows, unless another future replaces the branch.
//
// A seek that meets a failure bisects the frames that it skipped, so a fault that
// lasts from some frame on is reported at that frame, as by stepping. For one that
// comes and goes between keyframes, see [Player.FirstDivergence].
func (p *Player) Diverged() (Frame, bool) {
	if p.outdated() {
		return 0, false
	}
	return p.diverged, p.diverged != 0
}

// traceDivergence looks for failures before the keyframe that led to one. It
// leaves the machine anywhere.
func (p *Player) traceDivergence(ctx context.Context) error {
	for passed, unknown := p.sound, p.restored; passed < unknown; {
		middle := unknown - (unknown-passed)/2
		p.frame = nowhere
		if err := p.playTo(ctx, middle); err != nil {
			return err
		}
		// Only some frames may have checks, so it plays on to the next keyframe.
		for p.frame < unknown && !p.astray && !p.isStored(ctx, p.frame) {
			if err := p.stepUnlessDone(ctx); err != nil {
				return err
			}
		}
		if p.astray {
			unknown = p.restored
		} else {
			passed = p.frame
		}
	}
	p.frame = nowhere
	return nil
}

// FirstDivergence returns what Diverged would, had the Player stepped all the way
// to the furthest frame that it has been at. If seeks have skipped any, it replays
// from frame 0, which may take long, and then returns to the present frame.
func (p *Player) FirstDivergence(ctx context.Context) (Frame, bool, error) {
	if err := p.catchUp(ctx); err != nil {
		return 0, false, err
	}
	last := func() Frame {
		if p.diverged != 0 {
			return p.diverged - 1
		}
		return p.furthest
	}
	if p.sound < last() {
		was := p.frame
		p.frame = nowhere
		err := p.Restart(ctx)
		for err == nil && p.frame < last() {
			err = p.stepUnlessDone(ctx)
		}
		if err == nil {
			err = p.Seek(ctx, was)
		}
		if err != nil {
			return 0, false, err
		}
	}
	return p.diverged, p.diverged != 0, nil
}
