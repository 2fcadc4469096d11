package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/spec"
)

func init() { register(groupStore, rmCommand) }

func rmCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm RECORDING[/BRANCH]...",
		Short: "Remove recordings or branches",
		Long: `Remove whole recordings, or single branches. A branch's forks outlive it.
The space is given back at once if that is quick, and otherwise by gc.`,
		Example: `  replay-probe rm pong/root-at-500-1
  replay-probe rm episode-1 episode-2`,
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeNames(),
	}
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
		result, err := catalog.Remove(ctx, s, names)
		if len(result.Removed) == 0 {
			return err
		}
		return errors.Join(err, a.print(result, func(w io.Writer) { writeRemoved(w, result) }))
	}
	return cmd
}

func writeRemoved(w io.Writer, r catalog.RemoveResult) {
	for _, name := range r.Removed {
		fmt.Fprintln(w, "removed", name)
	}
	if r.Freed == nil {
		fmt.Fprintln(w, "gc gives the space back")
	} else {
		fmt.Fprintln(w, "freed", spec.Size(*r.Freed))
	}
}
