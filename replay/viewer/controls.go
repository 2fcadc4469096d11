package viewer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
)

// controls are what the person in front of a tab holds, and the speed they chose.
type controls struct {
	changed chan struct{} // wakes a job that is waiting for its next frame

	mu    sync.Mutex
	held  pad.Buttons
	taps  pad.Buttons // pressed since the last frame, even if let go again
	speed float64     // 0 pauses
}

func (c *controls) set(names []string, speed float64, offered pad.Buttons) error {
	held, err := pad.Named(names...)
	if err != nil {
		return err
	}
	if speed != 0 && (speed < replay.MinSpeed || speed > replay.MaxSpeed) {
		return fmt.Errorf("the speed %v is neither 0 nor from %v to %v", speed, replay.MinSpeed, replay.MaxSpeed)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held &= offered
	c.taps |= held &^ c.held
	if speed == 0 {
		c.taps = 0
	}
	c.held, c.speed = held, speed
	select {
	case c.changed <- struct{}{}:
	default:
	}
	return nil
}

// next waits until a frame is due, and returns the buttons for it.
func (c *controls) next(ctx context.Context, p *replay.Pacer) (pad.Buttons, error) {
	for ctx.Err() == nil {
		c.mu.Lock()
		speed := c.speed
		c.mu.Unlock()
		if speed == 0 {
			select {
			case <-ctx.Done():
			case <-c.changed:
			}
			p.Reset(time.Now())
			continue
		}
		if speed != p.Speed() {
			if err := p.SetSpeed(speed, time.Now()); err != nil {
				return 0, err
			}
		}
		if err := p.Wait(ctx); err != nil {
			return 0, err
		}
		return c.take(), nil
	}
	return 0, ctx.Err()
}

func (c *controls) take() pad.Buttons {
	c.mu.Lock()
	defer c.mu.Unlock()
	buttons := c.held | c.taps
	c.taps = 0
	return buttons
}

// buttons returns those that a person can press on the session's machine.
func (s *session) buttons() pad.Buttons {
	info := s.recording.Header.Machine
	if !takesPads(info) && s.options.Input == nil {
		return 0
	}
	named, err := pad.Named(info.Buttons...)
	if err == nil && named != 0 {
		return named
	}
	return ^pad.Buttons(0)
}

// input encodes buttons for the session's machine.
func (s *session) input(buttons pad.Buttons) []byte {
	in := pad.Input{Pads: [pad.Players]pad.Buttons{buttons}}
	if s.options.Input != nil && !takesPads(s.recording.Header.Machine) {
		return s.options.Input(in)
	}
	return in.Append(nil)
}
