package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/upkeep"
	"github.com/reel/reel/replay"
)

func init() { register(groupStore, fsckCommand) }

const problemsShown = 40

func fsckCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "fsck",
		Short: "Check every byte and link of the store",
		Long: `Check every hash and every link, and say which frames any damage costs (exit 4).
It writes nothing, and needs no machine.`,
		Example: `  replay-probe fsck
  replay-probe fsck --store s3://runs/reel --json`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := upkeep.Check(cmd.Context(), a.opener())
			if err != nil {
				return err
			}
			err = a.print(result, func(w io.Writer) { writeChecked(w, result) })
			return cmp.Or(err, result.Err())
		},
	}
}

func writeProblems(w io.Writer, problems []upkeep.Problem) {
	for _, p := range problems[:min(len(problems), problemsShown)] {
		fmt.Fprintln(w, printable(describeProblem(p), ""))
	}
	more := len(problems) - problemsShown
	if more > 0 {
		fmt.Fprintf(w, "and %d more, which --json lists\n", more)
	}
}

func writeChecked(w io.Writer, r upkeep.CheckResult) {
	writeProblems(w, r.Problems)
	found := "no damage"
	if !r.OK {
		found = spec.Count(len(r.Problems), "problem")
	}
	fmt.Fprintf(w, "checked %s and %s: %s\n", spec.Count(r.Recordings, "recording"), spec.Count(r.Branches, "branch"), found)
}

func describeProblem(p upkeep.Problem) string {
	name := replay.Name{Recording: p.Recording, Branch: p.Branch}
	switch {
	case p.InJournal() && p.Recording != "":
		return fmt.Sprintf("%s: %s", name, p.Error)
	case p.Lost:
		return fmt.Sprintf("%s: damage to %s costs %v", name, p.What, p.Frames)
	case len(p.Frames) > 0:
		return fmt.Sprintf("%s: %s is damaged at %v; that costs time and no frame", name, p.What, p.Frames)
	case p.What != "":
		return fmt.Sprintf("%s%s is damaged: %s", when(p.Recording != "", name.String()+": "), p.What, p.Error)
	case strings.Contains(p.Error, p.File):
		return p.Error
	}
	return p.File + ": " + p.Error
}
