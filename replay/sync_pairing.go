package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// A pairing matches the branches of one recording in two stores. Two branches of
// one family (see [schema.Branch.Family]) are the same if one's log starts with the
// other's. Otherwise they are rivals: each store has recorded another future.
type pairing struct {
	*transfer
	from *selection
	to   *tree
	// readTo reads what to links to.
	readTo refs.Getter

	sources  map[schema.Identity]*branch
	futures  map[schema.Identity][]*branch // of the destination, by family
	present  map[schema.Identity]*branch   // of the destination
	children map[schema.Identity]*branch   // one of each parent, in the destination
	matched  map[schema.Identity]*branch   // the destination's branch for each of the source's
	names    map[string]bool               // in the destination
	incoming map[string]bool               // names that new branches would like
	written  []*branch
	relied   []*branch // whose links the written ones use
}

func newPairing(t *transfer, from *selection, to *tree) *pairing {
	p := &pairing{
		transfer: t, from: from, to: to, sources: map[schema.Identity]*branch{}, futures: map[schema.Identity][]*branch{}, present: map[schema.Identity]*branch{},
		children: map[schema.Identity]*branch{}, matched: map[schema.Identity]*branch{}, names: map[string]bool{}, incoming: map[string]bool{},
	}
	p.readTo = blamingGetter{t.readDst, t.dst, to.name}
	for _, b := range to.branches {
		p.addToDestination(b)
	}
	for _, b := range from.branches {
		p.sources[b.Identity], p.incoming[b.name.Branch] = b, p.futures[b.Family()] == nil
	}
	return p
}

func (p *pairing) addToDestination(b *branch) {
	p.futures[b.Family()] = append(p.futures[b.Family()], b)
	p.present[b.Identity], p.children[b.Parent], p.names[b.name.Branch] = b, b, true
}

// isNew reports whether d has yet to be added to the destination.
func (p *pairing) isNew(d *branch) bool { return p.present[d.Identity] != d }

// takeFromDestination frees a branch's name and its place in its family. It stays among
// the children, since its frames may save a relative from being copied whole.
func (p *pairing) takeFromDestination(b *branch) {
	p.futures[b.Family()] = slices.DeleteFunc(p.futures[b.Family()], func(d *branch) bool { return d == b })
	delete(p.present, b.Identity)
	delete(p.names, b.name.Branch)
}

func (p *pairing) run(ctx context.Context) error {
	gone, err := p.prune(ctx)
	if err != nil {
		return err
	}
	for _, b := range p.from.chosen() {
		result, err := p.syncBranch(ctx, b)
		if err == nil {
			result.From = b.name
			p.results = append(p.results, result)
		} else if err := p.leaveOut(b.name, err, b); err != nil {
			return err
		}
	}
	if err := p.remove(ctx, gone); err != nil {
		return err
	}
	changed := p.written
	if len(changed) > 0 {
		changed = slices.Concat(changed, p.to.undoRemovals(p.change, p.present))
	}
	named := map[*branch]bool{}
	for _, b := range gone {
		named[b] = true
	}
	for _, b := range changed {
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
	p.written = append(p.written, gone...)
	return nil
}

// requireNoTwin fails with refs.ErrConflict if another sender has meanwhile
// brought one of the new branches' family under another name.
func (p *pairing) requireNoTwin(ctx context.Context, root objects.ID) error {
	prefix := schema.RecordingRef(p.to.name)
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
		if slices.ContainsFunc(p.futures[b.Family()], func(d *branch) bool { return d.object.IsZero() }) {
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
	h := p.dst.historyOf(p.readTo, p.to.recording, p.to.header, b)
	err := h.overlay(ctx, p.dstJournals, nil)
	if errors.Is(err, journal.ErrSealed) {
		err = refs.ErrConflict // the branch has moved
	}
	return h, err
}

// syncBranch brings one branch over. It is the same as one in the destination if
// they are of one family, and the log of one starts with that of the other.
func (p *pairing) syncBranch(ctx context.Context, b *branch) (SyncedBranch, error) {
	from, err := p.source(ctx, b)
	if err != nil {
		return SyncedBranch{}, err
	}
	var behind, rival *branch
	var shared Frame
	for _, d := range p.futures[b.Family()] {
		to, err := p.destination(ctx, d)
		if err != nil {
			return SyncedBranch{}, err
		}
		n, err := from.sharedWith(ctx, to)
		switch {
		case err != nil:
			return SyncedBranch{}, err
		case n == from.end:
			p.matched[b.Identity] = d
			if !bringsNews(from, to) {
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
		p.matched[b.Identity] = behind
		return p.extend(ctx, from, behind)
	}
	if rival != nil && !p.options.KeepBoth {
		known, err := p.sourceKnows(ctx, b.Family())
		if err != nil || !known {
			return SyncedBranch{To: rival.name, Result: SyncDiverged, Shared: shared}, err
		}
	}
	return p.create(ctx, from, rival, shared)
}

// sourceKnows reports whether the source has seen every future that a family
// has in the destination.
func (p *pairing) sourceKnows(ctx context.Context, family schema.Identity) (bool, error) {
	relatives := slices.DeleteFunc(slices.Clone(p.from.branches), func(b *branch) bool { return b.Family() != family })
	for _, d := range p.futures[family] {
		if d.object.IsZero() {
			continue
		}
		known, err := p.isCopyOfAny(ctx, d, relatives)
		if err != nil || !known {
			return false, err
		}
	}
	return true, nil
}

// isCopyOfAny reports whether a branch of the destination is the same as one of the
// source's of its family. Either may have grown since.
func (p *pairing) isCopyOfAny(ctx context.Context, d *branch, relatives []*branch) (bool, error) {
	for _, b := range relatives {
		from, err := p.source(ctx, b)
		if err != nil {
			return false, err
		}
		to, err := p.destination(ctx, d)
		if err != nil {
			return false, err
		}
		n, err := from.sharedWith(ctx, to)
		if err != nil || n == min(from.end, to.end) {
			return err == nil, err
		}
	}
	return false, nil
}

// extend gives a branch of the destination what the source has beyond it: frames, notes or both.
func (p *pairing) extend(ctx context.Context, from *History, d *branch) (SyncedBranch, error) {
	err := p.dst.requireIdle(ctx, true, d)
	if errors.Is(err, ErrBusy) {
		return SyncedBranch{To: d.name, Result: SyncBusy}, nil
	} else if err != nil {
		return SyncedBranch{}, err
	}
	result := SyncedBranch{To: d.name, Result: SyncUpdated, Frames: max(0, from.end-d.End)}
	return result, p.fill(ctx, from, d, d.End)
}

// create adds a branch to the destination, as a fork of its rival if it has one.
func (p *pairing) create(ctx context.Context, from *History, rival *branch, shared Frame) (SyncedBranch, error) {
	b := from.branch
	parent := p.counterpartOf(b.Parent)
	d, cut, err := p.graftBase(ctx, from, rival, parent, p.children[b.Identity], p.children[b.Parent])
	if err != nil {
		return SyncedBranch{}, err
	}
	d.name.Branch, _ = freeName(b.name.Branch, func(name string) (bool, error) {
		return p.names[name] || name != b.name.Branch && p.incoming[name], nil
	})
	d.object, d.Identity, d.Origin, d.Parent, d.Fork = objects.ID{}, b.Identity, b.Origin, b.Parent, min(b.Fork, from.end)
	d.startOver()
	if parent != nil && parent == p.matched[b.Parent] {
		d.Parent = parent.Identity
	}
	result := SyncedBranch{To: d.name, Result: SyncCreated, Frames: from.end - cut}
	if p.present[d.Identity] != nil {
		d.Identity, d.Origin = schema.NewIdentity(), b.Family()
	}
	if rival != nil && !p.descends(rival.Identity, d.Identity) {
		d.Parent, d.Fork, result.Result, result.Shared = rival.Identity, shared, SyncKeptBoth, shared
	}
	if p.descends(d.Parent, d.Identity) { // the two stores disagree on which is the fork
		d.Parent, d.Fork = schema.Identity{}, 0
	}
	if err := p.fill(ctx, from, d, cut); err != nil {
		return result, err
	}
	p.addToDestination(d)
	p.matched[b.Identity] = d
	return result, nil
}

// descends reports whether, in the destination, a branch is another or one of its
// descendants. That other may be missing, since a fork can arrive before its parent.
func (p *pairing) descends(id, from schema.Identity) bool {
	for n := len(p.present); n > 0 && id != from && p.present[id] != nil && p.children[from] != nil; n-- {
		id = p.present[id].Parent
	}
	return id == from
}

// counterpartOf returns the destination's branch for one of the source's, or
// for its nearest ancestor that has one.
func (p *pairing) counterpartOf(id schema.Identity) *branch {
	for range len(p.sources) + 1 {
		d := p.matched[id]
		if d != nil {
			return d
		}
		d = p.present[id]
		if d != nil || p.sources[id] == nil {
			return d
		}
		id = p.sources[id].Parent
	}
	return nil
}

// graftBase returns a branch to graft onto, and where: a copy of the relative that
// shares the most frames, or else one with the start state alone.
func (p *pairing) graftBase(ctx context.Context, from *History, relatives ...*branch) (d *branch, cut Frame, err error) {
	var best *branch
	for _, r := range relatives {
		if r == nil || p.to.header.NoLog {
			continue
		}
		n, err := from.sharedWith(ctx, p.dst.historyOf(p.readTo, p.to.recording, p.to.header, r))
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
	start := frametable.At(Frame(0), p.to.header.start)
	for k, err := range from.itemsFrom(ctx, keyframeRole, 0) {
		_, lostPage := frametable.DamagedFrom[Frame](err)
		if lostPage && p.to.header.rebuildable() {
			break // the graft meets it too, and says so
		}
		if err == nil && (k.id != start.ID || k.frame > 0 && !p.to.header.NoLog) {
			err = fmt.Errorf("%w: %s does not begin with its start state", ErrCorrupt, from.branch.name)
		}
		if err != nil {
			return nil, 0, err
		}
		start.Frame = k.frame
		break
	}
	d, err = p.dst.branchOfKeyframes(ctx, p.tx, Name{Recording: p.to.name}, start)
	return d, start.Frame, err
}

// fill gives d the source's frames after cut, and all that is noted about them. If
// it fails, d is as it was.
func (p *pairing) fill(ctx context.Context, from *History, d *branch, cut Frame) (err error) {
	before, skipped := d.clone(), len(p.skipped)
	defer func() {
		if err != nil {
			*d, p.skipped = *before, p.skipped[:skipped]
		}
	}()
	if p.isNew(d) || leads(from, d) {
		if err := p.copyFrames(ctx, from, d, cut); err != nil {
			return err
		}
	}
	if err := p.mergeDescription(ctx, from, d, before); err != nil {
		return err
	}
	p.written = append(p.written, d)
	return nil
}

func (p *pairing) copyFrames(ctx context.Context, from *History, d *branch, cut Frame) error {
	g := p.graftFrom(from, cut)
	g.thin, g.copied = p.options.Thin && p.to.header.rebuildable(), p.copied
	if err := g.onto(ctx, d); err != nil {
		return err
	}
	for _, r := range roles {
		if r.sync == nil {
			continue
		}
		if err := r.sync(p, ctx, from, d, r); err != nil {
			return err
		}
	}
	return nil
}

func (p *pairing) graftFrom(from *History, cut Frame) graft {
	return graft{store: p.dst, tx: p.tx, get: p.readTo, source: from, cut: cut, end: from.end, skipped: p.skipItem}
}

// requireSameLog checks that the log which was copied is the one that its source
// names by its last chunk. The copy may be in other excerpts, so it follows the source's
// chain back to a chunk that both have, and requires that the source's table lists that chain.
func (p *pairing) requireSameLog(ctx context.Context, from *History, to *branch, r *role) error {
	id := from.branch.Links[r.link]
	if len(from.tail) > 0 || id == to.Links[r.link] {
		return nil
	}
	lie := fmt.Errorf("%w: the log of %s is not the chain that its branch names", ErrCorrupt, from.branch.name)
	if from.header.NoLog || from.end == 0 {
		return lie
	}
	for last := from.end; last > 0; {
		copied, _, err := p.dst.table(p.readTo, to, chunkRole).Floor(ctx, last)
		if err != nil || copied.ID == id {
			return err
		}
		listed, err := from.excerptAt(ctx, last)
		if err != nil {
			return err
		}
		if listed.id != id {
			return lie
		}
		id, last = listed.chunk.Before, listed.chunk.First-1
	}
	return nil
}
