package replay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// EditOptions say how to record an [EditPlan].
type EditOptions struct {
	// Branch names the new branch. If it is empty, the name is like "root-at-500-1".
	Branch string
	// Progress, if set, is told how many frames have been played, and of how many.
	Progress func(done, total Frame)
}

// Record plays the plan on m as a new fork, and returns its name. The old branch does not
// change, and may be being recorded. The fork is durable on return, and m is at its end.
// It is made in one commit, so an error, an ended context or a crash leaves nothing of it.
//
// It fails with ErrDiverged if m does not arrive at the fork's frame as that was recorded.
func (p *EditPlan) Record(ctx context.Context, m emu.Machine, o EditOptions) (name Name, err error) {
	s, from := p.history.store, p.history.branch.name
	if o.Branch != "" {
		if err := schema.CheckName("branch", o.Branch); err != nil {
			return Name{}, err
		}
	}
	err = s.objects.Update(ctx, s.capPolicy.writeOptions(from.Recording), func(tx *objects.Tx) error {
		err := s.objects.Read(ctx, func(root objects.ID) error {
			_, err := nameFork(ctx, tx, root, from, p.fork, o.Branch) // so that a taken name costs no work
			return err
		})
		if err != nil {
			return err
		}
		frames := s.newStaging(ctx, tx, p.fork)
		if err := p.play(ctx, m, frames, o.Progress); err != nil {
			return err
		}
		return s.commitFrom(ctx, tx, from, func(parent *History, root objects.ID, c *change) (err error) {
			name, err = nameFork(ctx, tx, root, from, p.fork, o.Branch)
			if err != nil {
				return err
			}
			return p.putFork(ctx, c, parent, name, frames)
		})
	})
	if err != nil {
		return Name{}, err
	}
	s.capPolicy.tidy(ctx, from.Recording, objects.QuickMerge)
	return name, nil
}

// play takes m to the fork, and records the plan's entries from there.
func (p *EditPlan) play(ctx context.Context, m emu.Machine, frames *staging, progress func(done, total Frame)) error {
	h := p.history
	if err := h.reach(ctx, m, p.fork, false); err != nil {
		return err
	}
	r := &Recorder{store: h.store, name: h.branch.name, frame: p.fork, queue: frames}
	r.attach(m, &h.header.Header, cmp.Or(h.branch.KeyframeEvery, DefaultKeyframeEvery))
	if h.header.Machine.Inexact {
		h.store.warnOfInexact(h.header.Machine)
		r.KeyframeNext() // m may not be quite where the log left off
	}
	for e, err := range p.Entries(ctx) {
		if err == nil {
			err = r.Step(e)
		}
		if err != nil {
			return fmt.Errorf("play the edited branch: %w", err)
		}
		if progress != nil {
			progress(r.frame-p.fork, p.end-p.fork)
		}
	}
	return nil
}

// putFork adds to c a fork with the frames. Parent is the edited branch as it is by now.
func (p *EditPlan) putFork(ctx context.Context, c *change, parent *History, name Name, frames *staging) error {
	s, tx, planned := frames.store, frames.tx, p.history
	grown, err := parent.startsWith(ctx, planned)
	if err != nil {
		return err
	}
	if !grown || parent.branch.Identity != planned.branch.Identity || planned.future != p.future {
		return planned.replacedError()
	}
	b, err := s.forkOf(ctx, parent, p.fork, name)
	if err != nil {
		return err
	}
	if p.fork > b.End { // the parent's last frames are still in its journal
		if err := (graft{store: s, tx: tx, get: tx, source: parent, cut: b.End, end: p.fork}).onto(ctx, b); err != nil {
			return err
		}
	}
	// The edited frames are not those that the parent's bot, if it had one, would play.
	if err := (&RecordOptions{Run: &Run{}}).applyToBranch(ctx, tx, b, p.fork); err != nil {
		return err
	}
	if err := frames.onto(ctx, parent.recording, parent.header, b); err != nil {
		return err
	}
	parent.branch.guard(c)
	return b.put(ctx, tx, c)
}
