package bot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/replay"
)

// Progress says how far a rebuild has come.
type Progress struct {
	// The rebuild began at From, which is 0 or the frame of a save, is at Frame,
	// and stops at End. All are equal where there is nothing to rebuild.
	From, Frame, End replay.Frame
	// DiffersAt is the first frame whose entry the bot would have made
	// differently, or 0. Frames that others played are not compared.
	DiffersAt replay.Frame
	// Difference says how: "input", "writes", "decisions", or "done" if the bot
	// would have stopped.
	Difference string
}

// Done reports whether the bot is ready to go live.
func (p Progress) Done() bool { return p.Frame >= p.End }

// A rebuilder takes the Driver's machine through the past.
type rebuilder struct {
	store  *replay.Store
	player *replay.Player
}

func (d *Driver) play(ctx context.Context, s *replay.Store) (*replay.Player, error) {
	return s.Play(ctx, d.recorder.Name(), d.machine, replay.PlayOptions{CacheBytes: replay.NoCache})
}

func (d *Driver) beginRebuild(ctx context.Context, s *replay.Store) error {
	p, err := d.play(ctx, s)
	if err != nil {
		return err
	}
	from, err := d.load(ctx, p.History())
	if err != nil {
		return err
	}
	d.progress.From, d.progress.Frame, d.saved = from, from, from
	if !d.progress.Done() {
		d.rebuilder = &rebuilder{s, p}
	}
	return p.Seek(ctx, from)
}

// load gives the bot its last save, and returns the frame of that, or else 0.
func (d *Driver) load(ctx context.Context, h *replay.History) (replay.Frame, error) {
	for limit := d.progress.End; d.saver != nil && limit > 0; {
		save, err := h.SaveBefore(ctx, limit)
		switch {
		case errors.Is(err, replay.ErrNotFound):
			return 0, nil
		case err != nil && !errors.Is(err, replay.ErrCorrupt): // damage only costs time
			return 0, err
		}
		data, own := bytes.CutPrefix(save.Data, d.saveLabel())
		if err != nil || !own {
			limit = save.Frame - 1
			continue
		}
		switch err := d.saver.Load(ctx, data); {
		case errors.Is(err, ErrSaveRefused):
			return 0, nil
		case err != nil:
			return 0, blame(ctx, fmt.Sprintf("failed to load the save of frame %d", save.Frame), err)
		}
		return save.Frame, nil
	}
	return 0, nil
}

// Rebuild ticks the bot through at most that many more frames of the past, and
// records nothing. Call it until the Progress is done; with 0 it only reports.
//
// The machine follows the log, whatever the bot does. If the machine itself does
// not replay as recorded, and is not known to be inexact, the error is
// [replay.ErrDiverged].
func (d *Driver) Rebuild(ctx context.Context, frames replay.Frame) (Progress, error) {
	for ; d.err == nil && d.rebuilder != nil && frames > 0; frames-- {
		if err := ctx.Err(); err != nil {
			return d.progress, err
		}
		d.err = d.rebuildFrame(ctx)
	}
	return d.progress, d.err
}

func (d *Driver) rebuildFrame(ctx context.Context) error {
	p, frame := d.rebuilder.player, d.progress.Frame
	whole := context.WithoutCancel(ctx) // the machine's half of a frame is short, and is never left undone
	l, err := p.History().Entry(whole, frame+1)
	if err != nil {
		return err
	}
	a, err := d.tick(ctx, frame, l.Entry, false)
	if err != nil {
		return err
	}
	if d.progress.DiffersAt == 0 && d.timeline.played(frame) {
		d.progress.Difference = difference(a, d.turn.decisions, l.Entry)
		if d.progress.Difference != "" {
			d.progress.DiffersAt = l.Frame
		}
	}
	if err := p.Step(whole); err != nil {
		return err
	}
	at, diverged := p.Diverged()
	if diverged && !p.History().Recording().Header.Machine.Inexact {
		return fmt.Errorf("cannot rebuild the bot on %s: %w at frame %d, so this machine does not play it as recorded",
			d.recorder.Name(), replay.ErrDiverged, at)
	}
	d.progress.Frame++
	if !d.progress.Done() {
		return nil
	}
	s := d.rebuilder.store
	d.rebuilder = nil
	if !diverged {
		return nil
	}
	// An inexact machine has drifted, so it goes live from the last keyframe.
	p, err = d.play(whole, s)
	if err != nil {
		return err
	}
	return p.Seek(whole, d.progress.End)
}

// difference names what sets a bot's frame apart from the logged one, if anything.
func difference(a Action, decisions []replay.Decision, logged replay.Entry) string {
	switch {
	case a.Done:
		return "done"
	case !slices.EqualFunc(decisions, logged.Decisions, func(a, b replay.Decision) bool {
		return a.Question == b.Question && slices.Equal(a.Options, b.Options)
	}):
		return "decisions"
	case !bytes.Equal(a.Input, logged.Input):
		return "input"
	case !slices.EqualFunc(a.Writes, logged.Writes, func(a, b replay.Write) bool {
		return a.Region == b.Region && a.Offset == b.Offset && bytes.Equal(a.Data, b.Data)
	}):
		return "writes"
	}
	return ""
}
