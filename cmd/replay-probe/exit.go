package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
)

// Scripts rely on these.
const (
	exitDone     = 0
	exitFailed   = 1
	exitUsage    = 2
	exitDiverged = 3
	exitDamaged  = 4
	exitConflict = 5
)

func exitCode(err error) int {
	if err == nil {
		return exitDone
	}
	switch fault.KindOf(err) {
	case fault.Misused:
		return exitUsage
	case fault.Diverged:
		return exitDiverged
	case fault.Damaged:
		return exitDamaged
	case fault.Conflict:
		return exitConflict
	}
	return exitFailed
}

// exit reports how a command ended, and returns the exit code.
func (a *app) exit(cmd *cobra.Command, err error) int {
	err = fault.InStore(a.store, err)
	code := exitCode(err)
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		a.notef("%s: interrupted", program)
	case code == exitUsage:
		a.notef("%s: %v\nSee '%s --help'.", program, err, cmd.CommandPath())
	default:
		a.notef("%s: %v%s", program, err, fault.Advice(err))
	}
	return code
}
