// Package bots makes the bot that a user asked for.
package bots

import "github.com/reel/reel/replay/bot"

// A Choice says which bot plays. The zero Choice is none.
type Choice struct {
	// Name is "random", "arena", or else a command line.
	Name string
	// Seed, if nil, is the one that the bot had on the branch, else 0.
	Seed *uint64
	// Command holds for a bot that is a command line.
	Command bot.CommandOptions
}

// Given reports whether a bot was chosen.
func (c Choice) Given() bool { return c.Name != "" }

// New returns a fresh bot, which has not been started.
func (c Choice) New() bot.Bot {
	switch c.Name {
	case "random":
		return bot.Random()
	case "arena":
		return bot.Arena(nil)
	}
	return bot.Command(c.Name, c.Command)
}
