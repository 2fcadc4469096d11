package viewer

import (
	"context"
	"fmt"
	"io"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// A pool bounds the machines that are open at once.
type pool struct {
	newMachine func(context.Context, replay.RecordingInfo) (emu.Machine, error)
	places     chan struct{}
}

// reserve takes a place, or fails at once if there is none.
func (p pool) reserve() error {
	select {
	case p.places <- struct{}{}:
		return nil
	default:
		return fmt.Errorf("the limit of %d open machines is reached; close another tab", cap(p.places))
	}
}

func (p pool) release() { <-p.places }

func (p pool) open(ctx context.Context, recording replay.RecordingInfo) (emu.Machine, error) {
	if err := p.reserve(); err != nil {
		return nil, err
	}
	m, err := p.newMachine(ctx, recording)
	if err != nil {
		p.release()
		return nil, err
	}
	return m, nil
}

func (p pool) close(m emu.Machine) {
	c, ok := m.(io.Closer)
	if ok {
		_ = c.Close() // nothing in the machine is wanted any more
	}
	p.release()
}
