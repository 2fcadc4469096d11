package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/record"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, recordCommand) }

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
	o := record.Options{Stdin: os.Stdin}
	machine, chosenBot := machineFlags(cmd), a.botFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.Inputs, "inputs", "", "play the input script in `FILE`; - is stdin")
	frames := f.Int64("frames", 0, "stop after `N` new frames")
	f.StringVar(&o.FromState, "from-state", "", "start from the save state in `FILE`")
	f.StringVar(&o.Battery, "battery", "", "start with the battery save in `FILE`")
	f.Int64Var((*int64)(&o.KeyframeEvery), "keyframe-every", 0, "keep a snapshot every `N` frames (default 30, or as before)")
	tiers := f.String("tiers", "", "keep fewer keyframes as they age, by `AGE:FRAMES,...`")
	f.Lookup("tiers").NoOptDefVal = replay.DefaultTiers().String()
	f.Var((*pairs)(&o.Meta), "meta", "metadata for the branch and the bot; may be repeated")
	f.StringArrayVar(&o.Attach, "attach", nil, "keep `FILE` with the branch, and hand it to the bot; may be repeated")
	speed := f.Float64("speed", 0, "run at `X` times real time, from 0.25 to 8 (default as fast as possible)")
	f.BoolVar(&o.Resume, "resume", false, "go on from the end of an existing branch")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		o.Machine, o.Frames, o.Speed = *machine, ifGiven(cmd, "frames", frames), ifGiven(cmd, "speed", speed)
		if o.Name, err = replay.ParseName(args[0]); err != nil {
			return fault.Usage(err)
		}
		if o.Bot, err = chosenBot(); err != nil {
			return err
		}
		// To the options, a zero means that nothing was given.
		switch {
		case f.Changed("keyframe-every") && o.KeyframeEvery < 1:
			return fault.Usagef("keyframes cannot be %d frames apart", o.KeyframeEvery)
		case f.Changed("inputs") && o.Inputs == "":
			return fault.Usagef("--inputs is empty; give a file, or - for stdin")
		case f.Changed("battery") && o.Battery == "":
			return fault.Usagef("--battery is empty; give a file")
		}
		if f.Changed("tiers") {
			if o.Tiers, err = replay.ParseTiers(*tiers); err != nil {
				return fault.Usage(err)
			}
		}
		r, err := record.Run(cmd.Context(), a.opener(), o)
		if err != nil {
			return err
		}
		return a.printf(r, "recorded %s in %s; %s/%s ends at frame %d (%s)", spec.Count(r.Recorded, "frame"),
			r.Took.Round(10*time.Millisecond), r.Recording, r.Branch, r.Frames, playback.Clock(r.FrameRate, r.Frames))
	}
	return cmd
}
