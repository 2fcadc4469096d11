package viewer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// rebuildStride is how many frames a bot is rebuilt between looks at the clock.
const rebuildStride = 16

// record forks a branch, and records on the fork until the job is stopped.
func (j *job) record(ctx context.Context, r request) error {
	h, err := j.history(ctx, r.Branch, r.Identity)
	if err != nil {
		return err
	}
	from := h.Name()
	m, err := j.machines.open(ctx, j.recording)
	if err != nil {
		return err
	}
	defer j.machines.close(m)
	at := j.status.Frame
	name, err := j.store.Fork(ctx, from, at, "")
	if err != nil {
		return err
	}
	if j.kind == jobBot {
		err = j.recordBot(ctx, name, m)
	} else {
		err = j.recordPerson(ctx, name, m)
	}
	if j.status.Frame == at { // a fork without a frame of its own is only clutter
		j.status.Branch = from.Branch
		return errors.Join(err, j.store.Remove(context.WithoutCancel(ctx), name))
	}
	return err
}

func (j *job) recordPerson(ctx context.Context, name replay.Name, m emu.Machine) error {
	// A run without a bot's name keeps these frames from being taken for the last bot's.
	r, err := j.store.Resume(ctx, name, m, replay.RecordOptions{Run: &replay.Run{}})
	if err != nil {
		return err
	}
	err = j.play(ctx, r, m, func(buttons pad.Buttons) (replay.Entry, error) {
		e := replay.Entry{Input: j.input(buttons)}
		return e, r.Step(e)
	})
	return errors.Join(err, r.Close(ctx))
}

func (j *job) recordBot(ctx context.Context, name replay.Name, m emu.Machine) (err error) {
	watched := &watchedBot{Bot: j.options.Bot()}
	defer func() { err = watched.withLastWords(err) }()
	d, err := bot.Resume(ctx, j.store, name, m, watched, j.options.BotOptions)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close(ctx)) }()
	for done := false; !done; {
		p, err := d.Rebuild(ctx, rebuildStride)
		if err != nil {
			return err
		}
		if p.DiffersAt > 0 {
			j.status.Note = fmt.Sprintf("the bot would have played frame %d differently (%s), so it may not be the one that was recorded", p.DiffersAt, p.Difference)
		}
		j.progress(p.Frame-p.From, p.End-p.From)
		done = p.Done()
	}
	return j.play(ctx, d.Recorder(), m, func(buttons pad.Buttons) (replay.Entry, error) {
		var human []byte
		if buttons != 0 {
			human = j.input(buttons)
		}
		err := d.Step(ctx, human)
		return replay.Entry{Input: watched.input, Human: human, Writes: watched.writes}, err
	})
}

// play records a frame with step whenever one is due. Being stopped is no error.
func (j *job) play(ctx context.Context, r *replay.Recorder, m emu.Machine, step func(pad.Buttons) (replay.Entry, error)) error {
	pacer, err := replay.NewPacer(j.recording.Header.Machine.FrameRate, 1, time.Now())
	if err != nil {
		return err
	}
	j.status.State, j.status.Branch = "running", r.Name().Branch
	j.feed.show(m, j.status.Branch, r.Frame(), replay.Entry{})
	j.controls.take() // drops taps from before the start
	j.tell()
	j.lookNow()
	j.status.Note = ""
	for {
		var e replay.Entry
		buttons, err := j.controls.next(ctx, pacer)
		if err == nil {
			e, err = step(buttons)
		}
		j.status.Frame = r.Frame()
		switch {
		case errors.Is(err, bot.ErrDone):
			j.status.Note = err.Error()
			return nil
		case errors.Is(err, context.Canceled):
			return nil
		case err != nil:
			return err
		}
		j.feed.show(m, j.status.Branch, r.Frame(), e)
	}
}

// A watchedBot keeps what its bot did last, to show it before it is in the log.
type watchedBot struct {
	bot.Bot
	bot.Saver
	input  []byte
	writes []replay.Write
}

func (w *watchedBot) Start(ctx context.Context, s bot.Setup) (bot.Traits, error) {
	traits, err := w.Bot.Start(ctx, s)
	w.Saver, _ = w.Bot.(bot.Saver)
	if err == nil && w.Saver == nil && traits.Saves && !traits.Stateless {
		err = fmt.Errorf("it says that it saves, but %T is not a bot.Saver", w.Bot)
	}
	return traits, err
}

func (w *watchedBot) Tick(ctx context.Context, t *bot.Turn) (bot.Action, error) {
	a, err := w.Bot.Tick(ctx, t)
	if t.Live {
		w.input = bytes.Clone(a.Input)
		w.writes = convert(a.Writes, func(write replay.Write) replay.Write {
			write.Data = bytes.Clone(write.Data)
			return write
		})
	}
	return a, err
}

// withLastWords adds what a bot said last to its failure. It is called once the bot is closed.
func (w *watchedBot) withLastWords(err error) error {
	speaker, speaks := w.Bot.(interface{ LastWords() string })
	if err == nil || !speaks || errors.Is(err, context.Canceled) {
		return err
	}
	if words := strings.TrimSpace(speaker.LastWords()); words != "" {
		return fmt.Errorf("%w. Its last words:\n%s", err, words)
	}
	return err
}

func (w *watchedBot) Close() error {
	c, ok := w.Bot.(io.Closer)
	if ok {
		return c.Close()
	}
	return nil
}
