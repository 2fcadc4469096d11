package replay

import (
	"cmp"
	"context"
	"fmt"
)

// A DraftPlayer moves a machine to any frame of an [EditDraft], and shows it as
// [EditPlan.Record] would record it. It writes nothing. Up to the draft's first change its
// Player does the work. After that it keeps snapshots of its own, within the same budget,
// and those before an edit outlast it. It is not safe for concurrent use.
type DraftPlayer struct {
	player *Player
	draft  EditDraft
	// past is the machine's frame while that is after the fork, and otherwise nowhere.
	past  Frame
	cache snapshotCache
	state []byte
}

// DraftPlayer returns a DraftPlayer, at first of the branch without edits. From then on
// p must be moved only through that.
func (p *Player) DraftPlayer() *DraftPlayer {
	return &DraftPlayer{player: p, past: nowhere, cache: p.cache.emptied()}
}

// Use makes a draft the one that is played, and reports whether it differs from the last.
// If the machine is past their first difference, it is then at no frame until the next Seek.
func (p *DraftPlayer) Use(d EditDraft) (changed bool, err error) {
	h := p.player.history
	if err := d.requireFit(h); err != nil {
		return false, err
	}
	old, shared := p.draft, p.draft.sharedWith(d, h)
	p.draft = d
	if shared == old.Len(h) && shared == d.Len(h) {
		return false, nil
	}
	if p.past > shared {
		p.past = nowhere
	}
	if p.player.frame > d.Fork(h) {
		p.player.frame, p.player.snapped = nowhere, false
	}
	p.cache.dropAfter(shared)
	return true, nil
}

// Frame returns the frame that the machine is at, or -1 for none.
func (p *DraftPlayer) Frame() Frame { return max(p.past, p.player.frame) }

// Entry returns the entry that leads to a frame of the draft.
func (p *DraftPlayer) Entry(ctx context.Context, frame Frame) (Entry, error) {
	e, _, err := p.draft.Entry(ctx, p.player.history, frame)
	return e, err
}

// Seek goes to a frame, clamped to the draft, as [Player.Seek] does.
func (p *DraftPlayer) Seek(ctx context.Context, to Frame) error { return p.seek(ctx, to, true) }

// Reach is Seek for a frame whose picture is not wanted. One that has a snapshot is then
// restored, and not replayed from the snapshot before.
func (p *DraftPlayer) Reach(ctx context.Context, to Frame) error { return p.seek(ctx, to, false) }

func (p *DraftPlayer) seek(ctx context.Context, to Frame, picture bool) error {
	h := p.player.history
	to = max(0, min(to, p.draft.Len(h)))
	fork := p.draft.Fork(h)
	if to <= fork {
		return p.seekInBranch(ctx, to, picture)
	}
	if err := p.approach(ctx, fork, to, picture); err != nil {
		return err
	}
	for p.Frame() < to {
		if err := p.step(ctx, to); err != nil {
			return err
		}
	}
	return nil
}

func (p *DraftPlayer) seekInBranch(ctx context.Context, to Frame, picture bool) error {
	p.past = nowhere
	if !picture && to > 0 && to != p.player.frame && !p.player.outdated() {
		if err := p.player.restoreExactly(ctx, to); err != nil {
			return err
		}
	}
	return p.player.Seek(ctx, to)
}

// approach puts the machine as near before a frame as it can without playing an entry after the fork.
func (p *DraftPlayer) approach(ctx context.Context, fork, to Frame, picture bool) error {
	limit := to
	if !picture {
		limit++
	}
	cached, inCache := p.cache.before(limit)
	switch {
	case p.past > fork && p.past <= to && p.past >= cached.frame:
		return nil
	case !inCache:
		return p.seekInBranch(ctx, fork, false)
	}
	p.leave()
	if err := p.player.machine.Restore(cached.state); err != nil {
		return fmt.Errorf("restore frame %d of the draft: %w", cached.frame, err)
	}
	p.past = cached.frame
	return nil
}

// leave notes that the machine is about to be moved without the Player.
func (p *DraftPlayer) leave() { p.past, p.player.frame, p.player.snapped = nowhere, nowhere, false }

// step plays the next entry. A machine that snapshots disturb takes just those that a Recorder would.
func (p *DraftPlayer) step(ctx context.Context, goal Frame) error {
	h, m, frame := p.player.history, p.player.machine, p.Frame()+1
	e, err := p.Entry(ctx, frame)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	p.leave()
	if err := e.Apply(m); err != nil {
		return fmt.Errorf("entry %d of the draft cannot be applied: %w", frame, err)
	}
	disturbs := h.header.Machine.SnapshotDisturbs
	due := !h.header.Machine.StartOnly && frame%cmp.Or(h.branch.KeyframeEvery, DefaultKeyframeEvery) == 0
	allowed := due || !disturbs
	lasting := allowed && p.cache.wants(frame, due)
	keep := lasting || allowed && p.cache.wantsNear(frame, goal, disturbs)
	if keep || due && disturbs {
		p.state, err = snapshot(m, p.state, frame)
		if err != nil {
			return err
		}
	}
	if keep {
		p.cache.add(frame, p.state, lasting)
	}
	p.past = frame
	return nil
}

// State returns a snapshot of the current frame, as [Player.State] does.
func (p *DraftPlayer) State(ctx context.Context) ([]byte, error) {
	at := p.past
	if at == nowhere {
		return p.player.State(ctx)
	}
	state, err := snapshot(p.player.machine, nil, at)
	if err == nil && p.player.history.header.Machine.SnapshotDisturbs {
		p.leave()
		err = p.Reach(ctx, at)
	}
	return state, err
}
