package connect

import (
	"io"
	"sync/atomic"
	"time"
)

const (
	// A pause is at most this share of the time since the client last waited for something.
	pauseShare = 8
	minPause   = 500 * time.Microsecond
	maxPause   = 20 * time.Millisecond
	// A pause is short enough for about this many bytes to come in it. A pipe has room for four times that.
	pauseBytes = 16 << 10
)

// A pacer reads a client's frames after pauses, so that they gather in the pipe. To be woken for each
// would cost both sides several times what recording it does. What is in the pipe outlives the client,
// so this risks nothing. A call may wait out a pause, which is short beside the time since the last.
type pacer struct {
	from io.Reader
	// wanted is set by the session, unless the client must never wait or sends states that overfill a pipe.
	wanted atomic.Bool
	// answered is when the client last waited for something.
	answered atomic.Pointer[time.Time]

	// These are of the last read.
	at   time.Time
	took time.Duration // since the one before
	size int
}

func newPacer(from io.Reader) *pacer {
	p := &pacer{from: from, at: time.Now()}
	p.noteAnswer()
	return p
}

func (p *pacer) noteAnswer() { p.answered.Store(new(time.Now())) }

func (p *pacer) Read(buf []byte) (int, error) {
	time.Sleep(p.pause(time.Now()))
	n, err := p.from.Read(buf)
	p.noteRead(n, time.Now())
	return n, err
}

func (p *pacer) noteRead(size int, now time.Time) {
	p.size, p.took, p.at = size, now.Sub(p.at), now
}

// pause returns how long to wait before the next read.
func (p *pacer) pause(now time.Time) time.Duration {
	untilFull := p.took * pauseBytes / time.Duration(p.size+1)
	pause := min(now.Sub(*p.answered.Load())/pauseShare, untilFull, maxPause)
	if !p.wanted.Load() || pause < minPause || p.size >= 2*pauseBytes {
		return 0
	}
	return pause
}
