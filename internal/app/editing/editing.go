// Package editing makes a branch with edited inputs: from edits in the notation of the
// command line, or from an edited script or movie.
package editing

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// Options say what to change. Either some of the edits or Inputs is needed.
type Options struct {
	// The edits are like "2001-2003=left a", "2100:3", "2200-2204" and "3000=run/other@2950".
	Set, Insert, Delete, Splice []string
	// Inputs is the path of a script or a movie that holds all the inputs from frame 0.
	Inputs string
	// Force takes a movie despite reasons to think that it will play differently.
	Force bool
	// Name is as for [catalog.Fork].
	Name *string
	// Machine helps to find the recording's game and core.
	Machine machines.Choice
}

// Check finds the mistakes that need no store.
func (o Options) Check() error {
	edits := len(o.Set) + len(o.Insert) + len(o.Delete) + len(o.Splice)
	switch {
	case edits == 0 && o.Inputs == "":
		return fault.Usagef("there is no edit: give --set, --insert, --delete, --splice or --inputs")
	case edits > 0 && o.Inputs != "":
		return fault.Usagef("--inputs gives all the inputs, so it cannot go with other edits")
	case o.Force && o.Inputs == "":
		return fault.Usagef("--force is for a movie that --inputs gives")
	}
	return nil
}

// A Result names the edited branch, and says where it leaves its parent and where it ends.
type Result struct {
	catalog.ForkResult
	Frames replay.Frame `json:"frames"`
}

// Run durably makes an edited fork of a branch up to a moment, or leaves nothing.
func Run(ctx context.Context, at spec.Moment, o Options, l notify.Listener) (Result, error) {
	if err := o.Check(); err != nil {
		return Result{}, err
	}
	parent := at.History.Name()
	branch, err := catalog.BranchName(parent.Recording, o.Name)
	if err != nil {
		return Result{}, err
	}
	plan, err := o.plan(ctx, at, l)
	if errors.Is(err, replay.ErrBadEdit) {
		err = fault.Usage(err)
	}
	if err != nil {
		return Result{}, err
	}
	m, err := o.Machine.OpenFor(at.History.Recording())
	if err != nil {
		return Result{}, err
	}
	defer machines.Close(m)
	meter := l.Begin("editing", notify.Frames)
	defer meter.Stop()
	name, err := plan.Record(ctx, m, replay.EditOptions{
		Branch: branch, Progress: notify.InFrames(meter),
	})
	if err != nil {
		return Result{}, err
	}
	fork := catalog.ForkResult{Recording: name.Recording, Branch: name.Branch, Parent: parent.Branch, ForkFrame: plan.Fork()}
	return Result{fork, plan.Len()}, nil
}

func (o Options) plan(ctx context.Context, at spec.Moment, l notify.Listener) (*replay.EditPlan, error) {
	h := at.History
	if h.Recording().Header.NoLog {
		return nil, fmt.Errorf("cannot edit %s: %w", h.Name(), replay.ErrNoLog)
	}
	if o.Inputs == "" {
		edits, err := o.parseEdits(ctx, at)
		if err != nil {
			return nil, err
		}
		return h.PlanEdits(at.Frame, edits...)
	}
	if at.Frame != h.Len() {
		return nil, fault.Usagef("--inputs gives all the inputs from frame 0, so drop the @ from the SPEC")
	}
	inputs, err := exchange.InputsFor(ctx, at, o.Inputs, exchange.MovieOptions{Machine: o.Machine, Force: o.Force}, l)
	if err != nil {
		return nil, err
	}
	plan, err := h.PlanInputs(ctx, inputs)
	if err == nil && plan.Fork() == plan.Len() {
		l.Notef("%s has no input that differs from %s", o.Inputs, h.Name())
	}
	return plan, err
}
