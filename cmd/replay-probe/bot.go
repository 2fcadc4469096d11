package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/bots"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay/bot"
)

// botFlags adds --bot, --seed and --bot-timeout. The function that it returns
// reads them once they are parsed; call it before anything is created.
func (a *app) botFlags(cmd *cobra.Command) func() (bots.Choice, error) {
	name := cmd.Flags().String("bot", "", "the `BOT` that plays: random, arena, or a command line")
	seed := cmd.Flags().Uint64("seed", 0, "the bot's seed `N` (default: the one it had on the branch, else 0)")
	timeout := cmd.Flags().Duration("bot-timeout", bot.DefaultTimeout, "the `TIME` that a bot may take to answer, apart from its decisions; 0 for no limit")
	_ = cmd.RegisterFlagCompletionFunc("bot", cobra.FixedCompletions([]string{"random", "arena"}, cobra.ShellCompDirectiveDefault))
	return func() (bots.Choice, error) {
		c := bots.Choice{Name: *name, Seed: ifGiven(cmd, "seed", seed), Command: bot.CommandOptions{Timeout: *timeout, Stderr: a.stderr}}
		switch {
		case cmd.Flags().Changed("bot") && strings.TrimSpace(*name) == "":
			return c, fault.Usagef("--bot is empty; give random, arena or a command line")
		case *timeout < 0:
			return c, fault.Usagef("--bot-timeout cannot be %v", *timeout)
		case *timeout == 0:
			c.Command.Timeout = -1 // no limit
		}
		return c, nil
	}
}
