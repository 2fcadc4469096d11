package record

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// A driver records one frame at a time, until it returns [bot.ErrDone].
type driver interface {
	Step(ctx context.Context, human []byte) error
	Recorder() *replay.Recorder
	Close(context.Context) error
}

// start returns the driver of the bot or the script, ready for its first new frame.
func (j *job) start(ctx context.Context, s *replay.Store, m emu.Machine) (driver, error) {
	o := replay.RecordOptions{
		KeyframeEvery: j.KeyframeEvery, Tiers: j.Tiers, Meta: j.Meta, Attachments: j.attachments, ROMPath: j.Machine.ROMPath(),
	}
	if j.Bot.Given() {
		return j.startBot(ctx, s, m, bot.Options{Record: o, Seed: j.Bot.Seed})
	}
	return j.startScript(ctx, s, m, o)
}

func (j *job) startScript(ctx context.Context, s *replay.Store, m emu.Machine, o replay.RecordOptions) (_ driver, err error) {
	o.Run = &replay.Run{} // so that these frames are not taken for an earlier bot's
	d, runs := &scripted{}, idle
	if j.Resume {
		d.recorder, err = s.Resume(ctx, j.Name, m, o)
	} else {
		d.recorder, err = s.Create(ctx, j.Name.Recording, m, o)
	}
	switch {
	case err != nil:
		return nil, err
	case j.script != nil:
		runs = j.script.Frames.Runs()
	case j.Frames == nil:
		j.listener.Notef("there is no --inputs or --bot, so no button is held; recording goes on until Ctrl-C")
	case *j.Frames > 0:
		j.listener.Notef("there is no --inputs or --bot, so no button is held")
	}
	d.nextRun, d.stop = iter.Pull(runs)
	return d, nil
}

func (j *job) startBot(ctx context.Context, s *replay.Store, m emu.Machine, o bot.Options) (driver, error) {
	if !j.Resume {
		return bot.Create(ctx, s, j.Name.Recording, m, j.Bot.New(), o)
	}
	d, err := bot.Resume(ctx, s, j.Name, m, j.Bot.New(), o)
	if err != nil {
		return nil, err
	}
	if err := j.rebuild(ctx, d); err != nil {
		_ = d.Close(ctx) // it has recorded nothing
		return nil, err
	}
	return d, nil
}

// rebuild takes a bot through the past of its branch, and warns if the bot has changed.
func (j *job) rebuild(ctx context.Context, d *bot.Driver) error {
	const framesAtOnce = 64
	meter := j.listener.Begin("rebuilding the bot", notify.Frames)
	defer meter.Stop()
	for warned := false; ; {
		p, err := d.Rebuild(ctx, framesAtOnce)
		if p.DiffersAt != 0 && !warned {
			j.listener.Warnf("the bot acts differently from the log, first at frame %d (%s); the machine follows the log", p.DiffersAt, p.Difference)
			warned = true
		}
		if err != nil || p.Done() {
			return err
		}
		meter.Set(int64(p.Frame-p.From), int64(p.End-p.From))
	}
}

// finish runs the driver to its end, closes it, and says what was kept.
func (j *job) finish(ctx context.Context, d driver, m emu.Machine) (Result, error) {
	r, began := d.Recorder(), time.Now()
	from, rate := r.Frame(), emu.Describe(m).FrameRate
	err := j.stepAll(ctx, d, m, rate)
	interrupted := errors.Is(err, context.Canceled)
	if interrupted || errors.Is(err, bot.ErrDone) {
		err = nil
	}
	closeErr := d.Close(ctx)
	switch {
	case closeErr != nil && (err == nil || errors.Is(closeErr, replay.ErrDiskFull)):
		return Result{}, fmt.Errorf("%w; ls shows how far %s was kept, and --resume goes on from there", closeErr, r.Name())
	case err != nil:
		return Result{}, fmt.Errorf("%w; the frames before that are kept in %s", err, r.Name())
	}
	return Result{
		Recording: r.Name().Recording, Branch: r.Name().Branch, Frames: r.Frame(), Recorded: r.Frame() - from,
		Interrupted: interrupted, FrameRate: rate, Took: time.Since(began),
	}, nil
}

func (j *job) stepAll(ctx context.Context, d driver, m emu.Machine, rate emu.Rate) (err error) {
	var pacer *replay.Pacer
	if j.Speed != nil {
		if pacer, err = replay.NewPacer(rate, *j.Speed, time.Now()); err != nil {
			return err
		}
	}
	const unlimited = -1
	total := int64(unlimited)
	if j.Frames != nil {
		total = *j.Frames
	}
	if j.script != nil && (total == unlimited || j.script.Frames.Len() < total) {
		total = j.script.Frames.Len()
	}
	meter := j.listener.Begin("recording", notify.Frames)
	defer meter.Stop()
	screen, watchRate := m.(emu.Screen)
	for done := int64(0); done != total; done++ {
		meter.Set(done, total)
		if pacer != nil {
			if err := pacer.Wait(ctx); err != nil {
				return err
			}
		}
		if err := d.Step(ctx, nil); err != nil {
			return err
		}
		if watchRate && screen.Mode().FrameRate != rate {
			j.listener.Warnf("at frame %d the machine turns to %.4g frames a second; videos follow it, but the recording's times go on counting %.4g",
				d.Recorder().Frame(), screen.Mode().FrameRate.PerSecond(), rate.PerSecond())
			watchRate = false
		}
	}
	return nil
}
