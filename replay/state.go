package replay

import (
	"context"
	"errors"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/statetree"
)

// stateWriter returns what stores states in one of the store's transactions.
func (s *Store) stateWriter(tx *objects.Tx, spare bool) statetree.Writer {
	return statetree.Writer{Store: s.objects, Tx: tx, Spare: spare}
}

// states returns where the objects of the branch's keyframes are.
func (h *History) states() statetree.Source { return journal.Over(h.store.objects, h.tail...) }

// readKeyframe returns a keyframe's bytes, in buf's capacity if it can.
func (h *History) readKeyframe(ctx context.Context, k frameItem, buf []byte) ([]byte, error) {
	if k.segment == nil {
		return statetree.Read(ctx, h.store.objects, k.id, buf)
	}
	return k.segment.ReadKeyframe(ctx, h.states(), k.index, buf)
}

// copyKeyframe makes sure that the transaction has all of one of the source's keyframes.
func (g graft) copyKeyframe(ctx context.Context, r *role, k frameItem, like objects.ID) (objects.ID, error) {
	w := g.store.stateWriter(g.tx, r.spare)
	if k.segment == nil {
		from := g.source.store
		return k.id, w.Copy(ctx, from.preferLocal(g.store, from.objects), k.id, like)
	}
	return k.segment.CopyKeyframe(ctx, w, g.source.states(), k.index, like)
}

// lastLargeKeyframe returns a table's last keyframe if that is a tree, and else the zero slot.
func (s *Store) lastLargeKeyframe(ctx context.Context, keyframes table, end Frame) (slot, error) {
	last, ok, err := keyframes.Floor(ctx, end)
	if err != nil || !ok {
		return slot{}, err
	}
	info, err := s.objects.Stat(ctx, last.ID)
	if errors.Is(err, ErrCorrupt) || err == nil && !info.HasLinks {
		return slot{}, nil
	}
	return last, err
}

// journalBases returns the keyframes that a recording's journals stand on, or would if
// its branches were resumed. They must not be thinned.
func (s *Store) journalBases(ctx context.Context, g refs.Getter, t *tree) (map[slot]bool, error) {
	bases := map[slot]bool{}
	for _, b := range t.branches {
		last, err := s.lastLargeKeyframe(ctx, s.table(g, b, keyframeRole), b.End)
		if err != nil {
			return nil, err
		}
		if !last.ID.IsZero() {
			bases[last] = true
		}
	}
	return bases, nil
}

// journalBase returns the state that a resumed branch's journal can stand on, or nil.
func (h *History) journalBase(ctx context.Context) (*statetree.State, error) {
	var bytes []byte
	last, err := h.store.lastLargeKeyframe(ctx, h.table(keyframeRole), h.branch.End)
	if err == nil && !last.ID.IsZero() {
		bytes, err = statetree.Read(ctx, h.store.objects, last.ID, nil)
	}
	if bytes == nil || err != nil {
		return nil, unlessDamage(err)
	}
	base := statetree.Split(bytes, nil)
	if base.ID != last.ID { // some other program cut it
		return nil, nil
	}
	return base, nil
}
