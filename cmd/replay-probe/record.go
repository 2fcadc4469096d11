package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

func init() { register(groupPlay, recordCommand) }

type recordResult struct {
	Recording string `json:"recording"`
	Branch    string `json:"branch"`
	// Frames is the branch's length now, and Recorded how many of those are new.
	Frames      replay.Frame `json:"frames"`
	Recorded    replay.Frame `json:"recorded"`
	Interrupted bool         `json:"interrupted"`
}

const (
	unlimited     = -1
	maxAttachment = 256 << 20
)

// A recordJob is one run of the record command.
type recordJob struct {
	*app
	choice            *machines.Choice
	bot               *botChoice
	inputs, fromState string
	tiers             string
	attach            []string
	frames            int64
	speed             float64
	resume            bool
	options           replay.RecordOptions

	name   replay.Name
	script *movie.Movie
	// trusted says that the branch to resume was recorded as exact.
	trusted bool
}

func recordCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record RECORDING[/BRANCH]",
		Short: "Record a game, played by a script or a bot",
		Long: `Record until the script or --frames ends, the bot is done, or Ctrl-C, which keeps
every frame. Without --rom the machine is the built-in arena.

An input script has on each line a number of frames and the buttons held for
them, such as "30 right a", "60 -" or "1 reset".`,
		Example: `  replay-probe record pong --rom efp.nes --bot random --frames 216000
  replay-probe record pong/root-at-500-1 --resume --inputs moves.txt`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	j := &recordJob{app: a, choice: machineFlags(cmd), bot: a.botFlags(cmd)}
	f := cmd.Flags()
	f.StringVar(&j.inputs, "inputs", "", "play the input script in `FILE`; - is stdin")
	f.Int64Var(&j.frames, "frames", 0, "stop after `N` new frames")
	f.StringVar(&j.fromState, "from-state", "", "start from the save state in `FILE`")
	f.Int64Var((*int64)(&j.options.KeyframeEvery), "keyframe-every", 0, "keep a snapshot every `N` frames (default 30, or as before)")
	f.StringVar(&j.tiers, "tiers", "", "keep fewer keyframes as they age, by `AGE:FRAMES,...`")
	f.Lookup("tiers").NoOptDefVal = replay.DefaultTiers().String()
	f.Var((*pairs)(&j.options.Meta), "meta", "metadata for the branch and the bot; may be repeated")
	f.StringArrayVar(&j.attach, "attach", nil, "keep `FILE` with the branch, and hand it to the bot; may be repeated")
	f.Float64Var(&j.speed, "speed", 0, "run at `X` times real time, from 0.25 to 8 (default as fast as possible)")
	f.BoolVar(&j.resume, "resume", false, "go on from the end of an existing branch")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := j.checkFlags(args[0], f.Changed); err != nil {
			return fault.Usage(err)
		}
		if err := j.readFiles(); err != nil {
			return err
		}
		return j.run(cmd.Context())
	}
	return cmd
}

func (j *recordJob) checkFlags(name string, given func(flag string) bool) (err error) {
	if j.name, err = replay.ParseName(name); err != nil {
		return err
	}
	if err := j.bot.check(); err != nil {
		return err
	}
	switch {
	case j.frames < 0:
		return fmt.Errorf("--frames cannot be %d", j.frames)
	case given("keyframe-every") && j.options.KeyframeEvery < 1:
		return fmt.Errorf("keyframes cannot be %d frames apart", j.options.KeyframeEvery)
	case given("inputs") && given("bot"):
		return errors.New("give --inputs or --bot, not both")
	case given("inputs") && j.inputs == "":
		return errors.New("--inputs is empty; give a file, or - for stdin")
	case j.resume && j.fromState != "":
		return errors.New("--from-state starts a new recording, so it cannot go with --resume")
	case !given("frames"):
		j.frames = unlimited
	}
	if given("speed") {
		if _, err := replay.NewPacer(emu.Rate{}, j.speed, time.Now()); err != nil {
			return err
		}
	}
	if given("tiers") {
		j.options.Tiers, err = replay.ParseTiers(j.tiers)
	}
	return err
}

// readFiles reads the script and the attachments, before anything is made.
func (j *recordJob) readFiles() (err error) {
	if j.inputs != "" {
		if j.script, err = readScript(j.inputs); err != nil {
			return err
		}
	}
	j.options.Attachments = map[string][]byte{}
	for _, path := range j.attach {
		name := filepath.Base(path)
		if _, twice := j.options.Attachments[name]; twice {
			return fault.Usagef("two attachments are named %s", name)
		}
		if j.options.Attachments[name], err = readAtMost(path, maxAttachment); err != nil {
			return fmt.Errorf("attach: %w", err)
		}
	}
	return nil
}

// readAtMost reads a file, a pipe, or stdin for "-".
func readAtMost(path string, limit int64) (data []byte, err error) {
	f := os.Stdin
	if path != "-" {
		if f, err = os.Open(path); err != nil {
			return nil, err
		}
		defer f.Close()
	}
	if info, err := f.Stat(); err != nil || info.Size() <= limit {
		if data, err = io.ReadAll(io.LimitReader(f, limit+1)); int64(len(data)) <= limit {
			return data, err
		}
	}
	return nil, fmt.Errorf("%s is larger than the limit of %s", path, spec.Size(limit))
}

func (j *recordJob) run(ctx context.Context) error {
	var s *replay.Store
	choice := *j.choice
	// Only a new recording may make the store, and only once all else is known to be right.
	if j.resume || j.name.Branch != "" && j.name.Branch != replay.Root {
		var err error
		if s, err = j.opener().Open(ctx); err != nil {
			return err
		}
		defer s.Close()
		if choice, err = j.existing(ctx, s); err != nil {
			return err
		}
	}
	m, err := choice.Open()
	if err != nil {
		return err
	}
	defer machines.Close(m)
	if err := j.prepare(m); err != nil {
		return err
	}
	if s == nil {
		if s, err = j.opener().Create(ctx); err != nil {
			return err
		}
		defer s.Close()
	}
	info, err := machines.Describe(ctx, s, m)
	if err != nil {
		return err
	}
	if j.trusted && info.Inexact {
		j.warnf("%s has been found not to replay exactly since %s was made; pin it, so that its keyframes are kept", info.Name, j.name.Recording)
	}
	j.options.Machine, j.options.ROMPath = &info, choice.ROMPath()
	d, err := j.start(ctx, s, m)
	if errors.Is(err, replay.ErrExists) {
		return fmt.Errorf("%w; go on with --resume, or choose another name", err)
	} else if err != nil {
		return err
	}
	return j.record(ctx, d, info.FrameRate)
}

// existing returns the machine of the branch that is to be resumed.
func (j *recordJob) existing(ctx context.Context, s *replay.Store) (machines.Choice, error) {
	h, err := s.History(ctx, j.name)
	switch {
	case errors.Is(err, replay.ErrNotFound) && !j.resume:
		return machines.Choice{}, fmt.Errorf("there is no %s: a new recording starts with its root, and the branch command makes the others", j.name)
	case err != nil:
		return machines.Choice{}, err
	case !j.resume:
		return machines.Choice{}, fmt.Errorf("%s %w; go on with --resume", j.name, replay.ErrExists)
	case h.Recording().Header.NoLog:
		return machines.Choice{}, fmt.Errorf("cannot resume %s: %w; save one with seek --state, and record anew with --from-state", j.name, replay.ErrNoLog)
	}
	j.trusted = !h.Recording().Header.Machine.Inexact
	return j.choice.For(h.Recording())
}

// prepare checks the script against the machine, and loads the start state.
func (j *recordJob) prepare(m emu.Machine) error {
	if j.script != nil {
		if err := j.script.Check(emu.Describe(m)); err != nil {
			return fmt.Errorf("%s: %w", j.inputs, err)
		}
	}
	if j.fromState == "" {
		return nil
	}
	state, _, err := statefile.ReadFile(j.fromState)
	if err != nil {
		return err
	}
	if err := m.Restore(state); err != nil {
		return fmt.Errorf("cannot start from %s: %w", j.fromState, err)
	}
	return nil
}

// A driver records one frame at a time, until it returns [bot.ErrDone].
type driver interface {
	Step(ctx context.Context, human []byte) error
	Recorder() *replay.Recorder
	Close(context.Context) error
}

func (j *recordJob) start(ctx context.Context, s *replay.Store, m emu.Machine) (_ driver, err error) {
	if j.bot.given() {
		return j.bot.start(ctx, s, j.name, m, j.resume, j.options)
	}
	d := &scripted{runs: idle}
	if j.script != nil {
		d.runs = j.script.Frames.Runs()
	}
	j.options.Run = &replay.Run{} // so that these frames are not taken for an earlier bot's
	if j.resume {
		d.recorder, err = s.Resume(ctx, j.name, m, j.options)
	} else {
		d.recorder, err = s.Create(ctx, j.name.Recording, m, j.options)
	}
	if err == nil && j.script == nil && j.frames == unlimited {
		j.notef("there is no --inputs or --bot, so no button is held; recording goes on until Ctrl-C")
	} else if err == nil && j.script == nil && j.frames > 0 {
		j.notef("there is no --inputs or --bot, so no button is held")
	}
	return d, err
}

// record runs the driver to its end, closes it, and says what was kept.
func (j *recordJob) record(ctx context.Context, d driver, rate emu.Rate) error {
	r, began := d.Recorder(), time.Now()
	from := r.Frame()
	err := j.play(ctx, d, rate)
	interrupted := errors.Is(err, context.Canceled)
	if interrupted || errors.Is(err, bot.ErrDone) {
		err = nil
	}
	closed := d.Close(ctx)
	switch {
	case closed != nil && (err == nil || errors.Is(closed, replay.ErrDiskFull)):
		return fmt.Errorf("%w; ls shows how far %s was kept, and --resume goes on from there", closed, r.Name())
	case err != nil:
		return fmt.Errorf("%w; the frames before that are kept in %s", err, r.Name())
	}
	result := recordResult{r.Name().Recording, r.Name().Branch, r.Frame(), r.Frame() - from, interrupted}
	return j.printf(result, "recorded %s in %s; %s ends at frame %d (%s)", spec.Count(result.Recorded, "frame"),
		time.Since(began).Round(10*time.Millisecond), r.Name(), r.Frame(), spec.Clock(rate, r.Frame()))
}

func (j *recordJob) play(ctx context.Context, d driver, rate emu.Rate) (err error) {
	var pacer *replay.Pacer
	if j.speed != 0 {
		if pacer, err = replay.NewPacer(rate, j.speed, time.Now()); err != nil {
			return err
		}
	}
	total := j.frames
	if j.script != nil && (total == unlimited || j.script.Frames.Len() < total) {
		total = j.script.Frames.Len()
	}
	bar := j.progress("recording", notify.Frames)
	defer bar.Stop()
	for done := int64(0); done != total && err == nil; done++ {
		bar.Set(done, total)
		if pacer != nil {
			err = pacer.Wait(ctx)
		}
		if err == nil {
			err = d.Step(ctx, nil)
		}
	}
	return err
}
