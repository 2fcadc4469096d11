package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/stores"
)

func init() { register(groupStore, configCommand) }

func configCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "config [KEY [VALUE]]",
		Short: "Show or set the cap and named remotes",
		Long: `Show the store's settings, or one of them, or set one. The keys are:

  cap           the most that the store may take: a size, or none
  remote.NAME   a remote for push, pull and ls --remote; none removes it`,
		Example: `  replay-probe config cap 500MB
  replay-probe config remote.lab me@lab:runs`,
		Args:              takes(0, 2),
		ValidArgsFunction: cobra.FixedCompletions([]string{stores.CapKey, stores.RemotePrefix}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return a.showConfig(cmd.Context(), args)
			}
			config, err := a.opener().Set(cmd.Context(), args[0], args[1])
			if err != nil {
				return err
			}
			return a.printConfig(config, args[0])
		},
	}
}

// showConfig prints the bare value of the key in args, or without one every setting.
func (a *app) showConfig(ctx context.Context, args []string) error {
	for _, key := range args {
		if err := stores.CheckKey(key); err != nil {
			return err
		}
	}
	config, err := a.opener().Config(ctx)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return a.printConfig(config, "")
	}
	value, set := config.Values()[args[0]]
	if !set {
		return fmt.Errorf("%s is not set", args[0])
	}
	return a.printf(config, "%s", printable(value, ""))
}

// printConfig prints one setting, or all if only is empty. JSON always has all.
func (a *app) printConfig(config stores.Config, only string) error {
	values := config.Values()
	return a.print(config, func(w io.Writer) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if only == "" || key == only {
				fmt.Fprintln(w, printable(key+" = "+values[key], ""))
			}
		}
	})
}
