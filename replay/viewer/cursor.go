package viewer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/playback"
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
	read    time.Time // when history was last brought up to date
	player  *replay.Player
	drafts  *replay.DraftPlayer // moves the player, where there is a log
	// unplayable says why there is no player.
	unplayable error
	still      still
	current    bool // the still is of the player's frame

	lag      *playback.LagFinder
	contrary emu.Machine // which lag may have asked for
}

// seek goes to the frame that r names, clamped to the branch or to r's draft of it.
func (c *cursor) seek(ctx context.Context, r request) error {
	err := c.open(ctx, r.Branch, r.Frame, r.draft)
	if err != nil {
		return err
	}
	s, noLog := &c.still, c.recording.Header.NoLog
	to := max(0, min(r.Frame, r.draft.Len(c.history)))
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
		err = c.showFrame(ctx, to, r.Sound)
	}
	var e replay.Entry
	if err == nil && to > 0 && !noLog {
		e, _, err = r.draft.Entry(ctx, c.history, to)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		c.history = nil // the next seek starts afresh
	}
	s.branch, s.frame, s.entry = r.Branch, to, e
	c.current = err == nil && c.player != nil
	return err
}

// open readies the branch's history up to a frame, and a player of the draft if there can be one.
func (c *cursor) open(ctx context.Context, branch string, to replay.Frame, draft replay.EditDraft) error {
	err := c.refresh(ctx, branch, to)
	if errors.Is(err, replay.ErrNotFound) {
		err = c.load(ctx, replay.Name{Recording: c.recording.Name, Branch: branch}, to)
	}
	if err != nil || c.player == nil {
		return err
	}
	changed, err := c.drafts.Use(draft)
	c.current = c.current && !changed
	return err
}

// refresh fails with ErrNotFound unless the player is of the branch that has the name now.
// Playing on looks at the store only as often as the watcher does.
func (c *cursor) refresh(ctx context.Context, branch string, to replay.Frame) error {
	if c.player == nil || c.history == nil || c.history.Name().Branch != branch {
		return replay.ErrNotFound
	}
	if c.playsOnTo(to) && to <= c.history.Len() && time.Since(c.read) < lookEvery {
		return nil
	}
	c.read = time.Now()
	return c.history.Refresh(ctx)
}

func (c *cursor) playsOnTo(to replay.Frame) bool {
	return c.current && to > c.still.frame && to-c.still.frame <= maxHeard
}

func (c *cursor) load(ctx context.Context, name replay.Name, to replay.Frame) error {
	c.history, c.player, c.current, c.read = nil, nil, false, time.Now()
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
		c.history, c.drafts = c.player.History(), c.player.DraftPlayer()
	}
	return ctx.Err()
}

func (c *cursor) showFrame(ctx context.Context, to replay.Frame, withSound bool) error {
	s, p := &c.still, c.drafts
	withSound = withSound && c.playsOnTo(to)
	for withSound && p.Frame() < to-1 {
		if err := p.Seek(ctx, p.Frame()+1); err != nil {
			return err
		}
		s.listen(c.machine)
	}
	s.before = s.before[:0]
	if to > 0 { // a seek passes the frame before anyway
		if err := p.Reach(ctx, to-1); err != nil {
			return err
		}
		s.before = copyRAM(s.before, c.machine)
	}
	if err := p.Seek(ctx, to); err != nil {
		return err
	}
	if withSound {
		s.listen(c.machine)
	}
	s.take(c.machine)
	return emu.Err(c.machine)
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
	picture, _, err := playback.Picture(ctx, c.history, c.machine, to)
	if picture == nil {
		return to, err
	}
	s.copyPicture(picture) // even a black one, of a machine that cannot step
	return to, nil
}

// recall returns the entry that leads to the frame that r recalls, of any branch, without
// moving. It is empty if it cannot be read, which a seek there would explain.
func (c *cursor) recall(ctx context.Context, r request) replay.Logged {
	h := c.history
	if h == nil || h.Name().Branch != r.Branch || r.Recall > h.Len() || r.Identity != h.Identity() {
		var err error
		if h, err = c.store.History(ctx, replay.Name{Recording: c.recording.Name, Branch: r.Branch}); err != nil {
			return replay.Logged{}
		}
	}
	l, _ := h.Entry(ctx, r.Recall)
	return l
}

func (c *cursor) close() {
	for _, m := range []emu.Machine{c.machine, c.contrary} {
		if m != nil {
			c.pool.close(m)
		}
	}
	c.machine, c.contrary, c.lag, c.player, c.history = nil, nil, nil, nil, nil
}
