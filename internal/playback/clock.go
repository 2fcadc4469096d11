package playback

import (
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// Clock returns the playing time of so many frames, rounded for reading.
func Clock(rate emu.Rate, frames replay.Frame) string {
	d := rate.Duration(int64(frames))
	if d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return d.Round(10 * time.Millisecond).String()
}
