package main

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
)

func init() { register(groupPlay, branchCommand) }

func branchCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "branch SPEC",
		Short: "Start another future at a frame",
		Long: `Fork a branch at a frame, and print the new branch's name. The old future stays.
Play on with record --resume.`,
		Example: `  replay-probe branch pong@500
  replay-probe branch pong@-30s --name retry`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	name := cmd.Flags().String("name", "", "the new branch's `NAME` (default like root-at-500-1)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		at, err := a.opener().OpenSpec(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer at.Store.Close()
		result, err := catalog.Fork(cmd.Context(), at, ifGiven(cmd, "name", name))
		if err != nil {
			return err
		}
		return a.printf(result, "%s/%s", result.Recording, result.Branch)
	}
	return cmd
}
