package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A transfer works out one sync against one root of the destination.
type transfer struct {
	dst, src    *Store
	readDst     refs.Getter
	readSrc     refs.Getter
	dstAhead    *forecast
	srcAhead    *forecast
	tx          *objects.Tx
	root        objects.ID
	srcRoot     objects.ID
	options     SyncOptions
	srcJournals journals
	dstJournals journals
	taken       map[string]bool // names that new recordings have, or would like
	frames      Frame

	change  *change
	results []SyncedBranch
	damage  LeftOut // that kept branches from being copied
	skipped LeftOut // items that the copied branches go without

	pruning   pruning
	conflicts map[Name][]MetaConflict // by the source's name for the branch
}

func (t *transfer) copyAll(ctx context.Context, selections []*selection) error {
	known := map[schema.Identity]*tree{}
	var paired []*selection
	t.expectCounterparts(selections)
	for _, sel := range selections {
		_, twice := known[sel.Identity]
		if twice {
			return t.src.blame("", fmt.Errorf("%w: it holds two recordings with one identity", ErrCorrupt))
		}
		to, err := t.counterpart(ctx, sel.tree)
		known[sel.Identity], t.taken[sel.name] = to, to == nil
		if err == nil {
			paired = append(paired, sel)
		} else if err := t.leaveOut(Name{Recording: sel.name}, err, sel.chosen()...); err != nil {
			return err
		}
	}
	t.expectCopies(ctx, paired, known)
	for _, sel := range paired {
		results, skipped := len(t.results), len(t.skipped)
		err := t.copyRecording(ctx, sel, known[sel.Identity])
		if err == nil {
			continue
		}
		t.results, t.skipped = t.results[:results], t.skipped[:skipped]
		if err := t.leaveOut(Name{Recording: sel.name}, err, sel.chosen()...); err != nil {
			return err
		}
	}
	return nil
}

// copyRecording copies the chosen branches into to, or if that is nil into a new
// recording. If it fails or writes no branch, the change is as it was.
func (t *transfer) copyRecording(ctx context.Context, from *selection, to *tree) (err error) {
	before, written := *t.change, false
	defer func() {
		if err != nil || !written {
			*t.change = before
		}
	}()
	if to == nil {
		to, err = t.create(ctx, from.tree)
		if err != nil {
			return err
		}
	}
	p := newPairing(t, from, to)
	if err := p.run(ctx); err != nil {
		return err
	}
	written = len(p.written) > 0
	return t.requireReadablePages(ctx, t.change.updates[len(before.updates):])
}

// counterpart returns the destination's tree for a recording, or nil if it has none.
func (t *transfer) counterpart(ctx context.Context, from *tree) (*tree, error) {
	prefix := schema.IdentityRef(from.Identity)
	for ref, err := range refs.List(ctx, t.tx, t.root, prefix) {
		if err != nil {
			return nil, t.dst.blame("", err)
		}
		name := ref.Name[len(prefix):]
		to, err := readTree(ctx, t.readDst, t.root, name)
		if err != nil {
			return nil, t.dst.blame(name, err)
		}
		if to.HeaderID != from.HeaderID {
			return nil, fmt.Errorf("%w: %s has the identity of %s and another header", ErrCorrupt, from.name, to.name)
		}
		return to, nil
	}
	return nil, nil
}

// create makes a recording in the destination, as yet without branches.
func (t *transfer) create(ctx context.Context, from *tree) (*tree, error) {
	if len(from.branches) == 0 {
		return nil, fmt.Errorf("%w: %s has no branch", ErrCorrupt, from.name)
	}
	name, err := freeName(from.name, func(name string) (bool, error) {
		id, err := refs.Get(ctx, t.tx, t.root, schema.RecordingRef(name))
		return !id.IsZero() && !t.pruning.freed[name] || name != from.name && t.taken[name], t.dst.blame("", err)
	})
	if err != nil {
		return nil, err
	}
	t.taken[name] = true
	// Another sender may be bringing the same recording under another name.
	t.change.rechecks = append(t.change.rechecks, func(root objects.ID) error {
		return requireNone(ctx, t.tx, root, schema.IdentityRef(from.Identity))
	})
	if err := t.dst.stateWriter(t.tx, false).Copy(ctx, t.readSrc, from.header.start, objects.ID{}); err != nil {
		return nil, fmt.Errorf("copy the start state of %s: %w", from.name, err)
	}
	head, err := t.readSrc.Get(ctx, from.HeaderID)
	if err != nil {
		return nil, err
	}
	for _, id := range head.Links[1:] {
		if err := t.copyLeaf(ctx, id, schema.KindBlob); err != nil {
			return nil, err
		}
	}
	if _, err := t.tx.Put(ctx, head, pack.Hint{}); err != nil {
		return nil, err
	}
	r := &recording{name: name, Recording: schema.Recording[Frame]{
		Identity: from.Identity, HeaderID: from.HeaderID, Created: from.Created, Pinned: from.header.NoLog, Unknown: from.Unknown,
	}}
	return &tree{recording: r, header: from.header}, r.put(ctx, t.tx, t.change)
}

// freeName returns name, or if that is taken the first of name-2, name-3... that is not.
func freeName(name string, taken func(string) (bool, error)) (string, error) {
	for n, try := 2, name; ; n++ {
		is, err := taken(try)
		if !is || err != nil {
			return try, err
		}
		try = schema.WithSuffix(name, fmt.Sprintf("-%d", n))
	}
}

// copyLeaf copies an object without links, unless the destination has it.
func (t *transfer) copyLeaf(ctx context.Context, id objects.ID, kind pack.Kind) error {
	ok, err := t.tx.Has(id, false)
	if ok || err != nil {
		return err
	}
	o, err := schema.Read(ctx, t.readSrc, id, kind, func(o pack.Object) (pack.Object, error) { return o, nil })
	if err == nil {
		_, err = t.tx.Put(ctx, o, pack.Hint{ID: id})
	}
	return err
}

func (t *transfer) copied(frames Frame) {
	t.frames += frames
	if t.options.Progress != nil {
		t.options.Progress(t.frames, t.tx.Written())
	}
}
