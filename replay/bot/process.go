package bot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/programs/process"
)

const maxLine = 64 << 20

// A program is a bot's process, whose output is read by lines.
type program struct {
	*process.Process
	lines *bufio.Reader
	line  []byte
}

func startProgram(line string, o CommandOptions) (*program, error) {
	p, err := process.Start(line, process.Options{Stderr: o.Stderr, Timeout: o.Timeout, Advice: "it must flush each line that it prints"})
	if err != nil {
		return nil, err
	}
	return &program{Process: p, lines: bufio.NewReaderSize(p, 64<<10)}, nil
}

// ask sends a message and returns the reply, which must have one of the types.
func (p *program) ask(message []byte, types ...string) (reply, error) {
	early, _ := p.lines.Peek(p.lines.Buffered())
	if len(bytes.TrimSpace(early)) > 0 {
		return reply{}, fmt.Errorf("it printed %s out of turn; each message gets one line in reply", excerpt(early))
	}
	// If the write fails, what the process printed and how it ended say more.
	_, _ = p.Write(append(message, '\n'))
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

func (p *program) readLine() ([]byte, error) {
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
func (p *program) silence() error {
	err := p.Silence()
	if len(p.line) > 0 {
		return fmt.Errorf("%w; its last output, %s, has no line end", err, excerpt(p.line))
	}
	return err
}
