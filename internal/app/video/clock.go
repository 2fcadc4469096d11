package video

import "github.com/reel/reel/emu"

// A clock adds up frames, whose rate may change. Between changes the time comes
// from their count, so rounding never adds up.
type clock struct {
	rate   emu.Rate
	since  float64 // when that rate began
	frames int64   // at that rate
}

func (c *clock) tick(rate emu.Rate) {
	if rate != c.rate {
		*c = clock{rate: rate, since: c.seconds()}
	}
	c.frames++
}

func (c *clock) seconds() float64 { return c.since + float64(c.frames)/c.rate.PerSecond() }
