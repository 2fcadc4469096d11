package connect

import (
	"testing"
	"time"
)

func TestAPauseHoldsNoClientUp(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		wanted            bool
		size              int
		took, since, want time.Duration
	}{
		"a trickle of frames":          {true, 40, ms, time.Second, maxPause},
		"a client that must not wait":  {false, 40, ms, time.Second, 0},
		"a client that has just asked": {true, 40, ms, ms, 0},
		"one that asks now and then":   {true, 40, ms, 16 * ms, 2 * ms},
		"frames that fill the pipe":    {true, pauseBytes - 1, 3 * ms, time.Second, 3 * ms},
		"a pipe that was nearly full":  {true, 3 * pauseBytes, time.Second, time.Second, 0},
	} {
		p := newPacer(nil)
		p.wanted.Store(c.wanted)
		p.noteRead(c.size, p.at.Add(c.took))
		if got := p.pause(p.answered.Load().Add(c.since)); got != c.want {
			t.Errorf("for %s the pause is %v, want %v", name, got, c.want)
		}
	}
}
