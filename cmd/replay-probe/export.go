package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
)

func init() { register(groupShare, exportCommand) }

func exportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export SPEC PATH",
		Short: "Write a movie, a script, a video, a .reel bundle or the keyframes",
		Long: `Write a branch, up to SPEC's moment, in the form that PATH's extension names:

  .bk2 .fm2        a movie for BizHawk or stable-retro, or for FCEUX
  .txt             an input script
  .gif             a video, with no other program needed
  .mp4 .webm       a video with sound, through ffmpeg
  .reel            a bundle of the recording, or of the one branch that SPEC names;
                   with --from or --to, of a new recording of only those frames
  a folder         the keyframes; imported states get their own names, wrappers and times

A file at PATH is replaced once the new one is whole.`,
		Example: `  replay-probe export pong run.fm2
  replay-probe export pong clip.gif --from -10s
  replay-probe export pong/retry clip.mp4 --from 1m --to 1m30s
  replay-probe export pong all.reel
  replay-probe export pong bug.reel --from -30s
  replay-probe export slots states/
  replay-probe export slots@12 old/ --only Zelda.state1`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeNames(0),
	}
	var o exchange.ExportOptions
	flags, machine := cmd.Flags(), machineFlags(cmd)
	flags.StringVar(&o.Format, "format", "", "the `FORMAT`, if not PATH's: "+exchange.ExportFormatNames())
	flags.Var(&o.From, "from", "where to start (default the start)")
	flags.Var(&o.To, "to", "where to stop (default SPEC's moment)")
	flags.BoolVar(&o.Force, "force", false, "write a movie without what it cannot hold")
	flags.StringVar(&o.Game, "game", "", "the `NAME` that a movie gives its game, such as stable-retro's Airstriker-Genesis-v0")
	flags.StringArrayVar(&o.Only, "only", nil, "write only the states with this `NAME`, or pattern such as 'Zelda*'; may be repeated")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "replace files in the folder that hold something else")
	flags.BoolVar(&o.Thin, "thin", false, "leave keyframes that can be rebuilt out of a bundle")
	flags.IntVar(&o.Scale, "scale", 0, "enlarge a video `N` times (default 1 for a GIF, else to at least 480 pixels across)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Spec, o.Path, o.Machine = args[0], args[1], *machine
		if _, err := spec.Parse(o.Spec); err != nil {
			return err
		}
		format, err := exchange.ChooseExportFormat(o.Format, o.Path)
		if err != nil {
			return err
		}
		for _, flag := range strings.Fields("from to scale thin overwrite only game") {
			if flags.Changed(flag) && !format.Takes(flag) {
				return fault.Usagef("--%s does not apply to the format %s", flag, format.Name)
			}
		}
		r, err := exchange.Export(cmd.Context(), a.opener(), o)
		if err != nil {
			return err
		}
		switch r.Target {
		case exchange.ToFolder:
			err = a.printf(r, "wrote %s: %s", r.Path, r.Contents)
		case exchange.ToFile:
			err = a.printf(r, "wrote %s: %s, %s", r.Path, r.Contents, spec.Size(r.Bytes))
		case exchange.ToStream: // it may be stdout itself
		}
		return cmp.Or(err, r.Err())
	}
	return cmd
}
