package main

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/editing"
)

func init() { register(groupPlay, editCommand) }

func editCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit SPEC EDIT...",
		Short: "Make a branch with edited inputs",
		Long: `Fork a branch before its first edited entry, play the rest with the edits, and print
the new branch's name. The old one stays as it is. Entry N leads to frame N, and every
EDIT counts entries as the old branch has them. Each may be repeated, and any WHEN can
stand for a number. A WHEN in SPEC drops the entries after it.`,
		Example: `  replay-probe edit pong --set 2001-2003='left a' --insert 2100:3 --delete 2200-2204
  replay-probe edit pong --splice 3000=pong/retry@2950 --name best
  replay-probe edit pong --inputs edited.fm2`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	var o editing.Options
	flags, machine := cmd.Flags(), machineFlags(cmd)
	flags.StringArrayVar(&o.Set, "set", nil, "hold this in those entries: `FIRST[-LAST]=WORDS`, in the words of an input script")
	flags.StringArrayVar(&o.Insert, "insert", nil, "put entries before one, idle by default: `ENTRY:COUNT[=WORDS]`")
	flags.StringArrayVar(&o.Delete, "delete", nil, "take out the entries `FIRST[-LAST]`")
	flags.StringArrayVar(&o.Splice, "splice", nil, "after a frame, go on with what follows another moment: `FRAME=SPEC`")
	flags.StringVar(&o.Inputs, "inputs", "", "take all inputs from the script or movie in `FILE`, and fork where the two part")
	flags.BoolVar(&o.Force, "force", false, "take a movie's inputs although its ROM or its start differs")
	name := flags.String("name", "", "the new branch's `NAME` (default like root-at-2000-1)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Machine, o.Name = *machine, ifGiven(cmd, "name", name)
		if err := o.Check(); err != nil {
			return err
		}
		at, err := a.opener().OpenSpec(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer at.Store.Close()
		result, err := editing.Run(cmd.Context(), at, o, a.listener())
		if err != nil {
			return err
		}
		return a.printf(result, "%s/%s", result.Recording, result.Branch)
	}
	return cmd
}
