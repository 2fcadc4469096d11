package viewer

import (
	"context"
	"sync"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// A feed holds the newest frame of a branch that a job is recording. The job
// never waits for the page, which takes as many of the frames as it can.
type feed struct {
	news chan struct{} // has a value if there is a frame that may not have been sent

	mu    sync.Mutex
	still still
}

func (f *feed) shows(branch string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.still.branch != "" && f.still.branch == branch
}

// show publishes the frame that e has just taken m to.
func (f *feed) show(m emu.Machine, branch string, frame replay.Frame, e replay.Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.still
	if s.branch != "" {
		s.listen(m)
	}
	s.branch, s.frame, s.entry = branch, frame, e
	s.before, s.ram = s.ram, s.before
	s.take(m)
	select {
	case f.news <- struct{}{}:
	default:
	}
}

// next appends the newest frame, once that is not before the one that r names.
func (f *feed) next(ctx context.Context, r request, info emu.Info, recalled replay.Logged, dst []byte) ([]byte, error) {
	f.mu.Lock()
	for f.still.frame < r.Frame {
		f.mu.Unlock()
		select {
		case <-ctx.Done():
			return dst, ctx.Err()
		case <-f.news:
		}
		f.mu.Lock()
	}
	defer f.mu.Unlock()
	s := &f.still
	dst, err := s.appendFrame(dst, s.head(r, info, recalled))
	s.sound = s.sound[:0]
	return dst, err
}
