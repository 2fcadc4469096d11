package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
)

// run commits until the Batch is closed or fails. Another goroutine merges and collects.
func (b *Batch) run(tidying context.Context) {
	untidy := make(chan []string, 1)
	go func() {
		defer close(b.done)
		committed := false
		for recordings := range untidy {
			committed = true
			for _, name := range recordings {
				b.store.capPolicy.tidy(tidying, name, objectbridge.BusyMerge)
			}
		}
		if committed {
			b.store.capPolicy.tidy(tidying, "", objects.FullMerge)
		}
	}()
	defer close(untidy)
	defer b.abandon()
	ctx := context.Background()
	for parts := b.gather(); parts != nil; parts = b.gather() {
		c := &batchCommit{batch: b, parts: parts}
		err := c.run(ctx)
		b.finish(c, err)
		if err != nil || c.lost != nil {
			return
		}
		recordings := c.toTidy()
		select {
		case earlier := <-untidy:
			recordings = slices.Compact(slices.Sorted(slices.Values(append(recordings, earlier[1:]...))))
		default:
		}
		untidy <- recordings
	}
}

// gather waits for parts until they are due or wanted. It returns nil when no more will come.
func (b *Batch) gather() []*part {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		wait := gatherFor / 2
		if len(b.waiting) > 0 {
			wait = min(wait, gatherFor-time.Since(b.waiting[0].handed))
		}
		for pb := range b.open {
			if pb.overdue() {
				b.handIn(pb, false)
				wait = 0
			}
		}
		if len(b.waiting) > 0 && (wait <= 0 || b.closed || b.wanted > b.durable || b.bytes >= b.memory/2) {
			parts := b.waiting
			b.waiting, b.oldest = nil, parts[0].handed
			return parts
		}
		if b.closed {
			return nil
		}
		b.idle = len(b.waiting)+len(b.open) == 0
		timer.Stop()
		if !b.idle {
			timer.Reset(wait)
		}
		b.mu.Unlock()
		select {
		case <-b.wake:
		case <-timer.C:
		}
		b.mu.Lock()
		b.idle = false
	}
}

// finish takes the parts of a commit out of the Batch, and wakes all who wait for that.
func (b *Batch) finish(c *batchCommit, err error) {
	for _, p := range c.parts {
		if p.last && p.branch.endLiveness != nil {
			p.branch.endLiveness()
			p.branch.endLiveness = nil
		}
	}
	for _, message := range c.renamed {
		b.store.warn("%s", message)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err = cmp.Or(err, c.lost); err != nil {
		b.err = fmt.Errorf("commit a batch to %s: %w", b.store.at, err)
	}
	for _, p := range c.parts {
		pb := p.branch
		b.bytes -= p.bytes
		b.durable++
		if b.err != nil {
			continue
		}
		pb.stored, pb.start, pb.pendingParent, pb.parts = true, nil, nil, slices.Delete(pb.parts, 0, 1)
		b.forget(pb)
		pb.name = c.branches[pb].name
		if !p.last {
			// A pending branch that has this one's new name, and is not stored yet, gives way in its turn.
			b.pending[pb.name] = cmp.Or(b.pending[pb.name], pb)
			b.writing[pb.name.Recording]++
		}
	}
	b.oldest = time.Time{}
	close(b.progress)
	b.progress = make(chan struct{})
}

// abandon lets go of the branches that a failure has left open.
func (b *Batch) abandon() {
	b.mu.Lock()
	for pb := range b.open {
		b.handIn(pb, true)
	}
	pending := slices.Collect(maps.Values(b.pending))
	clear(b.writing)
	b.mu.Unlock()
	for _, pb := range pending {
		if pb.endLiveness != nil {
			pb.endLiveness()
		}
	}
}

// A batchCommit adds parts to the store in one commit. All but its parts is worked
// out again each time that another writer commits first.
type batchCommit struct {
	batch *Batch
	parts []*part

	tx         *objects.Tx
	get        refs.Getter
	root       objects.ID
	journals   journals
	branches   map[*pendingBranch]*branch
	recordings map[string]*batchRecording // by the name that the pending branches know
	names      map[string]bool            // refs that this commit gives out
	relied     []*branch                  // stored branches whose links the new ones use
	renamed    []string                   // messages for the user
	lost       error                      // why some parts had to be left out
}

type batchRecording struct {
	recording
	header  *header
	changed bool
}

func (c *batchCommit) run(ctx context.Context) (err error) {
	s := c.batch.store
	for _, p := range c.parts {
		if !p.last && p.branch.endLiveness == nil {
			p.branch.endLiveness, err = s.showLive(ctx, p.branch.name, p.branch.identity, p.base)
		}
		if err != nil {
			return err
		}
	}
	for try := 0; try == 0 || errors.Is(err, journal.ErrSealed) && try < maxConflicts; try++ {
		c.journals, err = s.listJournals(ctx)
		if err != nil {
			return err
		}
		err = s.update(ctx, s.capPolicy.writeOptions(""), func(tx *objects.Tx, root objects.ID, change *change) error {
			*c = batchCommit{
				batch: c.batch, parts: c.parts, journals: c.journals, tx: tx, get: c.batch.get.before(tx), root: root,
				branches: map[*pendingBranch]*branch{}, recordings: map[string]*batchRecording{}, names: map[string]bool{},
			}
			return c.edit(ctx, change)
		})
	}
	return err
}

func (c *batchCommit) edit(ctx context.Context, change *change) error {
	var order []*branch
	for _, p := range c.parts {
		known := c.branches[p.branch] != nil
		err := c.add(ctx, p)
		switch {
		case errors.Is(err, ErrNotFound):
			c.lost = cmp.Or(c.lost, fmt.Errorf("%s is lost, since what it goes on from was removed or renamed: %w", p.branch.name, err))
		case err != nil:
			return err
		case !known:
			order = append(order, c.branches[p.branch])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.recordings)) {
		if r := c.recordings[name]; r.changed {
			if err := r.put(ctx, c.tx, change); err != nil {
				return err
			}
		}
	}
	for _, b := range order {
		if err := b.put(ctx, c.tx, change); err != nil {
			return err
		}
	}
	// Most often nobody else commits meanwhile, and the parents need not be looked up again.
	change.rechecks = append(change.rechecks, func(root objects.ID) error {
		for _, b := range c.relied {
			id, err := refs.Get(ctx, c.get, root, b.name.ref())
			if err == nil && id != b.object {
				err = fmt.Errorf("%s was %w", b.name, refs.ErrConflict)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

// add grafts a part onto its branch, which it makes if the part is the first.
func (c *batchCommit) add(ctx context.Context, p *part) (err error) {
	s, pb := c.batch.store, p.branch
	b := c.branches[pb]
	switch {
	case b != nil:
	case pb.stored:
		b, err = c.storedBranch(ctx, pb.name, pb.identity)
	case pb.start != nil:
		b, err = c.create(ctx, pb)
	default:
		b, err = c.fork(ctx, pb)
	}
	if err != nil {
		return err
	}
	r, err := c.recording(ctx, pb.name.Recording)
	if err != nil {
		return err
	}
	if !pb.stored && c.branches[pb] == nil {
		r.changed = pb.options.applyToRecording(&r.recording) || r.changed
		if err := pb.options.applyToBranch(ctx, c.tx, b, pb.fork); err != nil {
			return err
		}
	}
	g, err := p.segment()
	if err != nil {
		return err
	}
	// The source is the branch as if it ended where the part begins. It leaves out the
	// stored saves, since a fork's parent may have later ones.
	source := s.historyOf(c.get, &r.recording, r.header, b.clone())
	source.branch.End, source.tail, source.end = p.base, []*segment{g}, p.end
	source.branch.Link(saveRole.link, objects.ID{})
	b.Notes, b.Written = source.noted().Notes, s.timeAfter(b.Written)
	if err := (graft{store: s, tx: c.tx, get: c.get, source: source, cut: p.base, end: p.end}).onto(ctx, b); err != nil {
		return err
	}
	c.branches[pb] = b
	return nil
}

func (c *batchCommit) recording(ctx context.Context, name string) (*batchRecording, error) {
	if r := c.recordings[name]; r != nil {
		return r, nil
	}
	r, err := findRecording(ctx, c.get, c.root, name)
	if err != nil {
		return nil, err
	}
	head, err := r.readHeader(ctx, c.get)
	if err != nil {
		return nil, err
	}
	c.recordings[name] = &batchRecording{recording: *r, header: head}
	return c.recordings[name], nil
}

func (c *batchCommit) storedBranch(ctx context.Context, name Name, id schema.Identity) (*branch, error) {
	b, err := findBranch(ctx, c.get, c.root, name)
	if err == nil && b.Identity != id {
		err = fmt.Errorf("branch %q: %w", name, ErrNotFound)
	}
	return b, err
}

func (c *batchCommit) create(ctx context.Context, pb *pendingBranch) (*branch, error) {
	name, err := c.freeName(ctx, pb.name.Recording, schema.RecordingRef)
	if err != nil {
		return nil, err
	}
	start := statetree.Split(pb.start, nil)
	head := &header{pb.header.Header, start.ID}
	r, b, err := c.batch.store.putNewRecording(ctx, c.tx, name, head, start)
	if err != nil {
		return nil, err
	}
	b.Identity = pb.identity
	c.recordings[pb.name.Recording] = &batchRecording{r, head, true}
	return b, nil
}

// fork returns a copy of the pending branch's parent that has a place of its own, and has yet to be cut.
func (c *batchCommit) fork(ctx context.Context, pb *pendingBranch) (*branch, error) {
	s := c.batch.store
	parent, from := c.branches[pb.pendingParent], pb.from
	if pb.pendingParent != nil {
		from = pb.pendingParent.name
	}
	if parent == nil {
		var err error
		parent, err = c.storedBranch(ctx, from, pb.parent)
		if err != nil {
			return nil, err
		}
		c.relied = append(c.relied, parent)
	}
	if from.Recording != pb.name.Recording {
		return nil, fmt.Errorf("recording %q: %w", pb.name.Recording, ErrNotFound)
	}
	r, err := c.recording(ctx, pb.name.Recording)
	if err != nil {
		return nil, err
	}
	h := s.historyOf(c.get, &r.recording, r.header, parent)
	if err := h.overlay(ctx, c.journals, nil); err != nil {
		return nil, err
	}
	if err := h.requireForkable(pb.fork); err != nil {
		return nil, err
	}
	name := Name{Recording: r.name}
	name.Branch, err = c.freeName(ctx, pb.name.Branch, func(branch string) string { return Name{r.name, branch}.ref() })
	if err != nil {
		return nil, err
	}
	b, err := s.forkOf(ctx, h, pb.fork, name)
	if err != nil {
		return nil, err
	}
	b.Identity = pb.identity
	if pb.fork > b.End { // the parent's last frames are still in its journal
		err = graft{store: s, tx: c.tx, get: c.get, source: h, cut: b.End, end: pb.fork}.onto(ctx, b)
	}
	return b, err
}

// freeName returns the name that a pending branch was given, unless another process has taken it since.
func (c *batchCommit) freeName(ctx context.Context, asked string, refOf func(string) string) (string, error) {
	name, err := freeName(asked, func(name string) (bool, error) {
		id, err := refs.Get(ctx, c.get, c.root, refOf(name))
		return !id.IsZero() || c.names[refOf(name)], err
	})
	c.names[refOf(name)] = true
	if err == nil && name != asked {
		c.renamed = append(c.renamed, fmt.Sprintf("another writer took the name %s first, so this batch's is %s", refOf(asked), refOf(name)))
	}
	return name, err
}

// toTidy returns the recordings that the commit wrote to and that have tiers of their
// own, after an empty name that stands for all the rest.
func (c *batchCommit) toTidy() []string {
	names := []string{""}
	for _, r := range c.recordings {
		if r.Tiers != nil {
			names = append(names, r.name)
		}
	}
	return names
}

// showLive makes a branch live, as a Recorder with a journal does, until end is called.
func (s *Store) showLive(ctx context.Context, name Name, id schema.Identity, at Frame) (end func(), err error) {
	release, err := s.leaseBranch(ctx, name, id)
	if err != nil {
		return nil, err
	}
	w := newRecorder(s, name, id, at, release).writer
	if err := w.Open(ctx); err != nil {
		release()
		return nil, err
	}
	return func() {
		w.Discard(ctx)
		release()
	}, nil
}
