package viewer

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// maxHeard is the longest move forward, in frames, whose sound is gathered.
const maxHeard = 30

// A cursor moves one machine among the branches of a recording, and keeps a
// still of where it is. Without a machine it still reads the log.
type cursor struct {
	store     *replay.Store
	pool      pool
	recording replay.RecordingInfo
	options   replay.PlayOptions

	machine emu.Machine
	history *replay.History
	player  *replay.Player
	// unplayable says why there is no player.
	unplayable error
	still      still
	current    bool // the still is of the player's frame
}

// seek goes to a frame, clamped to the branch.
func (c *cursor) seek(ctx context.Context, branch string, to replay.Frame, withSound bool) error {
	err := c.open(ctx, branch, to)
	if err != nil {
		return err
	}
	s, noLog := &c.still, c.recording.Header.NoLog
	to = max(0, min(to, c.history.Len()))
	s.sound = s.sound[:0]
	switch {
	case c.current && s.frame == to:
		return nil
	case c.player == nil:
		s.before = s.before[:0]
		s.take(nil)
	case noLog:
		to, err = c.showState(ctx, to)
	default:
		err = c.showFrame(ctx, to, withSound)
	}
	var l replay.Logged
	if err == nil && to > 0 && !noLog {
		l, err = c.history.Entry(ctx, to)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		c.history = nil // the next seek starts afresh
	}
	s.branch, s.frame, s.entry = branch, to, l.Entry
	c.current = err == nil && c.player != nil
	return err
}

// open readies the branch's history up to a frame, and a player if there can be one.
func (c *cursor) open(ctx context.Context, branch string, to replay.Frame) (err error) {
	if c.player != nil && c.history != nil && c.history.Name().Branch == branch {
		if to <= c.history.Len() {
			return nil
		}
		err := c.history.Refresh(ctx)
		if !errors.Is(err, replay.ErrNotFound) {
			return err
		}
	}
	name := replay.Name{Recording: c.recording.Name, Branch: branch}
	c.history, c.player, c.current = nil, nil, false
	h, err := c.store.History(ctx, name)
	if err != nil {
		return err
	}
	if !sameRecording(h.Recording(), c.recording) {
		return fmt.Errorf("%s was replaced while it was open: %w", name.Recording, replay.ErrNotFound)
	}
	if c.machine == nil {
		c.machine, c.unplayable = c.pool.open(ctx, h.Recording())
	}
	if c.machine != nil {
		c.options.At = max(to, 1) - 1
		c.player, c.unplayable = c.store.Play(ctx, name, c.machine, c.options)
	}
	c.history = h
	if c.player != nil {
		c.history = c.player.History()
	}
	return ctx.Err()
}

func (c *cursor) showFrame(ctx context.Context, to replay.Frame, withSound bool) error {
	s, p := &c.still, c.player
	withSound = withSound && c.current && to > p.Frame() && to-p.Frame() <= maxHeard
	for withSound && p.Frame() < to-1 {
		if err := p.Step(ctx); err != nil {
			return err
		}
		s.listen(c.machine)
	}
	s.before = s.before[:0]
	if to > 0 {
		if err := c.showBefore(ctx, to); err != nil {
			return err
		}
	}
	if err := p.Seek(ctx, to); err != nil {
		c.history = nil // showBefore may have moved the machine behind the Player's back
		return err
	}
	if withSound {
		s.listen(c.machine)
	}
	s.take(c.machine)
	return nil
}

// showBefore copies RAM as it is one frame before the given one, which a seek
// to that frame passes anyway.
func (c *cursor) showBefore(ctx context.Context, to replay.Frame) (err error) {
	var state []byte
	at := c.player.Frame()
	if to > 1 && at != to-1 && at != to {
		state, _ = c.history.State(ctx, to-1) // most frames have no keyframe
	}
	if state != nil {
		// Seeking to a keyframe would replay from the one before it. The Player
		// does not mind this restore, since it starts with the same one.
		err = c.machine.Restore(state)
	} else {
		err = c.player.Seek(ctx, to-1)
	}
	if err != nil {
		return err
	}
	c.still.before = copyRAM(c.still.before, c.machine)
	return nil
}

// showState shows the imported state at or before a frame, and returns its frame.
// RAM is compared with the state before it.
func (c *cursor) showState(ctx context.Context, to replay.Frame) (replay.Frame, error) {
	s, p := &c.still, c.player
	if err := p.Seek(ctx, to); err != nil {
		return 0, err
	}
	to = p.Frame()
	if err := p.StepBack(ctx); err != nil {
		return 0, err
	}
	s.before = copyRAM(s.before, c.machine)
	if err := p.Seek(ctx, to); err != nil {
		return 0, err
	}
	s.take(c.machine)
	picture, _, err := c.history.Picture(ctx, c.machine, to)
	if picture == nil {
		return to, err
	}
	s.copyPicture(picture) // even a black one, of a machine that cannot step
	return to, nil
}

// recall returns the entry that leads to a frame of any branch, without moving.
// It is empty if it cannot be read, which a seek there would explain.
func (c *cursor) recall(ctx context.Context, branch string, frame replay.Frame) replay.Logged {
	h := c.history
	if h == nil || h.Name().Branch != branch || frame > h.Len() {
		var err error
		if h, err = c.store.History(ctx, replay.Name{Recording: c.recording.Name, Branch: branch}); err != nil {
			return replay.Logged{}
		}
	}
	l, _ := h.Entry(ctx, frame)
	return l
}

func (c *cursor) close() {
	if c.machine != nil {
		c.pool.close(c.machine)
	}
	c.machine, c.player, c.history = nil, nil, nil
}
