package record

import (
	"context"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// warnIfNowInexact warns that a recording whose header calls its machine exact is
// going on with one that is not. A header never changes, so the store would thin its keyframes.
func (j *job) warnIfNowInexact(ctx context.Context, s *replay.Store, m emu.Info) error {
	marked, err := s.MarkedInexact(ctx, m)
	if err != nil {
		return err
	}
	if m.Inexact || marked {
		j.listener.Warnf("%s has been found not to replay exactly since %s was made; pin it, so that its keyframes are kept", m.Name, j.Name.Recording)
	}
	return nil
}
