// Package probing tests whether the machine that a user chose replays exactly,
// and has the user's store remember one that does not.
package probing

import (
	"context"
	"errors"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/probe"
)

// A Result is what a probe found.
type Result struct{ probe.Report }

// Err returns nil for an exact machine, and otherwise an error that says what to do.
func (r Result) Err() error {
	if r.Exact {
		return nil
	}
	return fault.Errorf(fault.Diverged, "%s does not replay this game exactly, so frames between keyframes may differ when sought; try another core with --core", r.Machine)
}

// Run probes a machine, and marks it as inexact if it is and there is a store. Progress
// goes to the opener's Listener, in place of o.Progress.
func Run(ctx context.Context, opener stores.Opener, machine machines.Choice, o probe.Options) (Result, error) {
	m, err := machine.Open()
	if err != nil {
		return Result{}, err
	}
	info := emu.Describe(m)
	machines.Close(m)

	stage, meter := "", opener.Listener.Begin("probing", notify.Steps)
	o.Progress = func(now string, done, total int) {
		if now != stage {
			meter.Stop()
			stage, meter = now, opener.Listener.Begin("probing "+now, notify.Steps)
		}
		meter.Set(int64(done), int64(total))
	}
	report, err := probe.Run(ctx, machine.Open, o)
	meter.Stop()
	if err != nil || report.Exact {
		return Result{report}, err
	}
	err = markInexact(ctx, opener, info)
	if err != nil && !errors.Is(err, replay.ErrNoStore) {
		opener.Listener.Warnf("the store could not keep the verdict: %v", err)
	}
	return Result{report}, nil
}

func markInexact(ctx context.Context, opener stores.Opener, info emu.Info) error {
	s, err := opener.Open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.MarkInexact(ctx, info)
}
