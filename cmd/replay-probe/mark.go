package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/playback"
)

func init() { register(groupPlay, markCommand) }

func markCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mark SPEC [NAME]",
		Short: "Name a moment, or list the names",
		Long: `Give SPEC's moment a name, which then stands wherever a WHEN can. A name that the
branch has already is moved. Without NAME, list the marks up to SPEC's moment.
A fork starts with the marks at or before its frame, and push and pull merge them.`,
		Example: `  replay-probe mark pong@1m12s boss --note 'no damage so far'
  replay-probe seek pong@boss
  replay-probe mark pong
  replay-probe mark pong boss --delete`,
		Args:              takes(1, 2),
		ValidArgsFunction: a.completeNames(0),
	}
	text := cmd.Flags().String("note", "", "`TEXT` to keep with the mark")
	remove := cmd.Flags().Bool("delete", false, "remove the mark")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, note := cmd.Context(), ifGiven(cmd, "note", text)
		switch {
		case *remove && note != nil:
			return fault.Usagef("give --note or --delete, not both")
		case len(args) == 1 && (*remove || note != nil):
			return fault.Usagef("the mark's NAME is missing: %s", cmd.UseLine())
		}
		at, err := a.opener().OpenSpec(ctx, args[0])
		if err != nil {
			return err
		}
		defer at.Store.Close()
		if len(args) == 1 {
			marks := catalog.Marks(at)
			return a.print(marks, func(w io.Writer) { writeMarks(w, at, marks) })
		}
		if *remove {
			marks, err := catalog.RemoveMark(ctx, at, args[1])
			if err != nil {
				return err
			}
			return a.printf(marks, "removed %s@%s", at.History.Name(), args[1])
		}
		marks, err := catalog.SetMark(ctx, at, args[1], note)
		if err != nil {
			return err
		}
		old, had := at.History.Mark(args[1])
		moved := when(had && old.Frame != at.Frame, fmt.Sprintf(", and was frame %d", old.Frame))
		return a.printf(marks, "%s@%s is frame %d%s", at.History.Name(), args[1], at.Frame, moved)
	}
	return cmd
}

func writeMarks(w io.Writer, at spec.Moment, marks []catalog.Mark) {
	rate := at.History.Recording().Header.Machine.FrameRate
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, m := range marks {
		note := when(m.Note != "", "\t"+printable(m.Note, ""))
		fmt.Fprintf(table, "%s\tframe %d\t%s%s\n", printable(m.Name, ""), m.Frame, playback.Clock(rate, m.Frame), note)
	}
	table.Flush()
}
