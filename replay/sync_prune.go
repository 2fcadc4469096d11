package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A pruning is what a transfer knows of the removals that it carries over. A branch of the
// destination goes if a tombstone of the source covers it, and the source has no copy of it now.
type pruning struct {
	// tombstones are the source's, by recording and then by family, the latest last.
	tombstones map[schema.Identity]map[schema.Identity][]tombstone
	freed      map[string]bool // the names of the recordings that it removes
	passedOn   []tombstone     // of the branches that it removes
	aside      journals        // the destination's that were set aside, which hold frames that no other store has
}

// pruneAndCopy works out the whole transfer. Recordings that the source lacks go first,
// so that others can have their names. The rest are pruned as they are copied.
func (t *transfer) pruneAndCopy(ctx context.Context, chosen []*selection) error {
	if !t.options.Prune {
		return t.copyAll(ctx, chosen)
	}
	if err := t.readTombstones(ctx); err != nil {
		return err
	}
	if err := t.pruneRecordings(ctx); err != nil {
		return err
	}
	if err := t.copyAll(ctx, chosen); err != nil {
		return err
	}
	if err := t.requireNames(chosen); err != nil {
		return err
	}
	err := t.dst.addTombstones(ctx, t.tx, t.root, t.change, t.pruning.passedOn)
	t.change.coalesce()
	return err
}

func (t *transfer) readTombstones(ctx context.Context) error {
	all := map[schema.Identity]map[schema.Identity][]tombstone{}
	t.pruning = pruning{tombstones: all, freed: map[string]bool{}}
	return eachTombstoneBlob(ctx, t.readSrc, t.srcRoot, func(_ refs.Ref, list []tombstone, damage error) error {
		for _, gone := range list {
			if all[gone.Recording] == nil {
				all[gone.Recording] = map[schema.Identity][]tombstone{}
			}
			all[gone.Recording][gone.Family] = append(all[gone.Recording][gone.Family], gone)
		}
		if damage == nil {
			return nil
		}
		return t.leaveOut(Name{}, damage)
	})
}

// recordingsWithTombstones returns the names by identity of a store's recordings that the source has tombstones in.
func (t *transfer) recordingsWithTombstones(ctx context.Context, g refs.Getter, root objects.ID) (map[schema.Identity]string, error) {
	names := map[schema.Identity]string{}
	for ref, err := range refs.List(ctx, g, root, schema.IdentityRefs) {
		if err != nil {
			return nil, err
		}
		text, name, _ := strings.Cut(ref.Name[len(schema.IdentityRefs):], "/")
		if id := schema.ParseIdentity(text); t.pruning.tombstones[id] != nil {
			names[id] = name
		}
	}
	return names, nil
}

// pruneRecordings prunes the recordings of the destination that the source no longer has.
func (t *transfer) pruneRecordings(ctx context.Context) error {
	if len(t.pruning.tombstones) == 0 {
		return nil
	}
	t.dstAhead.expectDescriptions(t.root, schema.IdentityRefs)
	var err error
	t.pruning.aside, err = t.dst.listAside(ctx)
	if err != nil {
		return err
	}
	kept, err := t.recordingsWithTombstones(ctx, t.readSrc, t.srcRoot)
	if err != nil {
		return t.leaveOut(Name{}, err)
	}
	found, err := t.recordingsWithTombstones(ctx, t.readDst, t.root)
	if err != nil {
		return t.leaveOut(Name{}, t.dst.blame("", err))
	}
	var names []string
	for id, name := range found {
		if kept[id] == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if len(names) > 0 {
		t.dstAhead.expectDescriptions(t.root, surveyPrefixes(names...)...)
	}
	for _, name := range names {
		only, selected := selectedIn(t.options.Names, name)
		if !selected {
			continue
		}
		results := len(t.results)
		to, err := readTree(ctx, t.readDst, t.root, name)
		if err == nil {
			nothing := &tree{recording: to.recording, header: to.header}
			err = t.copyRecording(ctx, &selection{tree: nothing, only: only}, to)
		}
		if err == nil {
			continue
		}
		t.results = t.results[:results]
		delete(t.pruning.freed, name)
		if err := t.leaveOut(Name{Recording: name}, t.dst.blame(name, err)); err != nil {
			return err
		}
	}
	return nil
}

// selectedIn returns which branches of a recording the names select, where nil is all.
func selectedIn(names []Name, recording string) (only []string, selected bool) {
	for _, name := range names {
		if name == (Name{Recording: recording}) {
			return nil, true
		}
		if name.Recording == recording {
			only = append(only, name.Branch)
		}
	}
	return only, len(names) == 0 || only != nil
}

// requireNames fails with ErrNotFound for a name that selected nothing to copy or to prune.
func (t *transfer) requireNames(chosen []*selection) error {
	met := map[Name]bool{}
	for _, b := range t.results {
		met[b.From], met[Name{Recording: b.From.Recording}] = true, true
	}
	for _, sel := range chosen {
		met[Name{Recording: sel.name}] = true
	}
	for _, name := range t.options.Names {
		if !met[name] && len(t.damage) == 0 {
			return fmt.Errorf("%s: %q: %w, and it names nothing to prune in %s", t.src.at, name, ErrNotFound, t.dst.at)
		}
	}
	return nil
}

// A pruneVerdict is what the source's tombstones say of a branch of the destination.
type pruneVerdict struct {
	*branch
	tombstone tombstone // that covers it, if one does
	result    SyncResult
}

// judge returns a verdict on each branch of the destination that the source has removed.
func (p *pairing) judge(ctx context.Context) (verdicts []pruneVerdict, err error) {
	tombstones := p.pruning.tombstones[p.to.Identity]
	if tombstones == nil || p.from.partial {
		return nil, nil
	}
	living := map[schema.Identity][]*branch{}
	for _, b := range p.from.branches {
		living[b.Family()] = append(living[b.Family()], b)
	}
	covered := 0
	for _, d := range p.to.branches {
		if tombstones[d.Family()] == nil {
			continue
		}
		back, err := p.isCopyOfAny(ctx, d, living[d.Family()])
		if err != nil {
			return nil, err
		}
		if back {
			continue
		}
		v := pruneVerdict{branch: d, result: SyncGained}
		// A recorder changes its branch when it starts, so the commit notices a later journal.
		sealed := len(p.dstJournals.Of(d.Identity))+len(p.pruning.aside.Of(d.Identity)) == 0
		for _, gone := range tombstones[d.Family()] {
			if sealed && gone.Covers(&d.Branch) {
				v.tombstone, v.result = gone, SyncRemoved
			}
		}
		if v.result == SyncRemoved {
			covered++
		}
		verdicts = append(verdicts, v)
	}
	// A recording that was removed whole goes whole, or stays.
	grown := len(p.from.branches) == 0 && covered < len(p.to.branches)
	for i, v := range verdicts {
		if v.result == SyncRemoved && p.to.Pinned {
			verdicts[i].result = SyncPinned
		} else if v.tombstone.Whole && grown {
			verdicts[i].result = SyncGained
		}
	}
	return verdicts, nil
}

// prune takes the branches that are to go out of the destination as the pairing sees
// it, and returns them.
func (p *pairing) prune(ctx context.Context) (gone []*branch, err error) {
	verdicts, err := p.judge(ctx)
	if err != nil {
		return nil, err
	}
	for _, v := range verdicts {
		if p.from.only != nil && !slices.Contains(p.from.only, v.name.Branch) {
			continue
		}
		p.results = append(p.results, SyncedBranch{From: v.name, To: v.name, Result: v.result})
		if v.result != SyncRemoved {
			continue
		}
		v.tombstone.Whole = v.tombstone.Whole && len(p.from.branches) == 0
		gone, p.pruning.passedOn = append(gone, v.branch), append(p.pruning.passedOn, v.tombstone)
		p.takeFromDestination(v.branch)
	}
	return gone, nil
}

// passForksOn gives the forks of the branches that are gone to their grandparent, or to the
// source's future of that branch if one has arrived with its identity.
func (p *pairing) passForksOn(ctx context.Context, gone []*branch) error {
	removed, replaced := map[schema.Identity]removal{}, map[schema.Identity]Frame{}
	for _, d := range gone {
		heir := p.present[d.Identity]
		if heir == nil {
			removed[d.Identity] = removal{Branch: d.Identity, Parent: d.Parent, Fork: d.Fork}
			continue
		}
		old := p.dst.historyOf(p.readTo, p.to.recording, p.to.header, d)
		shared, err := old.sharedWith(ctx, p.dst.historyOf(p.readTo, p.to.recording, p.to.header, heir))
		if err != nil {
			return err
		}
		replaced[d.Identity] = shared
	}
	for _, d := range p.to.branches {
		parent, fork := d.Parent, d.Fork
		if p.present[d.Identity] != d {
			continue
		}
		d.passOn(removed)
		if shared, ok := replaced[d.Parent]; ok {
			d.Fork = min(d.Fork, shared)
		}
		if d.Parent == parent && d.Fork == fork {
			continue
		}
		if p.descends(d.Parent, d.Identity) { // the two stores disagree on which is the fork
			d.Parent, d.Fork = schema.Identity{}, 0
		}
		p.written, p.children[d.Parent] = append(p.written, d), d
	}
	return nil
}

// remove adds to the change the end of the branches, and of their recording if it has no other.
func (p *pairing) remove(ctx context.Context, gone []*branch) error {
	if len(gone) == 0 {
		return nil
	}
	if err := p.passForksOn(ctx, gone); err != nil {
		return err
	}
	for _, d := range gone {
		p.change.set(d.name.ref(), d.object, objects.ID{})
	}
	if len(p.present) == 0 {
		p.to.unsetOwnRefs(p.change)
		for _, r := range p.to.removals {
			r.unset(p.change)
		}
		p.pruning.freed[p.to.name] = true
	} else {
		p.to.guard(p.change) // against a pin
	}
	p.change.rechecks = append(p.change.rechecks, func(root objects.ID) error { return p.to.requireSameNames(ctx, p.tx, root) })
	return nil
}

// requireSameNames fails with refs.ErrConflict if, under root, the recording has gained or lost a branch.
func (t *tree) requireSameNames(ctx context.Context, g refs.Getter, root objects.ID) error {
	var now []string
	for ref, err := range refs.List(ctx, g, root, schema.RecordingRef(t.name)) {
		if err != nil {
			return err
		}
		now = append(now, ref.Name)
	}
	if len(now) == 0 || !slices.EqualFunc(now[1:], t.branches, func(ref string, b *branch) bool { return ref == b.name.ref() }) {
		return fmt.Errorf("%s was %w", t.name, refs.ErrConflict)
	}
	return nil
}
