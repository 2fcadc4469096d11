package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// A botChoice is what --bot, --seed and --bot-timeout say.
type botChoice struct {
	app     *app
	cmd     *cobra.Command
	line    string
	seedArg uint64
	timeout time.Duration
}

// botFlags adds --bot, --seed and --bot-timeout, and returns what they fill in.
func (a *app) botFlags(cmd *cobra.Command) *botChoice {
	c := &botChoice{app: a, cmd: cmd}
	cmd.Flags().StringVar(&c.line, "bot", "", "the `BOT` that plays: random, arena, or a command line")
	cmd.Flags().Uint64Var(&c.seedArg, "seed", 0, "the bot's seed `N` (default: the one it had on the branch, else 0)")
	cmd.Flags().DurationVar(&c.timeout, "bot-timeout", bot.DefaultTimeout, "the `TIME` that a bot may take to answer, apart from its decisions; 0 for no limit")
	_ = cmd.RegisterFlagCompletionFunc("bot", cobra.FixedCompletions([]string{"random", "arena"}, cobra.ShellCompDirectiveDefault))
	return c
}

// given reports whether --bot was given.
func (c *botChoice) given() bool { return c.cmd.Flags().Changed("bot") }

// check finds mistakes in the flags. Call it before anything is created.
func (c *botChoice) check() error {
	switch {
	case c.given() && strings.TrimSpace(c.line) == "":
		return fault.Usagef("--bot is empty; give random, arena or a command line")
	case c.timeout < 0:
		return fault.Usagef("--bot-timeout cannot be %v", c.timeout)
	}
	return nil
}

// newBot returns a fresh bot, which has not been started.
func (c *botChoice) newBot() bot.Bot {
	switch c.line {
	case "random":
		return bot.Random()
	case "arena":
		return bot.Arena(nil)
	}
	o := bot.CommandOptions{Timeout: c.timeout, Stderr: c.app.stderr}
	if c.timeout == 0 {
		o.Timeout = -1
	}
	return bot.Command(c.line, o)
}

// options returns what [bot.Create] and [bot.Resume] take.
func (c *botChoice) options(record replay.RecordOptions) bot.Options {
	o := bot.Options{Record: record}
	if c.cmd.Flags().Changed("seed") {
		o.Seed = &c.seedArg
	}
	return o
}

// start returns a bot that is ready to go live: on a new recording, or rebuilt at
// the end of a branch. The caller steps the driver until [bot.ErrDone], and closes it.
func (c *botChoice) start(ctx context.Context, s *replay.Store, name replay.Name, m emu.Machine, resume bool, record replay.RecordOptions) (*bot.Driver, error) {
	if !resume {
		return bot.Create(ctx, s, name.Recording, m, c.newBot(), c.options(record))
	}
	d, err := bot.Resume(ctx, s, name, m, c.newBot(), c.options(record))
	if err != nil {
		return nil, err
	}
	if err := c.app.rebuild(ctx, d); err != nil {
		_ = d.Close(ctx) // it has recorded nothing
		return nil, err
	}
	return d, nil
}

// rebuild rebuilds a bot under a progress bar, and warns if the bot has changed.
func (a *app) rebuild(ctx context.Context, d *bot.Driver) error {
	const slice = 64
	bar := a.progress("rebuilding the bot", notify.Frames)
	defer bar.Stop()
	for warned := false; ; {
		p, err := d.Rebuild(ctx, slice)
		if p.DiffersAt != 0 && !warned {
			a.warnf("the bot acts differently from the log, first at frame %d (%s); the machine follows the log", p.DiffersAt, p.Difference)
			warned = true
		}
		if err != nil || p.Done() {
			return err
		}
		bar.Set(int64(p.Frame-p.From), int64(p.End-p.From))
	}
}
