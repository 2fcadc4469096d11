package main

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/spec"
)

func init() { register(groupStore, mvCommand) }

func mvCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "mv FROM TO",
		Short: "Rename a recording or a branch",
		Long: `Rename a recording, or a branch within its recording. Stores that it has been
synced with still know it for the same one.`,
		Example: `  replay-probe mv pong first-try
  replay-probe mv pong/root-at-500-1 pong/best`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := spec.ParseNames(args)
			if err != nil {
				return err
			}
			s, err := a.opener().Open(cmd.Context())
			if err != nil {
				return err
			}
			defer s.Close()
			result, err := catalog.Move(cmd.Context(), s, names[0], names[1])
			if err != nil {
				return err
			}
			return a.printf(result, "renamed %s to %s", result.From, result.To)
		},
	}
}
