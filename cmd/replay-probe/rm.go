package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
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
	var o catalog.RemoveOptions
	cmd.Flags().StringVar(&o.Where, "where", "", "remove only the branches for which `EXPR` holds")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "say what would go, and remove nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("where") && o.Where == "" {
			return fault.Usagef("--where is empty, and would remove all that match")
		}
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
		result, err := catalog.Remove(ctx, s, names, o, a.listener())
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
