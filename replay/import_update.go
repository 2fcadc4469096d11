package replay

import (
	"context"
	"fmt"
	"iter"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// checkExtension fails unless the states can follow those that Extends has.
func (set *States) checkExtension() error {
	h := set.Extends
	have, want := set.Machine.ROMHash, h.header.Machine.ROMHash
	switch {
	case h.branch.name.Recording != set.Recording:
		return fmt.Errorf("the states of %s cannot extend %s", set.Recording, h.branch.name)
	case !h.header.NoLog:
		return fmt.Errorf("recording %q %w, and is not made of imported states", set.Recording, ErrExists)
	case len(set.Frames) > 0 && set.Frames[0] <= h.end:
		return fmt.Errorf("%s ends at frame %d, so it cannot gain a state at frame %d", h.branch.name, h.end, set.Frames[0])
	case have != "" && want != "" && have != want:
		return fmt.Errorf("%w: the states in %s are for a different ROM (%.23s, and this one is %.23s)", ErrWrongMachine, set.Recording, want, have)
	}
	return nil
}

// extended returns the branch that the set extends, or nil if it is to be a new
// recording. It is always new in the trial store of [capPolicy.sizeOf].
func (set *States) extended(ctx context.Context, s *Store, tx *objects.Tx, root objects.ID) (*branch, error) {
	if set.Extends == nil || set.Extends.store != s {
		return nil, nil
	}
	b, err := findBranch(ctx, tx, root, set.Extends.branch.name)
	if err == nil && b.object != set.Extends.branch.object {
		err = fmt.Errorf("%w: %s has changed since it was read", ErrConflict, b.name)
	}
	return b, err
}

// appendKeyframes carries a branch without a log on to the last of some keyframes.
func (s *Store) appendKeyframes(ctx context.Context, tx *objects.Tx, b *branch, keyframes []slot) error {
	b.Written = s.timeAfter(b.Written)
	if len(keyframes) == 0 {
		return nil
	}
	root, err := s.table(tx, b, keyframeRole).Splice(ctx, tx, keyframeRole.leafBits, b.End, keyframes)
	if err != nil {
		return err
	}
	b.Authors.Begin(schema.NewAuthor(), b.End)
	b.End = keyframes[len(keyframes)-1].Frame
	return s.setTable(ctx, tx, b, keyframeRole, root)
}

// sharedKeyframes is sharedWith for imported states, where keyframes take the log's
// place. It returns the last frame up to which both branches have the same ones.
func (h *History) sharedKeyframes(ctx context.Context, other *History) (Frame, error) {
	if h.branch.Links[keyframeRole.link] == other.branch.Links[keyframeRole.link] {
		return min(h.end, other.end), nil
	}
	theirs, stop := iter.Pull2(other.table(keyframeRole).From(ctx, 0))
	defer stop()
	var shared Frame
	for mine, err := range h.table(keyframeRole).From(ctx, 0) {
		if err != nil {
			return 0, err
		}
		k, err, more := theirs()
		if err != nil || !more || k.Frame != mine.Frame || k.ID != mine.ID {
			return shared, err
		}
		shared = k.Frame
	}
	return shared, nil
}
