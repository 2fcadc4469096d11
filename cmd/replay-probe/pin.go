package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/spec"
)

func init() {
	register(groupStore, func(a *app) *cobra.Command {
		return pinCommand(a, "pin", "Keep recordings from being thinned or evicted at the cap", true)
	})
	register(groupStore, func(a *app) *cobra.Command {
		return pinCommand(a, "unpin", "Let recordings be thinned and evicted again", false)
	})
}

func pinCommand(a *app, verb, short string, pinned bool) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " RECORDING...",
		Short:             short,
		Example:           "  replay-probe " + verb + " pong",
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := spec.ParseNames(args)
			if err != nil {
				return err
			}
			if err := catalog.CheckPinnable(names); err != nil {
				return err
			}
			s, err := a.opener().Open(cmd.Context())
			if err != nil {
				return err
			}
			defer s.Close()
			result, err := catalog.Pin(cmd.Context(), s, names, pinned)
			if err != nil {
				return err
			}
			return a.printf(result, "%sned %s", verb, strings.Join(result.Recordings, ", "))
		},
	}
}
