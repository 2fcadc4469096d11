package replay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// A recorder's journal and lease keep others from removing, renaming or extending its
// branch. But one of them may have looked just before the journal was there. So a
// recorder also changes its branch before it acknowledges a frame, which fails either
// that other's commit or its own. If its options change nothing, Resume leaves this to the
// journal's first write, and a short recording does it with the commit that seals it.

// changeNothing reports whether resuming h's branch with the options leaves it as it is.
func (o *RecordOptions) changeNothing(h *History) bool {
	sameSpacing := h.branch.KeyframeEvery > 0 && (o.KeyframeEvery == 0 || o.KeyframeEvery == h.branch.KeyframeEvery)
	sameROM := o.ROMPath == "" || o.ROMPath == h.recording.ROMPath
	return sameSpacing && sameROM && len(o.Meta) == 0 && len(o.Attachments) == 0 && o.Run == nil && o.Tiers == nil
}

// findUnmoved returns a recorder's branch, or ErrBusy if it is no longer the one with
// that identity and end.
func findUnmoved(ctx context.Context, tx *objects.Tx, root objects.ID, name Name, identity string, end Frame) (*branch, error) {
	b, err := findBranch(ctx, tx, root, name)
	if err != nil {
		return nil, err
	}
	if b.Identity.String() != identity || b.End != end {
		return nil, fmt.Errorf("%s changed while it was being resumed, so try again: %w", name, ErrBusy)
	}
	return b, nil
}

// resumeRecorder starts a Recorder at the end of h, and returns its spacing of keyframes.
func (s *Store) resumeRecorder(ctx context.Context, h *History, release func(), o *RecordOptions) (r *Recorder, every Frame, err error) {
	name, id, end := h.branch.name, h.branch.Identity, h.end
	takeBranch := func(ctx context.Context, o *RecordOptions) edit {
		return func(tx *objects.Tx, root objects.ID, c *change) error {
			b, err := findUnmoved(ctx, tx, root, name, id.String(), end)
			if err != nil {
				return err
			}
			rec, err := findRecording(ctx, tx, root, name.Recording)
			if err != nil {
				return err
			}
			return s.applyOptions(ctx, tx, c, *rec, b, o)
		}
	}
	every = cmp.Or(o.KeyframeEvery, h.branch.KeyframeEvery, DefaultKeyframeEvery)
	first, deferred := takeBranch(ctx, o), o.changeNothing(h)
	if deferred {
		first = func(tx *objects.Tx, root objects.ID, _ *change) error {
			_, err := findUnmoved(ctx, tx, root, name, id.String(), end)
			return err
		}
	}
	r, err = s.startRecorder(ctx, name, id, end, release, first)
	if err != nil {
		return nil, 0, err
	}
	r.author, r.newTake = schema.NewAuthor(), true
	if deferred {
		r.writer.BeforeFirstWrite = func(ctx context.Context) error {
			return s.update(ctx, s.capPolicy.writeOptions(name.Recording), takeBranch(ctx, &RecordOptions{}))
		}
	}
	return r, every, nil
}
