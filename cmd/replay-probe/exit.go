package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
)

// exit reports how a command ended, and returns the exit code.
func (a *app) exit(cmd *cobra.Command, err error) int {
	err = fault.InStore(a.store, err)
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		a.notef("%s: interrupted", program)
	case fault.KindOf(err) == fault.Misused:
		a.notef("%s: %v\nSee '%s --help'.", program, err, cmd.CommandPath())
	default:
		a.notef("%s: %v%s", program, err, fault.Advice(err))
	}
	return fault.ExitCode(err)
}
