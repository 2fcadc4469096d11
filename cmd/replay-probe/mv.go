package main

import "github.com/spf13/cobra"

func init() { register(groupStore, mvCommand) }

type mvResult struct {
	From string `json:"from"`
	To   string `json:"to"`
}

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
			names, err := parseNames(args)
			if err != nil {
				return err
			}
			s, err := a.openStore(cmd.Context())
			if err != nil {
				return err
			}
			defer s.Close()
			if err := s.Move(cmd.Context(), names[0], names[1]); err != nil {
				return err
			}
			return a.printf(mvResult{args[0], args[1]}, "renamed %s to %s", args[0], args[1])
		},
	}
}
