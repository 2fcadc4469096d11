package replay

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/reel/reel/emu"
)

// The slowest and the fastest that a Pacer goes, as multiples of the frame rate.
const (
	MinSpeed = 0.25
	MaxSpeed = 8.0
)

// maxLag is how far behind a Pacer may fall and still catch up.
const maxLag = time.Second

// A Pacer says when frames are due. It counts from a fixed moment, so a late
// frame delays none after it and rounding never adds up. Of a stall it makes up
// the last second, and lets the rest go.
//
// The caller passes in the time. A Pacer is not safe for concurrent use.
type Pacer struct {
	rate, speed float64
	origin      time.Time
	owed        float64 // frames, or part of one, that were due at origin
	taken       Frame   // since origin
}

// NewPacer returns a Pacer whose first frame is due one frame's time after now.
func NewPacer(rate emu.Rate, speed float64, now time.Time) (*Pacer, error) {
	p := &Pacer{rate: rate.PerSecond(), speed: 1, origin: now}
	if err := p.SetSpeed(speed, now); err != nil {
		return nil, err
	}
	return p, nil
}

// Speed returns the present speed.
func (p *Pacer) Speed() float64 { return p.speed }

// SetSpeed changes the speed from now on, without a jump. It refuses one outside
// MinSpeed to MaxSpeed.
func (p *Pacer) SetSpeed(speed float64, now time.Time) error {
	if math.IsNaN(speed) || speed < MinSpeed || speed > MaxSpeed {
		return fmt.Errorf("the speed must be from %v to %v, not %v", MinSpeed, MaxSpeed, speed)
	}
	p.rebase(now, p.pending(now))
	p.speed = speed
	return nil
}

// Reset starts counting afresh from now. Call it after a pause or a seek.
func (p *Pacer) Reset(now time.Time) { p.rebase(now, 0) }

// Due returns how many frames have come due, and counts them as played.
func (p *Pacer) Due(now time.Time) Frame {
	n := max(Frame(p.pending(now)), 0)
	p.taken += n
	return n
}

// Until returns how long it is until a frame is due, or 0 if one is.
func (p *Pacer) Until(now time.Time) time.Duration {
	seconds := (1 - p.pending(now)) / (p.rate * p.speed)
	if seconds <= 0 {
		return 0
	}
	return time.Duration(math.Ceil(seconds*float64(time.Second))) + 1 // never early, however it rounds
}

// Wait sleeps until a frame is due by [time.Now], and counts that one as played.
func (p *Pacer) Wait(ctx context.Context) error {
	d := p.Until(time.Now())
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	p.taken++
	return nil
}

// pending returns the frames that are due and not yet taken.
func (p *Pacer) pending(now time.Time) float64 {
	perSecond := p.rate * p.speed
	frames := p.owed + now.Sub(p.origin).Seconds()*perSecond - float64(p.taken)
	most := 1 + maxLag.Seconds()*perSecond
	if frames > most {
		p.rebase(now, most)
		return most
	}
	return frames
}

func (p *Pacer) rebase(now time.Time, owed float64) { p.origin, p.owed, p.taken = now, owed, 0 }
