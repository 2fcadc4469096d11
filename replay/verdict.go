package replay

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// inexactVerdict is the value of a verdict's setting.
const inexactVerdict = "inexact"

// verdictKey is the setting for one version of a machine, with one game and its options.
func verdictKey(m emu.Info) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", m.Name, m.Version, m.ROMHash, m.Options))
	return fmt.Sprintf("probe.%x", sum[:16])
}

// MarkInexact durably notes that a machine, in this version and with this game
// and these options, does not replay exactly. Each recording that [Store.Create]
// makes of it from then on is Inexact, so its keyframes are never thinned.
// Nothing undoes the mark, since a fault may show only now and then.
func (s *Store) MarkInexact(ctx context.Context, m emu.Info) error {
	return s.SetSetting(ctx, verdictKey(m), inexactVerdict)
}

// MarkedInexact reports whether [Store.MarkInexact] has marked a machine.
func (s *Store) MarkedInexact(ctx context.Context, m emu.Info) (bool, error) {
	return s.markedInexact(ctx, s.objects, m)
}

func (s *Store) markedInexact(ctx context.Context, g refs.Getter, m emu.Info) (bool, error) {
	var verdict []byte
	err := s.objects.Read(ctx, func(root objects.ID) error {
		id, err := refs.Get(ctx, g, root, schema.SettingRefs+verdictKey(m))
		if err == nil && !id.IsZero() {
			verdict, err = schema.ReadBlob(ctx, g, id)
		}
		return err
	})
	if err != nil {
		return false, fmt.Errorf("look up whether the machine replays exactly: %w", err)
	}
	return string(verdict) == inexactVerdict, nil
}

// describeMachine returns what a new recording's header says of m: the given
// description or else m's own, and Inexact if the store has marked either.
func (s *Store) describeMachine(ctx context.Context, g refs.Getter, m emu.Machine, given *emu.Info) (emu.Info, error) {
	descriptions := []emu.Info{emu.Describe(m)}
	if given != nil {
		descriptions = append(descriptions, *given)
	}
	info := descriptions[len(descriptions)-1]
	for _, described := range descriptions {
		marked, err := s.markedInexact(ctx, g, described)
		if err != nil {
			return info, err
		}
		info.Inexact = info.Inexact || marked
	}
	return info, nil
}
