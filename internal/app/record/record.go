// Package record records a machine that an input script or a bot plays, as a new
// recording or on from the end of a branch.
package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/bots"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// Options say what to record. Only Name is needed.
type Options struct {
	Name replay.Name
	// Resume goes on from the end of the branch, on the machine that it was recorded on.
	Resume  bool
	Machine machines.Choice
	// Bot plays, or else the input script at the path Inputs, or else no button is held.
	Bot    bots.Choice
	Inputs string
	// FromState is the path of a save state to start from.
	FromState string
	// Battery is the path of a battery save to start with.
	Battery string
	// Attach are the paths of files to keep with the branch.
	Attach []string
	// Stdin, if set, is read for the path "-" in Inputs or Attach.
	Stdin io.Reader
	// Frames, if set, is the most new frames to record.
	Frames *int64
	// Speed, if set, holds the machine to that multiple of real time.
	Speed *float64

	// These are as in [replay.RecordOptions].
	KeyframeEvery replay.Frame
	Tiers         replay.Tiers
	Meta          map[string]string
}

// A Result says what was recorded.
type Result struct {
	Recording string `json:"recording"`
	Branch    string `json:"branch"`
	// Frames is the branch's length now, and Recorded how many of those are new.
	Frames      replay.Frame `json:"frames"`
	Recorded    replay.Frame `json:"recorded"`
	Interrupted bool         `json:"interrupted"`

	FrameRate emu.Rate      `json:"-"`
	Took      time.Duration `json:"-"`
}

// A job is one call of Run.
type job struct {
	Options
	listener    notify.Listener
	script      *movie.Movie
	attachments map[string][]byte
	// resumesExact says that the branch to resume was recorded as exact.
	resumesExact bool
}

// Run records until the script or Frames ends, the bot is done, or ctx ends, which
// is no error. Every frame is then durable. Only a new recording makes a store,
// and only once all else is known to be right.
func Run(ctx context.Context, opener stores.Opener, o Options) (Result, error) {
	if err := o.check(); err != nil {
		return Result{}, fault.Usage(err)
	}
	j := &job{Options: o, listener: opener.Listener}
	err := j.readFiles(ctx)
	if err != nil {
		return Result{}, err
	}
	var s *replay.Store
	if j.Resume || j.Name.Branch != "" && j.Name.Branch != replay.Root {
		if s, err = opener.Open(ctx); err != nil {
			return Result{}, err
		}
		defer s.Close()
		if j.Machine, err = j.machineToResume(ctx, s); err != nil {
			return Result{}, err
		}
	}
	m, err := j.Machine.Open()
	if err != nil {
		return Result{}, err
	}
	defer machines.Close(m)
	if err := j.prepare(m); err != nil {
		return Result{}, err
	}
	for _, warning := range machines.Warnings(m) {
		j.listener.Warnf("%s", warning)
	}
	if s == nil {
		if s, err = opener.Create(ctx); err != nil {
			return Result{}, err
		}
		defer s.Close()
	}
	info := emu.Describe(m)
	if j.resumesExact {
		if err := j.warnIfNowInexact(ctx, s, info); err != nil {
			return Result{}, err
		}
	}
	d, err := j.start(ctx, s, m)
	if errors.Is(err, replay.ErrExists) {
		err = fmt.Errorf("%w; go on with --resume, or choose another name", err)
	}
	if err != nil {
		return Result{}, err
	}
	return j.finish(ctx, d, m)
}

func (o Options) check() error {
	switch {
	case o.Frames != nil && *o.Frames < 0:
		return fmt.Errorf("--frames cannot be %d", *o.Frames)
	case o.Inputs != "" && o.Bot.Given():
		return errors.New("give --inputs or --bot, not both")
	case o.Resume && o.FromState != "":
		return errors.New("--from-state starts a new recording, so it cannot go with --resume")
	case o.Resume && o.Battery != "":
		return errors.New("--battery starts a new recording, so it cannot go with --resume")
	case o.FromState != "" && o.Battery != "":
		return errors.New("a save state has its own battery save, so give --from-state or --battery, not both")
	case o.Speed == nil:
		return nil
	}
	_, err := replay.NewPacer(emu.Rate{}, *o.Speed, time.Now())
	return err
}

// machineToResume returns the machine of the branch that is to be resumed.
func (j *job) machineToResume(ctx context.Context, s *replay.Store) (machines.Choice, error) {
	h, err := s.History(ctx, j.Name)
	switch {
	case errors.Is(err, replay.ErrNotFound) && !j.Resume:
		return machines.Choice{}, fmt.Errorf("there is no %s: a new recording starts with its root, and the branch command makes the others", j.Name)
	case err != nil:
		return machines.Choice{}, err
	case !j.Resume:
		return machines.Choice{}, fmt.Errorf("%s %w; go on with --resume", j.Name, replay.ErrExists)
	case h.Recording().Header.NoLog:
		return machines.Choice{}, fmt.Errorf("cannot resume %s: %w; save one with seek --state, and record anew with --from-state", j.Name, replay.ErrNoLog)
	}
	j.resumesExact = !h.Recording().Header.Machine.Inexact
	return j.Machine.For(h.Recording())
}

// prepare checks the script against the machine, and loads the start state.
func (j *job) prepare(m emu.Machine) error {
	if j.script != nil {
		if err := j.script.Check(emu.Describe(m)); err != nil {
			return fmt.Errorf("%s: %w", j.Inputs, err)
		}
	}
	if j.FromState == "" {
		return nil
	}
	state, _, err := statefile.ReadFile(j.FromState)
	if err != nil {
		return err
	}
	if err := m.Restore(state); err != nil {
		return fmt.Errorf("cannot start from %s: %w", j.FromState, err)
	}
	return nil
}
