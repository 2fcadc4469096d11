package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// A graft cuts a branch off at a frame and carries it on from a History that is
// the same up to there. Sealing a journal, forking and syncing are all grafts.
type graft struct {
	store *Store // the one that tx writes to
	tx    *objects.Tx
	get   refs.Getter // reads what tx would
	// source supplies the frames after cut, up to end. It may be in another store.
	source   *History
	cut, end Frame
	// thin leaves out the keyframes and saves after cut.
	thin bool
	// copied, if set, is told how many more frames are done.
	copied func(frames Frame)
}

// onto changes b, whose own links must be safe for the transaction to use.
func (g graft) onto(ctx context.Context, b *branch) error {
	if !g.source.header.NoLog && (g.cut != b.end || g.end != b.end) {
		if err := g.log(ctx, b); err != nil {
			return err
		}
	}
	saves, err := g.table(ctx, b, linkSaves, sparseBits)
	if err != nil {
		return err
	}
	keyframes, err := g.table(ctx, b, linkKeyframes, keyframeBits)
	if err != nil {
		return err
	}
	b.link(linkSaves, saves)
	b.end = g.end
	return g.store.setKeyframes(ctx, g.tx, b, keyframes)
}

// log writes again the chunk that the cut falls in, and those after it.
func (g graft) log(ctx context.Context, b *branch) error {
	chunks := g.store.table(g.get, b, linkChunks)
	reopened, _, err := chunks.floor(ctx, g.cut)
	if err != nil {
		return err
	}
	first := max(reopened.frame, 1)
	last, _, err := chunks.floor(ctx, first-1)
	if err != nil {
		return err
	}
	var added []slot
	c := &chunk{before: last.id, first: first}
	for frame := first; frame <= g.end; frame++ {
		r, err := g.source.row(ctx, frame)
		if err == nil && g.source.store != g.store {
			_, err = r.logged(frame) // take in nothing that cannot be read
		}
		if err != nil {
			return err
		}
		c.add(r)
		if !c.full() && frame < g.end {
			continue
		}
		o := c.encode()
		last = (slot{c.first, o.ID(), 1})
		if last != reopened {
			if _, err := g.tx.Put(ctx, o, pack.Hint{ID: last.id}); err != nil {
				return err
			}
		}
		added, c = append(added, last), &chunk{before: last.id, first: frame + 1}
	}
	root, err := chunks.splice(ctx, g.tx, sparseBits, first-1, added)
	b.link(linkChunks, root)
	b.link(linkLastChunk, last.id)
	return err
}

// table returns the root of b's keyframes or saves after the graft.
func (g graft) table(ctx context.Context, b *branch, role string, leafBits int) (objects.ID, error) {
	t := g.store.table(g.get, b, role)
	last, has, err := t.floor(ctx, g.cut)
	if err != nil {
		return objects.ID{}, err
	}
	var added []slot
	var buf []byte
	done := g.cut
	// A save may follow its frame's entry, so one at the cut can be new too.
	from, keep := g.cut+1, g.cut
	if role == linkSaves {
		from = g.cut
	}
	for k, err := range g.source.from(ctx, role, from) {
		if g.thin || k.frame > g.end {
			break
		}
		if err == nil && k.frame == g.cut {
			if has && last == (slot{k.frame, k.id, 1}) {
				continue
			}
			keep = g.cut - 1
		}
		if err == nil {
			k.id, buf, err = g.copy(ctx, role, k, last.id, buf)
		}
		if err != nil {
			return objects.ID{}, fmt.Errorf("copy frame %d of %s: %w", k.frame, g.source.branch.name, err)
		}
		last = slot{k.frame, k.id, 1}
		added = append(added, last)
		if role == linkKeyframes && g.copied != nil {
			g.copied(k.frame - done)
			done = k.frame
		}
	}
	if role == linkKeyframes && g.copied != nil {
		g.copied(g.end - done)
	}
	if len(added) == 0 && g.cut == b.end {
		return t.root, nil
	}
	return t.splice(ctx, g.tx, leafBits, keep, added)
}

// copy makes sure that the transaction has a keyframe or a save.
func (g graft) copy(ctx context.Context, role string, k kept, like objects.ID, buf []byte) (objects.ID, []byte, error) {
	spare := role == linkKeyframes
	if !k.id.IsZero() {
		ok, err := g.tx.Has(k.id, spare)
		if ok || err != nil {
			return k.id, buf, err
		}
	}
	buf, err := g.source.body(ctx, role, k, buf)
	if err != nil {
		return k.id, buf, err
	}
	id, err := g.tx.Put(ctx, pack.Object{Kind: kindOf(role), Body: buf}, pack.Hint{ID: k.id, Like: []objects.ID{like}, Spare: spare})
	return id, buf, err
}

// sprout returns a branch with no log, which ends at the last of its keyframes.
func (s *Store) sprout(ctx context.Context, tx *objects.Tx, name Name, keyframes ...slot) (*branch, error) {
	b := &branch{name: name, identity: newIdentity(), end: keyframes[len(keyframes)-1].frame, written: s.after(0)}
	root, err := table{}.splice(ctx, tx, keyframeBits, 0, keyframes)
	if err != nil {
		return nil, err
	}
	return b, s.setKeyframes(ctx, tx, b, root)
}
