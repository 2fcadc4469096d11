// Package probe tests whether a machine replays exactly, and measures what
// recording it costs. It judges from its own trials alone, and works on any
// [emu.Machine].
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/reel/reel/emu"
)

// Options tune a probe. The zero value is the default.
type Options struct {
	// Seed chooses the inputs and the trials.
	Seed uint64
	// Trials is how many times a snapshot is restored and replayed: 300 by
	// default. The other tests are sized in proportion.
	Trials int
	// Input returns a random input, which is then held for a few frames. By
	// default it presses the buttons of a machine that takes pad inputs, and
	// is empty for any other.
	Input func(rng *rand.Rand) []byte
	// Pause is how long the machine is left waiting to see whether it reads
	// the wall clock: a little over a second by default.
	Pause time.Duration
	// Patience bounds the extra trials that are run when a replay leaves
	// different bytes in the snapshot but looks the same: 10 seconds by default.
	Patience time.Duration
	// SecondProcess runs [Serve] in a new process, on the same kind of machine,
	// gives it request and returns what it wrote. When it is nil a second
	// machine in this process stands in, and the report says so.
	SecondProcess func(ctx context.Context, request []byte) (reply []byte, err error)
	// Progress is called on Run's goroutine as each stage advances. Total may grow.
	Progress func(stage string, done, total int)
}

// A prober is one call of Run.
type prober struct {
	ctx        context.Context
	newMachine func() (emu.Machine, error)
	Options
	info   emu.Info
	rng    *rand.Rand
	report Report

	// opening is the start of straight play, and latest its last stretch.
	opening, latest *take
	whole           take  // all of it
	switched        *take // play with resets, if that was tested
	unstable        offsets
}

// Run probes the machines that newMachine makes, which must all be alike. It
// uses two at a time, and closes those that are an [io.Closer]. A machine that
// is not exact is a finding, not an error.
func Run(ctx context.Context, newMachine func() (emu.Machine, error), o Options) (Report, error) {
	if o.Trials < 0 || o.Pause < 0 || o.Patience < 0 {
		return Report{}, errors.New("a probe's trials, pause and patience cannot be negative")
	}
	o.Trials = cmp.Or(o.Trials, 300)
	o.Pause = cmp.Or(o.Pause, 1100*time.Millisecond)
	o.Patience = cmp.Or(o.Patience, 10*time.Second)
	p := &prober{ctx: ctx, newMachine: newMachine, Options: o}
	p.report.Seed, p.report.Notes = o.Seed, []string{}
	stages := []struct {
		name string
		run  func() error
	}{
		{stageRestore, p.testRestore}, {stageRepeat, p.testRepeat}, {stageResets, p.testResets},
		{stageSnapshots, p.testSnapshots}, {stageClock, p.testClock}, {stageRollback, p.testRollback},
		{stageFigures, p.measure},
	}
	for i, stage := range stages {
		// Each stage has its own stream, since the first may run for longer or shorter.
		p.rng = rand.New(rand.NewPCG(o.Seed, uint64(i)))
		p.progress(stage.name, 0, 1)
		if err := stage.run(); err != nil {
			return Report{}, fmt.Errorf("probing (%s): %w", stage.name, err)
		}
		p.progress(stage.name, 1, 1)
	}
	p.report.Exact = p.exact()
	return p.report, nil
}

const (
	stageRestore   = "restore"
	stageRepeat    = "repeat"
	stageResets    = "resets"
	stageSnapshots = "snapshots"
	stageClock     = "clock"
	stageRollback  = "rollback"
	stageFigures   = "figures"
)

func (p *prober) exact() bool {
	return p.report.Restore.Status == Pass && p.report.Repeat.Status == Pass
}

func (p *prober) progress(stage string, done, total int) {
	if p.Progress != nil {
		p.Progress(stage, done, total)
	}
}

func (p *prober) note(format string, args ...any) {
	p.report.Notes = append(p.report.Notes, fmt.Sprintf(format, args...))
}

// with runs f on a new machine.
func (p *prober) with(f func(*subject) error) error {
	return withMachine(p.ctx, p.newMachine, f)
}

func withMachine(ctx context.Context, newMachine func() (emu.Machine, error), f func(*subject) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	m, err := newMachine()
	if err != nil {
		return fmt.Errorf("making a machine: %w", err)
	}
	c, ok := m.(io.Closer)
	if ok {
		defer func() { err = errors.Join(err, c.Close()) }()
	}
	return f(newSubject(ctx, m))
}
