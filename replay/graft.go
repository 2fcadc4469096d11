package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
)

// A graft cuts a branch off at a frame and carries it on from a History that is
// the same up to there. Three operations are grafts. For a branch that ends at 1,000:
//
//	sealing a journal of 200 frames       cut 1,000, end 1,200
//	forking at 500                        cut   500, end   500, onto a copy
//	pulling a future that parts at 700    cut   700, end at that future's end, onto a copy
type graft struct {
	store *Store // the one that tx writes to
	tx    *objects.Tx
	get   refs.Getter // reads what tx would
	// source supplies the frames after cut, up to end. It may be in another store.
	source   *History
	cut, end Frame
	// thin leaves out what the thinned roles have after cut.
	thin bool
	// copied, if set, is told how many more frames are done.
	copied func(frames Frame)
	// skipped, if set, is told of each damaged item that costs no frame, which is then left out.
	skipped func(branch Name, r *role, frame Frame, err error)
}

// onto changes b, whose own links must be safe for the transaction to use.
func (g graft) onto(ctx context.Context, b *branch) error {
	for _, r := range roles {
		if r.graft == nil {
			continue
		}
		if err := r.graft(g, ctx, b, r); err != nil {
			return err
		}
	}
	b.End = g.end
	return nil
}

// items grafts a table of items, such as keyframes.
func (g graft) items(ctx context.Context, b *branch, r *role) error {
	t := g.store.table(g.get, b, r)
	last, has, err := t.Floor(ctx, g.cut)
	if err != nil {
		return err
	}
	var added []slot
	done := g.cut

	from, keep := g.cut+1, g.cut
	if r.replaceable {
		from = g.cut // one at the cut can be new too
	}
	for k, err := range g.source.itemsFrom(ctx, r, from) {
		if g.thin && r.thinned || k.frame > g.end {
			break
		}
		if err == nil && k.frame == g.cut && has && last == frametable.At(k.frame, k.id) {
			continue
		}
		if err == nil {
			k.id, err = r.copy(g, ctx, r, k, last.ID)
		}
		if g.skipped != nil && errors.Is(err, ErrCorrupt) && !r.losesFrames(&g.source.header.Header) {
			g.skipped(g.source.branch.name, r, k.frame, err)
			continue
		}
		if err != nil {
			return fmt.Errorf("copy frame %d of %s: %w", k.frame, g.source.branch.name, err)
		}
		if k.frame == g.cut {
			keep = g.cut - 1
		}
		last = frametable.At(k.frame, k.id)
		added = append(added, last)
		if r.counted && g.copied != nil {
			g.copied(k.frame - done)
			done = k.frame
		}
	}
	if r.counted && g.copied != nil {
		g.copied(g.end - done)
	}
	if len(added) == 0 && g.cut == b.End {
		return g.store.setTable(ctx, g.tx, b, r, t.Root)
	}
	root, err := t.Splice(ctx, g.tx, r.leafBits, keep, added)
	if err != nil {
		return err
	}
	return g.store.setTable(ctx, g.tx, b, r, root)
}

// copySave makes sure that the transaction has one of the source's saves.
func (g graft) copySave(ctx context.Context, r *role, k frameItem, like objects.ID) (objects.ID, error) {
	if !k.id.IsZero() {
		ok, err := g.tx.Has(k.id, r.spare)
		if ok || err != nil {
			return k.id, err
		}
	}
	data, err := g.source.readSave(ctx, k, nil)
	if err != nil {
		return k.id, err
	}
	return g.tx.Put(ctx, pack.Object{Kind: r.kind, Body: data}, pack.Hint{ID: k.id, Like: []objects.ID{like}, Spare: r.spare})
}

// branchOfKeyframes returns a branch with no log, which ends at the last of its keyframes.
func (s *Store) branchOfKeyframes(ctx context.Context, tx *objects.Tx, name Name, keyframes ...slot) (*branch, error) {
	b := &branch{name: name}
	b.Identity, b.End, b.Written = schema.NewIdentity(), keyframes[len(keyframes)-1].Frame, s.timeAfter(0)
	root, err := table{}.Splice(ctx, tx, keyframeRole.leafBits, 0, keyframes)
	if err != nil {
		return nil, err
	}
	return b, s.setTable(ctx, tx, b, keyframeRole, root)
}
