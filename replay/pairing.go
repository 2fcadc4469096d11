package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// A pairing matches the branches of one recording in two stores.
type pairing struct {
	*transfer
	from *selection
	to   *tree

	sources  map[identity]*branch
	futures  map[identity][]*branch // of the destination, by family
	present  map[identity]*branch   // of the destination
	children map[identity]*branch   // one of each parent, in the destination
	matched  map[identity]*branch   // the destination's branch for each of the source's
	names    map[string]bool        // in the destination
	incoming map[string]bool        // names that new branches would like
	written  []*branch
	relied   []*branch // whose links the written ones use
}

func newPairing(t *transfer, from *selection, to *tree) *pairing {
	p := &pairing{
		transfer: t, from: from, to: to, sources: map[identity]*branch{}, futures: map[identity][]*branch{}, present: map[identity]*branch{},
		children: map[identity]*branch{}, matched: map[identity]*branch{}, names: map[string]bool{}, incoming: map[string]bool{},
	}
	for _, b := range to.branches {
		p.enter(b)
	}
	for _, b := range from.branches {
		p.sources[b.identity], p.incoming[b.name.Branch] = b, p.futures[b.family()] == nil
	}
	return p
}

func (p *pairing) enter(b *branch) {
	p.futures[b.family()] = append(p.futures[b.family()], b)
	p.present[b.identity], p.children[b.parent], p.names[b.name.Branch] = b, b, true
}

func (p *pairing) run(ctx context.Context) error {
	for _, b := range parentsFirst(p.from.branches) {
		if p.from.only != nil && !slices.Contains(p.from.only, b.name.Branch) {
			continue
		}
		result, err := p.branch(ctx, b)
		if err != nil {
			return err
		}
		result.From = b.name
		p.results = append(p.results, result)
	}
	named := map[*branch]bool{}
	for _, b := range p.written {
		if !named[b] {
			named[b] = true
			if err := b.put(ctx, p.tx, p.change); err != nil {
				return err
			}
		}
	}
	for _, b := range p.relied {
		if !named[b] {
			named[b] = true
			b.guard(p.change)
		}
	}
	if len(p.written) > 0 && !p.to.object.IsZero() {
		p.to.guard(p.change)
		if slices.ContainsFunc(p.written, func(b *branch) bool { return b.object.IsZero() }) {
			p.change.rechecks = append(p.change.rechecks, func(root objects.ID) error { return p.requireNoTwin(ctx, root) })
		}
	}
	return nil
}

// requireNoTwin fails with refs.ErrConflict if another sender has meanwhile
// brought one of the new branches' family under another name.
func (p *pairing) requireNoTwin(ctx context.Context, root objects.ID) error {
	prefix := recordingRef(p.to.name)
	for ref, err := range refs.List(ctx, p.tx, root, prefix) {
		if err != nil {
			return err
		}
		name := Name{p.to.name, ref.Name[len(prefix):]}
		if name.Branch == "" || p.names[name.Branch] {
			continue
		}
		b, err := readBranch(ctx, p.tx, name, ref.ID)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(p.futures[b.family()], func(d *branch) bool { return d.object.IsZero() }) {
			return fmt.Errorf("%q was %w", ref.Name, refs.ErrConflict)
		}
	}
	return nil
}

func (p *pairing) source(ctx context.Context, b *branch) (*History, error) {
	h := p.src.historyOf(p.readSrc, p.from.recording, p.from.header, b)
	return h, h.overlay(ctx, p.srcJournals, nil)
}

func (p *pairing) destination(ctx context.Context, b *branch) (*History, error) {
	h := p.dst.historyOf(p.readDst, p.to.recording, p.to.header, b)
	err := h.overlay(ctx, p.dstJournals, nil)
	if errors.Is(err, errSealed) {
		err = refs.ErrConflict // the branch has moved
	}
	return h, err
}

// branch brings one branch over. It is the same as one in the destination if
// they are of one family, and the log of one starts with that of the other.
func (p *pairing) branch(ctx context.Context, b *branch) (SyncedBranch, error) {
	from, err := p.source(ctx, b)
	if err != nil {
		return SyncedBranch{}, err
	}
	var behind, rival *branch
	var shared Frame
	for _, d := range p.futures[b.family()] {
		to, err := p.destination(ctx, d)
		if err != nil {
			return SyncedBranch{}, err
		}
		n, err := from.sharedWith(ctx, to)
		switch {
		case err != nil:
			return SyncedBranch{}, err
		case n == from.end:
			p.matched[b.identity] = d
			if n < to.end || b.written <= d.written || sameNotes(from, d) || len(to.tail) > 0 {
				return SyncedBranch{To: d.name, Result: SyncCurrent}, nil
			}
			return p.extend(ctx, from, d)
		case n == to.end:
			behind = d
		case rival == nil || n > shared:
			rival, shared = d, n
		}
	}
	if behind != nil {
		p.matched[b.identity] = behind
		return p.extend(ctx, from, behind)
	}
	if rival != nil && !p.options.KeepBoth {
		known, err := p.sourceKnows(ctx, b.family())
		if err != nil || !known {
			return SyncedBranch{To: rival.name, Result: SyncDiverged, Shared: shared}, err
		}
	}
	return p.create(ctx, from, rival, shared)
}

func sameNotes(from *History, to *branch) bool {
	return maps.Equal(from.Meta(), to.meta) && maps.Equal(from.branch.attachments(), to.attachments())
}

// sourceKnows reports whether the source has seen every future that a family
// has in the destination. Either side's may have grown since.
func (p *pairing) sourceKnows(ctx context.Context, family identity) (bool, error) {
	for _, d := range p.futures[family] {
		known := d.object.IsZero()
		for _, b := range p.from.branches {
			if known || b.family() != family {
				continue
			}
			from, err := p.source(ctx, b)
			if err != nil {
				return false, err
			}
			to, err := p.destination(ctx, d)
			if err != nil {
				return false, err
			}
			n, err := from.sharedWith(ctx, to)
			if err != nil {
				return false, err
			}
			known = n == min(from.end, to.end)
		}
		if !known {
			return false, nil
		}
	}
	return true, nil
}

// extend carries a branch of the destination on to the source's end.
func (p *pairing) extend(ctx context.Context, from *History, d *branch) (SyncedBranch, error) {
	err := p.dst.requireIdle(ctx, true, d)
	if errors.Is(err, ErrBusy) {
		return SyncedBranch{To: d.name, Result: SyncBusy}, nil
	} else if err != nil {
		return SyncedBranch{}, err
	}
	result := SyncedBranch{To: d.name, Result: SyncUpdated, Frames: from.end - d.end}
	return result, p.fill(ctx, from, d, d.end)
}

// create adds a branch to the destination, as a fork of its rival if it has one.
func (p *pairing) create(ctx context.Context, from *History, rival *branch, shared Frame) (SyncedBranch, error) {
	b := from.branch
	parent := p.counterpartOf(b.parent)
	d, cut, err := p.stock(ctx, from, rival, parent, p.children[b.identity], p.children[b.parent])
	if err != nil {
		return SyncedBranch{}, err
	}
	d.name.Branch, _ = freeName(b.name.Branch, func(name string) (bool, error) {
		return p.names[name] || name != b.name.Branch && p.incoming[name], nil
	})
	d.object, d.identity, d.origin, d.parent, d.fork = objects.ID{}, b.identity, b.origin, b.parent, min(b.fork, from.end)
	if parent != nil && parent == p.matched[b.parent] {
		d.parent = parent.identity
	}
	result := SyncedBranch{To: d.name, Result: SyncCreated, Frames: from.end - cut}
	if p.present[d.identity] != nil {
		d.identity, d.origin = newIdentity(), b.family()
	}
	if rival != nil && !p.descends(rival.identity, d.identity) {
		d.parent, d.fork, result.Result, result.Shared = rival.identity, shared, SyncKeptBoth, shared
	}
	if p.descends(d.parent, d.identity) { // the two stores disagree on which is the fork
		d.parent, d.fork = identity{}, 0
	}
	p.enter(d)
	p.matched[b.identity] = d
	return result, p.fill(ctx, from, d, cut)
}

// descends reports whether, in the destination, a branch is another or one of its
// descendants. That other may be missing, since a fork can arrive before its parent.
func (p *pairing) descends(id, from identity) bool {
	for n := len(p.present); n > 0 && id != from && p.present[id] != nil && p.children[from] != nil; n-- {
		id = p.present[id].parent
	}
	return id == from
}

// counterpartOf returns the destination's branch for one of the source's, or
// for its nearest ancestor that has one.
func (p *pairing) counterpartOf(id identity) *branch {
	for range len(p.sources) + 1 {
		d := p.matched[id]
		if d != nil {
			return d
		}
		if d := p.present[id]; d != nil || p.sources[id] == nil {
			return d
		}
		id = p.sources[id].parent
	}
	return nil
}

// stock returns a branch to graft onto, and where: a copy of the relative that
// shares the most frames, or else one with the start state alone.
func (p *pairing) stock(ctx context.Context, from *History, relatives ...*branch) (d *branch, cut Frame, err error) {
	var best *branch
	for _, r := range relatives {
		if r == nil || p.to.header.NoLog {
			continue
		}
		n, err := from.sharedWith(ctx, p.dst.historyOf(p.readDst, p.to.recording, p.to.header, r))
		if err != nil {
			return nil, 0, err
		}
		if n > cut {
			best, cut = r, n
		}
	}
	if best != nil {
		p.relied = append(p.relied, best)
		return best.clone(), cut, nil
	}
	start := slot{0, p.to.header.start, 1}
	for k, err := range from.from(ctx, linkKeyframes, 0) {
		if err == nil && (k.id != start.id || k.frame > 0 && !p.to.header.NoLog) {
			err = fmt.Errorf("%w: %s does not begin with its start state", ErrCorrupt, from.branch.name)
		}
		if err != nil {
			return nil, 0, err
		}
		start.frame = k.frame
		break
	}
	d, err = p.dst.sprout(ctx, p.tx, Name{Recording: p.to.name}, start)
	return d, start.frame, err
}

// fill gives d the source's frames after cut, and all that is noted about them.
func (p *pairing) fill(ctx context.Context, from *History, d *branch, cut Frame) error {
	b := from.branch
	thin := p.options.Thin && p.to.header.rebuildable()
	if err := (graft{store: p.dst, tx: p.tx, get: p.readDst, source: from, cut: cut, end: from.end, thin: thin, copied: p.copied}).onto(ctx, d); err != nil {
		return err
	}
	if len(from.tail) == 0 && d.links[linkLastChunk] != b.links[linkLastChunk] {
		return fmt.Errorf("%w: the log of %s is not the chain that its branch names", ErrCorrupt, b.name)
	}
	had := d.attachments()
	for name := range had {
		d.link(linkAttachment+name, objects.ID{})
	}
	for name, id := range b.attachments() {
		if had[name] != id {
			if err := p.copyLeaf(ctx, id, kindBlob); err != nil {
				return fmt.Errorf("copy the attachment %s of %s: %w", name, b.name, err)
			}
		}
		d.link(linkAttachment+name, id)
	}
	d.meta, d.runs, d.every, d.written, d.unknown = from.Meta(), b.runs, b.every, b.written, b.unknown
	p.written = append(p.written, d)
	return nil
}
