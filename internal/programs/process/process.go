// Package process runs a user's command line, a bot or a machine, and talks to it over
// its stdin and stdout. Nothing that the command starts outlives it, or this program.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// grace is how long a process has to exit by itself.
const grace = time.Second

// Options say how to run a process.
type Options struct {
	// Stderr takes its standard error.
	Stderr io.Writer
	// Timeout bounds the time from [Process.Watch] to the answer, if it is positive.
	Timeout time.Duration
	// Advice ends the error for a timeout.
	Advice string
}

// A Process is a running command and the pipes to it. Its methods are called from one
// goroutine, which blocks on the pipes; others may interrupt it, which closes them.
type Process struct {
	stdin, stdout *os.File
	group         group
	exited        chan struct{}
	status        *os.ProcessState // set once exited is closed

	timeout  time.Duration
	timer    *time.Timer
	deadline time.Time

	mu    sync.Mutex
	cause error // why the pipes were closed
}

// Start has the system's shell run a line, which must come from the user.
func Start(line string, o Options) (*Process, error) {
	p := &Process{exited: make(chan struct{}), timeout: o.Timeout}
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirOut.Close()
	p.stdin, p.stdout = stdin, stdout

	cmd := shell(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirIn, theirOut, o.Stderr, grace/4
	p.group, err = startGroup(cmd)
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		_ = cmd.Wait() // the status tells all
		p.group.end()  // its children could keep the pipes open
		p.status = cmd.ProcessState
		close(p.exited)
	}()
	p.timer = time.AfterFunc(time.Hour, func() {
		p.Interrupt(fmt.Errorf("it gave no answer within the timeout of %v; %s", o.Timeout, o.Advice))
	})
	p.timer.Stop()
	return p, nil
}

// Read reads the process's stdout. If that fails, [Process.Silence] says why.
func (p *Process) Read(b []byte) (int, error) { return p.stdout.Read(b) }

// Write writes to the process's stdin.
func (p *Process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

// Interrupt makes what is waiting for the process, and all that follows, fail with cause.
func (p *Process) Interrupt(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cause == nil {
		p.cause = cause
		_, _ = p.stdin.Close(), p.stdout.Close()
	}
}

// Watch starts the timeout and heeds the context, until the result is called.
func (p *Process) Watch(ctx context.Context) (stop func()) {
	p.arm(p.timeout)
	release := context.AfterFunc(ctx, func() { p.Interrupt(ctx.Err()) })
	return func() {
		p.timer.Stop()
		release()
	}
}

// Pause stops the timeout until the result is called.
func (p *Process) Pause() (resume func()) {
	p.timer.Stop()
	left := time.Until(p.deadline)
	return func() { p.arm(left) }
}

func (p *Process) arm(left time.Duration) {
	if p.timeout > 0 {
		p.deadline = time.Now().Add(left)
		p.timer.Reset(left)
	}
}

// Silence explains why the process's output has ended.
func (p *Process) Silence() error {
	p.mu.Lock()
	cause := p.cause
	p.mu.Unlock()
	if cause != nil {
		return cause
	}
	select {
	case <-p.exited:
	case <-time.After(grace):
		return errors.New("it closed its output without an answer")
	}
	code := p.status.ExitCode()
	if code == 126 || code == 127 {
		return fmt.Errorf("its command was not found, or cannot be run (%v)", p.status)
	}
	return fmt.Errorf("it ended without an answer (%s)", ending(p.status))
}

// Stop ends the process's input, and returns once it and its children are gone.
func (p *Process) Stop() {
	_ = p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.group.end()
		<-p.exited
	}
	p.Interrupt(errors.New("it has been closed"))
}
