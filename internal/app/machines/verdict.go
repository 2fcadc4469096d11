package machines

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

const inexact = "inexact"

// verdictKey is the setting for one version of a machine, with one game and its options.
func verdictKey(m emu.Info) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", m.Name, m.Version, m.ROMHash, m.Options))
	return fmt.Sprintf("probe.%x", sum[:16])
}

// MarkInexact keeps in a store that a probe found a machine not to replay
// exactly. A later pass does not undo it, since a fault may show only now and then.
func MarkInexact(ctx context.Context, s *replay.Store, m emu.Info) error {
	return s.SetSetting(ctx, verdictKey(m), inexact)
}

// Describe is [emu.Describe] with what [MarkInexact] has kept in a store. It is
// what a new recording's header should say.
func Describe(ctx context.Context, s *replay.Store, m emu.Machine) (emu.Info, error) {
	info := emu.Describe(m)
	key := verdictKey(info)
	verdicts, err := s.Settings(ctx, key)
	info.Inexact = info.Inexact || verdicts[key] == inexact
	return info, err
}
