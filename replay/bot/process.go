package bot

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	maxLine = 64 << 20
	// grace is how long a process has to exit by itself.
	grace = time.Second
)

// A process is a bot's program and the pipes to it. Its methods are called from
// one goroutine, which blocks on the pipes; others interrupt it by closing them.
type process struct {
	stdin, stdout *os.File
	lines         *bufio.Reader
	line          []byte
	group         group
	exited        chan struct{}
	status        *os.ProcessState // set once exited is closed

	timeout  time.Duration
	timer    *time.Timer
	deadline time.Time

	mu    sync.Mutex
	cause error // why the pipes were closed
}

func startProcess(line string, o CommandOptions) (*process, error) {
	p := &process{exited: make(chan struct{}), timeout: o.Timeout}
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
	p.stdin, p.stdout, p.lines = stdin, stdout, bufio.NewReaderSize(stdout, 64<<10)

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
		p.interrupt(fmt.Errorf("it gave no answer within the timeout of %v; it must flush each line that it prints", p.timeout))
	})
	p.timer.Stop()
	return p, nil
}

// interrupt makes what is waiting for the process, and all that follows, fail with cause.
func (p *process) interrupt(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cause == nil {
		p.cause = cause
		_, _ = p.stdin.Close(), p.stdout.Close()
	}
}

// watch starts the timeout and heeds the context, until the result is called.
func (p *process) watch(ctx context.Context) (stop func()) {
	p.arm(p.timeout)
	release := context.AfterFunc(ctx, func() { p.interrupt(ctx.Err()) })
	return func() {
		p.timer.Stop()
		release()
	}
}

// pause stops the timeout until the result is called.
func (p *process) pause() (resume func()) {
	p.timer.Stop()
	left := time.Until(p.deadline)
	return func() { p.arm(left) }
}

func (p *process) arm(left time.Duration) {
	if p.timeout > 0 {
		p.deadline = time.Now().Add(left)
		p.timer.Reset(left)
	}
}

// ask sends a message and returns the reply, which must have one of the types.
func (p *process) ask(message []byte, types ...string) (reply, error) {
	early, _ := p.lines.Peek(p.lines.Buffered())
	if len(bytes.TrimSpace(early)) > 0 {
		return reply{}, fmt.Errorf("it printed %s out of turn; each message gets one line in reply", excerpt(early))
	}
	// If the write fails, what the process printed and how it ended say more.
	_, _ = p.stdin.Write(append(message, '\n'))
	for {
		line, err := p.readLine()
		if err != nil {
			return reply{}, err
		}
		if len(bytes.TrimSpace(line)) > 0 {
			return parseReply(line, types...)
		}
	}
}

func (p *process) readLine() ([]byte, error) {
	for p.line = p.line[:0]; ; {
		part, err := p.lines.ReadSlice('\n')
		if len(p.line)+len(part) > maxLine {
			return nil, fmt.Errorf("it printed a line past the limit of %d MiB, which starts %s", maxLine>>20, excerpt(p.line))
		}
		p.line = append(p.line, part...)
		switch {
		case err == nil:
			return p.line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, p.silence()
		}
	}
}

// silence explains why the process's output has ended.
func (p *process) silence() (err error) {
	p.mu.Lock()
	err = p.cause
	p.mu.Unlock()
	if err == nil {
		select {
		case <-p.exited:
			err = fmt.Errorf("it ended without an answer (%v)", p.status)
			code := p.status.ExitCode()
			if code == 126 || code == 127 {
				err = fmt.Errorf("its command was not found, or cannot be run (%v)", p.status)
			}
		case <-time.After(grace):
			err = errors.New("it closed its output without an answer")
		}
	}
	if len(p.line) > 0 {
		return fmt.Errorf("%w; its last output, %s, has no line end", err, excerpt(p.line))
	}
	return err
}

// stop returns once the process and its children are gone.
func (p *process) stop() {
	_ = p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.group.end()
		<-p.exited
	}
	p.interrupt(errors.New("it has been closed"))
}
