package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/upkeep"
)

func init() { register(groupStore, recoverCommand) }

func recoverCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make a store usable again after files were lost or mixed up",
		Long: `Rebuild the manifest and the names from the packs, and take in commits that the
manifest does not know. It deletes nothing, and says what stays lost. A branch whose
last frames are lost ends before them from then on.`,
		Example: `  replay-probe recover --dry-run
  replay-probe recover --store s3://runs/reel --json`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := upkeep.Recover(cmd.Context(), a.opener(), dryRun)
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) { writeRecovered(w, result) })
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "change nothing, and say what a recovery would give")
	return cmd
}

func writeRecovered(w io.Writer, r upkeep.RecoverResult) {
	writeProblems(w, r.Lost)
	if len(r.Thinned) > 0 {
		fmt.Fprintf(w, "%s, such as %s, lost keyframes and no frame; verify --repair rebuilds them\n",
			spec.Count(len(r.Thinned), "branch"), printable(r.Thinned[0], ""))
	}
	verb, lost := "holds", "nothing is lost"
	if r.DryRun {
		verb = "would hold"
	}
	if len(r.Lost) > 0 {
		lost = "pull --repair from a copy brings back the rest"
	}
	fmt.Fprintf(w, "the store %s %s and %s; %s\n", verb, spec.Count(r.Recordings, "recording"), spec.Count(r.Branches, "branch"), lost)
}
