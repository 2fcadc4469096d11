package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/replay"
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

// An exitError is an error that chooses its exit code.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

// failf returns an error that exits with code.
func failf(code int, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

// usage marks err, if there is one, as a mistake in the command line.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitUsage, err}
}

// usagef describes a mistake in the command line.
func usagef(format string, args ...any) error { return failf(exitUsage, format, args...) }

func exitCode(err error) int {
	var chosen exitError
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, &chosen):
		return chosen.code
	case errors.Is(err, replay.ErrCorrupt):
		return exitDamaged
	case errors.Is(err, replay.ErrConflict):
		return exitConflict
	case errors.Is(err, replay.ErrDiverged):
		return exitDiverged
	case errors.Is(err, machines.ErrNoROM), errors.Is(err, replay.ErrBadName):
		return exitUsage
	}
	return exitFailed
}

// exit reports how a command ended, and returns the exit code.
func (a *app) exit(cmd *cobra.Command, err error) int {
	code := exitCode(err)
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		a.notef("%s: interrupted", program)
	case code == exitUsage:
		a.notef("%s: %v\nSee '%s --help'.", program, err, cmd.CommandPath())
	default:
		a.notef("%s: %v%s", program, err, wayOut(err))
	}
	return code
}

// wayOut returns what to do about the errors that any command can meet.
func wayOut(err error) string {
	switch {
	case errors.As(err, new(exitError)): // its maker has said
	case errors.Is(err, replay.ErrCorrupt):
		return "; fsck says what the damage costs"
	case errors.Is(err, replay.ErrDiskFull):
		return "; free some space, for which rm and gc still work"
	case errors.Is(err, replay.ErrNotFound):
		return "; ls lists what there is, and gc --history what was evicted"
	}
	return ""
}
