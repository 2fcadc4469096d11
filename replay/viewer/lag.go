package viewer

import (
	"context"
	"errors"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/playback"
)

// answerLag tells which of some frames lag. It uses the tab's machine between seeks,
// so it stops at once for the next request, and answers with those that it has by then.
func (s *session) answerLag(ctx context.Context, c *cursor, r request) {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	s.overtake, s.dropLag = cancel, cancel
	if len(s.seeks)+len(s.lags) > 0 {
		cancel()
	}
	s.mu.Unlock()
	lagged, err := c.findLag(working, r)
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	s.reply(ctx, r, lagged, err)
}

func (c *cursor) findLag(ctx context.Context, r request) ([]bool, error) {
	lagged := []bool{}
	if err := ctx.Err(); err != nil {
		return lagged, err
	}
	if err := c.open(ctx, r.Branch, r.Last, r.draft); err != nil {
		return lagged, err
	}
	if c.player == nil {
		return lagged, c.unplayable
	}
	if c.recording.Header.NoLog || r.First < 1 {
		return lagged, errors.New("only a frame that has an entry can lag")
	}
	if c.lag == nil {
		c.lag = &playback.LagFinder{Store: c.store}
	}
	c.lag.NewMachine = func() (m emu.Machine, err error) {
		c.contrary, err = c.pool.open(ctx, c.recording)
		return c.contrary, err
	}
	c.current = false
	if err := c.drafts.Reach(ctx, r.First-1); err != nil {
		return lagged, err
	}
	for frame := r.First; frame <= min(r.Last, r.draft.Len(c.history)) && len(lagged) < maxRows; frame++ {
		lags, err := c.lag.Lagged(ctx, c.history, c.drafts, c.machine, frame)
		if err != nil {
			return lagged, err
		}
		lagged = append(lagged, lags)
	}
	return lagged, nil
}
