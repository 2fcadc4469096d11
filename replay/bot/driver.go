package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/replay"
)

const defaultSaveEvery = 600

// Options say how to run a bot.
type Options struct {
	// Record is passed to the store, with Run filled in. Its Meta and Attachments
	// are handed to the bot too.
	Record replay.RecordOptions
	// Seed, if set, takes effect from the branch's end. Otherwise the bot keeps
	// the seed that it had there, or gets 0 if it is new to the branch.
	Seed *uint64
	// SaveEvery saves a bot that can be saved at the first keyframe in every
	// stretch of this many frames: 600 if zero.
	SaveEvery replay.Frame
}

// A Driver ticks a bot and records what it does. It is not safe for concurrent
// use, and nothing else may change its machine.
//
// After an error, every call but Close returns that error, and Close keeps all the
// frames before it. A context that ends between frames is the exception: the
// Driver can go on with another.
type Driver struct {
	bot      Bot
	saver    Saver // nil unless the bot saves
	machine  emu.Machine
	recorder *replay.Recorder
	timeline timeline
	meta     map[string]string // what the bot has set
	// saveEvery and saved space the saves; saved is the last frame that needs none.
	saveEvery, saved replay.Frame
	rebuilder        *rebuilder // nil once the bot is live
	progress         Progress
	turn             Turn
	err              error
}

// Create starts b, and a recording of it whose frame 0 is m as it is now. If the
// bot does not start, nothing is created. On any error the bot is closed.
func Create(ctx context.Context, s *replay.Store, recording string, m emu.Machine, b Bot, o Options) (*Driver, error) {
	d := newDriver(m, b, newTimeline(b.Name(), nil, 0, nil, o), o)
	info := emu.Describe(m)
	if o.Record.Machine != nil {
		info = *o.Record.Machine
	}
	_, err := d.start(ctx, info, o.Record.Attachments)
	o.Record.Run = d.timeline.starting()
	if err == nil {
		d.recorder, err = s.Create(ctx, recording, m, o.Record)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close(ctx))
	}
	return d, nil
}

// Resume starts b, which must be fresh, to record on from the end of a branch. It
// returns with the branch held against other writers and the bot not yet rebuilt:
// see [Driver.Rebuild]. On any error the bot is closed.
func Resume(ctx context.Context, s *replay.Store, name replay.Name, m emu.Machine, b Bot, o Options) (*Driver, error) {
	h, err := s.History(ctx, name)
	if err == nil && h.Live() {
		err = fmt.Errorf("%s is being recorded, so it is %w; stop that recorder, or fork the branch", h.Name(), replay.ErrBusy)
	}
	if err != nil {
		return nil, errors.Join(err, closeBot(b))
	}
	d := newDriver(m, b, newTimeline(b.Name(), h.Runs(), h.Len(), h.Meta(), o), o)
	if err := d.resume(ctx, s, h, o.Record); err != nil {
		return nil, errors.Join(err, d.Close(ctx))
	}
	return d, nil
}

func newDriver(m emu.Machine, b Bot, t timeline, o Options) *Driver {
	at := t.starting().From
	return &Driver{
		bot: b, machine: m, timeline: t, meta: map[string]string{},
		saveEvery: cmp.Or(max(o.SaveEvery, 0), defaultSaveEvery), saved: at,
		progress: Progress{From: at, Frame: at, End: at},
	}
}

func (d *Driver) resume(ctx context.Context, s *replay.Store, h *replay.History, o replay.RecordOptions) (err error) {
	attachments := map[string][]byte{}
	for _, name := range h.Attachments() {
		attachments[name], err = h.Attachment(ctx, name)
		if err != nil {
			return err
		}
	}
	maps.Copy(attachments, o.Attachments)
	traits, err := d.start(ctx, h.Recording().Header.Machine, attachments)
	if err != nil {
		return err
	}
	o.Run = d.timeline.starting()
	d.recorder, err = s.Resume(ctx, h.Name(), d.machine, o)
	if err != nil {
		return err
	}
	if d.recorder.Frame() != o.Run.From {
		return fmt.Errorf("%s changed while it was being resumed, so try again: %w", h.Name(), replay.ErrBusy)
	}
	if traits.Stateless || o.Run.From == 0 {
		return nil
	}
	return d.beginRebuild(ctx, s)
}

// start gives the bot the settings that it first had on the branch.
func (d *Driver) start(ctx context.Context, info emu.Info, attachments map[string][]byte) (Traits, error) {
	if d.bot.Name() == "" {
		return Traits{}, errors.New("the bot has no name")
	}
	s := Setup{Settings: d.timeline.turn(0).Settings, Attachments: attachments, Machine: info}
	s.sampler, _ = d.machine.(emu.Sampler)
	s.Regions = ram.Layout[replay.Region](ram.Of(d.machine))
	traits, err := d.bot.Start(ctx, s)
	if err != nil {
		return traits, blame(ctx, "did not start", err)
	}
	if traits.Saves && !traits.Stateless {
		var ok bool
		d.saver, ok = d.bot.(Saver)
		if !ok {
			return traits, fmt.Errorf("the bot says that it saves, but %T is not a bot.Saver", d.bot)
		}
	}
	return traits, nil
}

// blame words a bot's error. One that follows the end of the context is no fault of the bot's.
func blame(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("the bot %s: %w", what, err)
}

// Recorder returns what the Driver records with, for its name, frame and Flush.
// Record no frames with it.
func (d *Driver) Recorder() *replay.Recorder { return d.recorder }

// Step ticks the bot and records one frame, with human as what a person holds. It
// first finishes the rebuild, if that is under way. It returns ErrDone, and records
// no frame, if the bot is done. The frame becomes durable as any of a [replay.Recorder] does.
func (d *Driver) Step(ctx context.Context, human []byte) error {
	if _, err := d.Rebuild(ctx, math.MaxInt64); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	d.err = d.step(ctx, human)
	return d.err
}

func (d *Driver) step(ctx context.Context, human []byte) error {
	r := d.recorder
	a, err := d.tick(ctx, r.Frame(), replay.Entry{Human: human}, true)
	if err != nil {
		return err
	}
	keyframe := r.KeyframeDue()
	if !a.Done {
		if err := r.Step(replay.Entry{Input: a.Input, Human: human, Writes: a.Writes, Decisions: d.turn.decisions, Values: a.Values}); err != nil {
			return fmt.Errorf("what the bot did at frame %d was not recorded: %w", r.Frame(), err)
		}
	}
	if err := d.setMeta(a.Meta); err != nil {
		return err
	}
	switch {
	case a.Done:
		return ErrDone
	case d.saver != nil && keyframe && r.Frame()/d.saveEvery > d.saved/d.saveEvery:
		return d.save(ctx)
	}
	return nil
}

// tick shows the bot a frame, with the human's input and the decisions of e.
func (d *Driver) tick(ctx context.Context, frame replay.Frame, e replay.Entry, live bool) (Action, error) {
	d.turn = d.timeline.turn(frame)
	t := &d.turn
	t.RAM, t.Human, t.Live, t.machine, t.logged = ram.Of(d.machine), e.Human, live, d.machine, e.Decisions
	a, err := d.bot.Tick(ctx, t)
	if err == nil {
		return a, nil
	}
	what := fmt.Sprintf("failed at frame %d", frame)
	if !live {
		what += " of its rebuild"
	}
	return a, blame(ctx, what, err)
}

// setMeta passes on only what has changed, so a bot may report its score on every frame.
func (d *Driver) setMeta(meta map[string]string) error {
	if len(meta) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		was, ok := d.meta[key]
		if ok && was == meta[key] {
			continue
		}
		if err := d.recorder.SetMeta(key, meta[key]); err != nil {
			return err
		}
		d.meta[key] = meta[key]
	}
	return nil
}

func (d *Driver) save(ctx context.Context) error {
	d.saved = d.recorder.Frame()
	data, err := d.saver.Save(ctx)
	if err != nil {
		return blame(ctx, fmt.Sprintf("failed to save at frame %d", d.saved), err)
	}
	return d.recorder.Save(append(d.saveLabel(), data...))
}

// saveLabel starts each save, so that no bot is given another's.
func (d *Driver) saveLabel() []byte { return append([]byte(d.timeline.name), 0) }

// Close closes the Recorder, which makes every frame durable, and the bot.
func (d *Driver) Close(ctx context.Context) (err error) {
	if d.bot == nil {
		return nil
	}
	if d.recorder != nil {
		err = d.recorder.Close(ctx)
	}
	err = errors.Join(err, closeBot(d.bot))
	d.bot, d.err = nil, errors.New("the bot's driver is closed")
	return err
}

func closeBot(b Bot) error {
	c, ok := b.(io.Closer)
	if ok {
		return c.Close()
	}
	return nil
}
