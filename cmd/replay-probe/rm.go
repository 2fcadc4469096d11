package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupStore, rmCommand) }

func rmCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm PATTERN...",
		Short: "Remove recordings or branches",
		Long: `Remove whole recordings, or single branches. A branch's forks outlive it.
The space is given back at once if that is quick, and otherwise by gc.

A PATTERN is RECORDING[/BRANCH], in which *, ? and [a-z] match as in a shell unless the
name exists. All that match go in one commit. --where is as for ls.`,
		Example: `  replay-probe rm pong/root-at-500-1
  replay-probe rm episode-1 episode-2
  replay-probe rm 'search/try-*' --where 'max.score < 10' --dry-run`,
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeNames(),
	}
	where := cmd.Flags().String("where", "", "remove only the branches for which `EXPR` holds")
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would go, and remove nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		names, err := spec.ParseNames(args)
		if err != nil {
			return err
		}
		s, err := a.opener().Open(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		var result catalog.RemoveResult
		switch {
		case cmd.Flags().Changed("where") && *where == "":
			return fault.Usagef("--where is empty, and would remove all that match")
		case *where != "" || *dryRun || slices.ContainsFunc(names, func(name replay.Name) bool { return catalog.IsPattern(ctx, s, name) }):
			result, err = catalog.RemoveMatching(ctx, s, names, *where, *dryRun)
		default:
			result, err = catalog.Remove(ctx, s, names)
		}
		if result.Removed == nil {
			return err
		}
		return errors.Join(err, a.print(result, func(w io.Writer) { writeRemoved(w, result) }))
	}
	return cmd
}

func writeRemoved(w io.Writer, r catalog.RemoveResult) {
	verb := "removed"
	if r.DryRun {
		verb = "would remove"
	}
	for _, name := range r.Removed {
		fmt.Fprintln(w, verb, name)
	}
	switch {
	case len(r.Removed) == 0:
		fmt.Fprintln(w, "it holds for no branch, so none is removed")
	case r.Freed != nil:
		fmt.Fprintln(w, "freed", spec.Size(*r.Freed))
	case !r.DryRun:
		fmt.Fprintln(w, "gc gives the space back")
	}
}
