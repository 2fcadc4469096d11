package record

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// warnIfNowInexact warns that a recording whose header calls its machine exact is
// going on with one that is not. A header never changes, so the store would thin its keyframes.
func (j *job) warnIfNowInexact(ctx context.Context, s *replay.Store, m emu.Info) error {
	// This is the setting that [replay.Store.MarkInexact] writes.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", m.Name, m.Version, m.ROMHash, m.Options))
	key := fmt.Sprintf("probe.%x", sum[:16])
	settings, err := s.Settings(ctx, key)
	if err != nil {
		return err
	}
	if m.Inexact || settings[key] == "inexact" {
		j.listener.Warnf("%s has been found not to replay exactly since %s was made; pin it, so that its keyframes are kept", m.Name, j.Name.Recording)
	}
	return nil
}
