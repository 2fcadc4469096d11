// Package external runs another program as a machine: a Python environment, a C engine,
// or anything else that speaks the protocol in docs/protocol.md on its stdin and stdout.
package external

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/programs/process"
	"github.com/reel/reel/internal/programs/protocol"
)

// DefaultTimeout is how long a program may take to start or to answer, unless another time is chosen.
const DefaultTimeout = time.Minute

// Options say how to run a program.
type Options struct {
	// Timeout bounds each answer. It is DefaultTimeout if zero, and there is none if it is negative.
	Timeout time.Duration
	// Stderr takes the program's standard error. It is os.Stderr if nil.
	Stderr io.Writer
}

// A Machine is a running program. It is also an [emu.Checksummer] or an [emu.Display] if the
// program says so, and its RAM is empty if that shows none. It is not safe for concurrent use.
//
// The snapshots of a program that has none ([emu.Info.StartOnly]) are its start and the
// inputs since, so restoring one replays those. Restore starts a program again that has
// crashed, hung or broken the protocol.
type Machine interface {
	emu.Machine
	emu.Describer
	emu.Memory
	emu.Sampler
	emu.Fallible
	// Close ends the program's input, and a moment later kills it and all that it has started.
	Close() error
}

// Start runs a command line, and returns its machine once that has described itself. The
// system's shell runs the line, so it must come from the user, and never from a recording.
// When the context ends, the machine is fit only to be closed.
func Start(ctx context.Context, commandLine string, o Options) (Machine, error) {
	if strings.TrimSpace(commandLine) == "" {
		return nil, errors.New("the machine's command line is empty")
	}
	l := &link{ctx: ctx, commandLine: commandLine, options: process.Options{
		Stderr: cmp.Or[io.Writer](o.Stderr, os.Stderr), Timeout: cmp.Or(o.Timeout, DefaultTimeout),
		Advice: "it must flush each answer",
	}}
	if err := l.start(); err != nil {
		return nil, err
	}
	m, err := protocol.NewMachine(l, l.description)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the machine %q cannot be used: %w", commandLine, err), l.Close())
	}
	return m.Declared(), nil
}

// A link is the pipes to a program.
type link struct {
	ctx         context.Context
	commandLine string
	options     process.Options

	process     *process.Process
	from        *protocol.Reader
	description protocol.Description
	out         []byte
	broken      error // why nothing more can be asked of this process
	closed      bool
}

// start runs the program, and reads its description.
func (l *link) start() error {
	p, err := process.Start(l.commandLine, l.options)
	if err != nil {
		return fmt.Errorf("start the machine: %w", err)
	}
	l.process, l.from = p, protocol.NewReader(p)
	l.description, err = l.greet()
	if err != nil {
		defer p.Stop()
		return fmt.Errorf("the machine %q did not start: %w", l.commandLine, l.explain(err))
	}
	return nil
}

func (l *link) greet() (d protocol.Description, err error) {
	defer l.process.Watch(l.ctx)()
	_, _ = l.process.Write(protocol.Greeting()) // if this fails, the read says more
	if err := l.from.Greeting(); err != nil {
		return d, err
	}
	body, err := l.from.Answer(nil, protocol.MaxJSON)
	if err != nil {
		return d, err
	}
	if err := json.Unmarshal(body, &d); err != nil {
		return d, protocol.Brokenf("its description is not the JSON that it should be: %v", err)
	}
	return d, nil
}

// restart replaces a process that has failed.
func (l *link) restart() error {
	was := l.description
	l.process.Stop()
	err := l.start()
	if err == nil && !reflect.DeepEqual(l.description, was) {
		err = fmt.Errorf("the machine %q was started again, and now describes itself differently", l.commandLine)
	}
	l.description = was
	return err
}

// Ask is as in [protocol.Link]. Only a failure that the program itself reports leaves it usable.
func (l *link) Ask(dst []byte, t protocol.Type, body []byte, limit int) ([]byte, error) {
	if l.broken != nil && t == protocol.Restore && !l.closed && l.ctx.Err() == nil {
		l.broken = l.restart()
	}
	if l.broken != nil {
		return dst, l.broken
	}
	defer l.process.Watch(l.ctx)()
	l.out = protocol.AppendMessage(l.out[:0], t, body)
	_, _ = l.process.Write(l.out) // if this fails, the read says more
	dst, err := l.from.Answer(dst, limit)
	if err == nil && l.from.Waiting() > 0 {
		err = protocol.Brokenf("it sent more than its answer; all else must go to stderr")
	}
	if err == nil {
		return dst, nil
	}
	err = fmt.Errorf("the machine failed: %w", l.explain(err))
	if !errors.As(err, new(*protocol.Failure)) {
		l.broken = err
	}
	return dst, err
}

// explain replaces the end of the program's output with the reason for it.
func (l *link) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrClosed) {
		return l.process.Silence()
	}
	return err
}

func (l *link) Close() error {
	l.closed = true
	l.process.Stop()
	return nil
}
