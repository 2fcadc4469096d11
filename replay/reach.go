package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/emu"
)

// reach puts m at a frame, to be recorded on from. Unless its picture is wanted, a
// frame that has a keyframe is restored and not replayed.
func (h *History) reach(ctx context.Context, m emu.Machine, at Frame, picture bool) error {
	p, err := newPlayer(h, m, PlayOptions{CacheBytes: NoCache})
	if err != nil {
		return err
	}
	if !picture && at > 0 {
		if err := p.restoreExactly(ctx, at); err != nil {
			return err
		}
	}
	if err := p.Seek(ctx, at); err != nil {
		return err
	}
	return p.requireAsRecorded()
}

// restoreExactly restores the keyframe at a frame, if there is a sound one and the
// machine then passes that frame's check. Otherwise it leaves the Player nowhere.
func (p *Player) restoreExactly(ctx context.Context, at Frame) error {
	h := p.history
	k, ok, err := h.itemAtOrBefore(ctx, keyframeRole, at)
	if err != nil || !ok || k.frame != at {
		return unlessDamage(err) // a seek knows what to do about damage
	}
	p.state, err = h.readKeyframe(ctx, k, p.state)
	if err != nil {
		return unlessDamage(err)
	}
	if err := p.restoreKeyframe(at); err != nil {
		return err
	}
	// A picture is not part of a state, and a snapshot would only be compared with itself.
	if source := h.header.Check; source == CheckOwn || source == CheckRAM {
		entry, err := h.Entry(ctx, at)
		if err != nil {
			return err
		}
		if entry.Checked && entry.Check != source.of(p.machine) {
			p.frame, p.snapped = nowhere, false
		}
	}
	return nil
}

// requireAsRecorded fails with ErrDiverged if a machine that should be exact has failed a check.
func (p *Player) requireAsRecorded() error {
	at, diverged := p.Diverged()
	if diverged && !p.history.header.Machine.Inexact {
		return fmt.Errorf("cannot record on from %s: %w at frame %d, so this machine does not play it as recorded", p.history.branch.name, ErrDiverged, at)
	}
	return nil
}
