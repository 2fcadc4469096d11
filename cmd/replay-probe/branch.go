package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, branchCommand) }

type branchResult struct {
	Recording string       `json:"recording"`
	Branch    string       `json:"branch"`
	Parent    string       `json:"parent"`
	ForkFrame replay.Frame `json:"fork_frame"`
}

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
		at, err := a.openSpec(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer at.store.Close()
		from := at.history.Name()
		branch := strings.TrimPrefix(*name, from.Recording+"/")
		if cmd.Flags().Changed("name") {
			if _, err := replay.ParseName(from.Recording + "/" + branch); err != nil {
				return usage(err)
			}
		}
		fork, err := at.store.Fork(cmd.Context(), from, at.frame, branch)
		if err != nil {
			return err
		}
		return a.printf(branchResult{fork.Recording, fork.Branch, from.Branch, at.frame}, "%s", fork)
	}
	return cmd
}
