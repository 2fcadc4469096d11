package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

func init() {
	register(groupStore, func(a *app) *cobra.Command {
		return pinCommand(a, "pin", "Keep recordings from being thinned or evicted at the cap", true)
	})
	register(groupStore, func(a *app) *cobra.Command {
		return pinCommand(a, "unpin", "Let recordings be thinned and evicted again", false)
	})
}

type pinResult struct {
	Recordings []string `json:"recordings"`
	Pinned     bool     `json:"pinned"`
}

func pinCommand(a *app, verb, short string, pinned bool) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " RECORDING...",
		Short:             short,
		Example:           "  replay-probe " + verb + " pong",
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.pin(cmd.Context(), args, pinned); err != nil {
				return err
			}
			return a.printf(pinResult{args, pinned}, "%sned %s", verb, strings.Join(args, ", "))
		},
	}
}

func (a *app) pin(ctx context.Context, args []string, pinned bool) error {
	names, err := parseNames(args)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name.Branch != "" {
			return usagef("%s is a branch, and a pin holds a whole recording: name %s", name, name.Recording)
		}
	}
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, name := range names {
		if err := s.Pin(ctx, name.Recording, pinned); err != nil {
			return err
		}
	}
	return nil
}
