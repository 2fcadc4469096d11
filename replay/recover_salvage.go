package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A salvage puts a store's names together from lists of them. The best list is
// the store's own root. Then come the roots of its rivals, and last, if anything is
// damaged or unaccounted for, each page of names that a scan of the packs finds.
// Recordings and branches are told apart by identity, and keep the name that they
// have in the best list that has them.
type salvage struct {
	store    *Store
	tx       *objects.Tx
	recovery *objects.Recovery
	checker  *inspection

	lists []*nameList
	gaps  []*refs.PageError // in the roots
	// unreadable holds the refs of roots whose targets cannot be read, and why.
	unreadable map[string]error

	recordings  []*salvaged
	byIdentity  map[schema.Identity]*salvaged
	byName      map[string][]*salvaged              // by any name that they have had
	ownerOf     map[schema.Identity]*salvaged       // by a branch's identity
	removedFrom map[schema.Identity]schema.Identity // the recordings of removed branches
	named       map[objects.ID]bool                 // the targets of all lists
	own         map[objects.ID]bool                 // the targets of the store's own root
	seen        map[objects.ID]bool                 // branch objects that have been weighed
	others      map[string]objects.ID               // refs that are kept as they are, such as settings
	lost        []Problem
}

// A salvaged is a recording with the branches that have been found for it.
type salvaged struct {
	*recording
	header   *header
	families map[schema.Identity][]*trimmed
	branches []*trimmed
}

func newSalvage(s *Store, tx *objects.Tx, recovery *objects.Recovery) *salvage {
	return &salvage{
		store: s, tx: tx, recovery: recovery, checker: s.newInspection(recovery.Damage), unreadable: map[string]error{},
		byIdentity: map[schema.Identity]*salvaged{}, byName: map[string][]*salvaged{}, ownerOf: map[schema.Identity]*salvaged{},
		own: map[objects.ID]bool{}, seen: map[objects.ID]bool{}, others: map[string]objects.ID{}, removedFrom: map[schema.Identity]schema.Identity{},
	}
}

func (v *salvage) gather(ctx context.Context, root objects.ID) error {
	for _, root := range append([]objects.ID{root}, v.recovery.Rivals...) {
		l, err := v.listRoot(ctx, root)
		if err != nil {
			return err
		}
		v.lists, v.gaps = append(v.lists, l), append(v.gaps, l.gaps...)
	}
	for _, ref := range v.lists[0].refs {
		v.own[ref.ID] = true
	}
	roots := len(v.lists)
	if err := v.takeRecordings(ctx, v.lists, true); err != nil {
		return err
	}
	// A pack that is lost with its twin shows only in links that lead nowhere.
	checked, err := v.store.checkLinks(ctx, v.recovery.Damage)
	if err != nil {
		return err
	}
	var found leftovers
	if len(checked.Problems)+len(v.gaps)+len(v.recovery.Rivals) > 0 || v.recovery.HasStrays() {
		found, err = v.scan(ctx)
		if err != nil {
			return err
		}
	}
	if err := v.takeRecordings(ctx, found.pages, false); err != nil {
		return err
	}
	v.lists = append(v.lists, found.pages...)
	for i, l := range v.lists {
		for _, ref := range l.refs {
			if err := v.takeRef(ctx, l, ref, i < roots); err != nil {
				return err
			}
		}
	}
	return v.takeNameless(ctx, found)
}

func (v *salvage) takeRecordings(ctx context.Context, lists []*nameList, areRoots bool) error {
	for _, l := range lists {
		l.recordings = map[string]*salvaged{}
		for _, ref := range l.refs {
			name, ok := parseRef(ref.Name)
			if !ok || name.Branch != "" || l.recordings[name.Recording] != nil {
				continue
			}
			own := schema.RecordingRef(name.Recording)
			r, err := readRecording(ctx, v.store.objects, name.Recording, ref.ID)
			if err == nil && (v.byIdentity[r.Identity] != nil || v.admits(l, own)) {
				l.recordings[name.Recording], err = v.takeRecording(ctx, r, l.trusted)
			}
			if errors.Is(err, ErrCorrupt) && areRoots {
				v.unreadable[own] = err
			}
			if err := unlessDamage(err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *salvage) takeRecording(ctx context.Context, r *recording, trusted bool) (*salvaged, error) {
	name, known := r.name, v.byIdentity[r.Identity]
	if known == nil {
		head, err := r.readHeader(ctx, v.store.objects)
		if err != nil {
			return nil, err
		}
		known = &salvaged{recording: r, header: head, families: map[schema.Identity][]*trimmed{}}
		v.recordings, v.byIdentity[r.Identity] = append(v.recordings, known), known
	}
	// A pin that either side of two copies set must not be lost, or the cap could evict the recording.
	if trusted && r.Pinned {
		known.Pinned = true
	}
	if !slices.Contains(v.byName[name], known) {
		v.byName[name] = append(v.byName[name], known)
	}
	return known, nil
}

// takeRef takes in what a ref leads to, unless it is a recording.
func (v *salvage) takeRef(ctx context.Context, l *nameList, ref refs.Ref, inRoot bool) error {
	gone, isRemoval := schema.ParseRemoval[Frame](ref.Name)
	if isRemoval {
		v.removedFrom[gone.Branch] = gone.Recording
	}
	name, ok := parseRef(ref.Name)
	switch {
	case ok && name.Branch != "":
		return v.takeNamedBranch(ctx, l, name, ref.ID, inRoot)
	case ok && inRoot && len(v.byName[name.Recording]) == 0:
		// Its description is lost. Its logs may be whole, and a copy can mend it.
		v.others[ref.Name] = cmp.Or(v.others[ref.Name], ref.ID)
	case !ok && schema.IsStoreRef(ref.Name) && v.others[ref.Name].IsZero() && v.admits(l, ref.Name):
		_, err := v.store.objects.Get(ctx, ref.ID)
		if err == nil {
			v.others[ref.Name] = ref.ID
		} else if inRoot {
			v.unreadable[ref.Name] = err
		}
		return unlessDamage(err)
	}
	return nil
}

func (v *salvage) takeNamedBranch(ctx context.Context, l *nameList, name Name, id objects.ID, inRoot bool) error {
	if v.seen[id] {
		return nil
	}
	b, err := readBranch(ctx, v.store.objects, name, id)
	if err != nil {
		if inRoot {
			v.unreadable[name.ref()] = err
		}
		return unlessDamage(err)
	}
	r := cmp.Or(l.recordings[name.Recording], v.ownerOf[b.Identity], v.ownerOf[b.Parent], createdLastBefore(v.byName[name.Recording], b))
	switch {
	case r == nil && inRoot && v.unreadable[schema.RecordingRef(name.Recording)] != nil:
		v.others[name.ref()] = cmp.Or(v.others[name.ref()], id)
	case r != nil && (v.ownerOf[b.Identity] != nil || v.admits(l, name.ref())):
		return v.takeBranch(ctx, r, b, l.trusted)
	}
	return nil
}

// createdLastBefore picks, of the recordings that a branch may belong to, the likeliest.
func createdLastBefore(recordings []*salvaged, b *branch) (last *salvaged) {
	for _, r := range recordings {
		if last == nil || r.Created <= b.Written && (last.Created < r.Created || last.Created > b.Written) {
			last = r
		}
	}
	return last
}

// takeNameless takes in the objects that no list names. A version of a known branch
// may be longer than what is left of it. If names are lost, so are whole branches and
// recordings, which get names such as recovered-1f2e3d4c.
func (v *salvage) takeNameless(ctx context.Context, found leftovers) error {
	namesLost := len(v.gaps) > 0 || v.lists[0].refs == nil
	for _, r := range found.recordings {
		if namesLost && v.byIdentity[r.Identity] == nil && !v.isNamed(r.object) {
			r.name = madeUpName(r.Identity)
			if _, err := v.takeRecording(ctx, r, false); unlessDamage(err) != nil {
				return err
			}
		}
	}
	for _, b := range parentsFirstOfVersions(found.branches) {
		r := v.ownerOf[b.Identity]
		if r == nil && namesLost && !v.isNamed(b.object) {
			var err error
			r, err = v.guessOwner(ctx, b)
			if err != nil {
				return err
			}
		}
		if r != nil && !v.seen[b.object] {
			if err := v.takeBranch(ctx, r, b, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// isNamed reports whether any list has a ref to an object. If that was passed over, it was removed.
func (v *salvage) isNamed(id objects.ID) bool {
	if v.named == nil {
		v.named = map[objects.ID]bool{}
		for _, l := range v.lists {
			for _, ref := range l.refs {
				v.named[ref.ID] = true
			}
		}
	}
	return v.named[id]
}

// parentsFirstOfVersions puts the last version of each branch first, parents before
// their forks, and then all versions again.
func parentsFirstOfVersions(versions []*branch) []*branch {
	oldestFirst := slices.Clone(versions)
	slices.Reverse(oldestFirst)
	return append(parentsFirst(oldestFirst), versions...)
}

func madeUpName(id schema.Identity) string { return "recovered-" + id.String()[:8] }

// guessOwner names a branch, and returns its parent's recording. If the parent is gone, it
// returns the one recording with the same start state. For a branch without a parent it
// returns a recording with the same start state that lacks its first branch.
func (v *salvage) guessOwner(ctx context.Context, b *branch) (*salvaged, error) {
	b.name.Branch = madeUpName(b.Identity)
	owner := cmp.Or(v.ownerOf[b.Parent], v.byIdentity[v.removedFrom[b.Parent]])
	if owner != nil {
		return owner, nil
	}
	var start objects.ID
	for s, err := range v.store.table(v.store.objects, b, keyframeRole).From(ctx, 0) {
		if err != nil {
			return nil, unlessDamage(err)
		}
		start = s.ID
		break
	}
	alike := slices.DeleteFunc(slices.Clone(v.recordings), func(r *salvaged) bool { return r.header.start != start })
	if b.Parent != (schema.Identity{}) {
		if len(alike) == 1 && alike[0].Created <= b.Written {
			return alike[0], nil
		}
		return nil, nil
	}
	b.name.Branch = Root
	return createdLastBefore(slices.DeleteFunc(alike, func(r *salvaged) bool {
		return slices.ContainsFunc(r.branches, func(m *trimmed) bool { return m.Parent == schema.Identity{} })
	}), b), nil
}

// refs stores what has changed, and returns all the refs that the store should have.
func (v *salvage) refs(ctx context.Context) (map[string]objects.ID, error) {
	wanted := maps.Clone(v.others)
	put := func(o pack.Object, was objects.ID, names ...string) (err error) {
		id := o.ID()
		if id != was {
			_, err = v.tx.Put(ctx, o, pack.Hint{ID: id})
		}
		for _, name := range names {
			wanted[name] = id
		}
		return err
	}
	free := func(name string, ref func(string) string) string {
		name, _ = freeName(name, func(name string) (bool, error) { return !wanted[ref(name)].IsZero(), nil })
		return name
	}
	for _, r := range v.recordings {
		if len(r.branches) == 0 {
			continue
		}
		r.name = free(r.name, schema.RecordingRef)
		if err := put(r.Encode(), r.object, schema.RecordingRef(r.name), schema.IdentityRef(r.Identity)+r.name); err != nil {
			return nil, err
		}
		for _, b := range r.branches {
			b.name = Name{r.name, free(b.name.Branch, func(name string) string { return Name{r.name, name}.ref() })}
			if err := put(b.Encode(), b.object, b.name.ref()); err != nil {
				return nil, err
			}
		}
	}
	v.noteMissing(wanted)
	if len(v.lost) > 0 {
		// A lost branch may have come back since its tombstone, which would pass the loss off as a removal.
		maps.DeleteFunc(wanted, func(ref string, _ objects.ID) bool { return strings.HasPrefix(ref, schema.TombstoneRefs) })
	}
	return wanted, nil
}

// noteMissing reports what a root named and the store will not have.
func (v *salvage) noteMissing(wanted map[string]objects.ID) {
	for _, ref := range slices.Sorted(maps.Keys(v.unreadable)) {
		if !wanted[ref].IsZero() {
			continue
		}
		if strings.HasPrefix(ref, schema.TombstoneRefs) {
			v.store.warnOfLostTombstones(v.unreadable[ref])
			continue
		}
		p := Problem{What: strings.TrimPrefix(ref, "."), Err: v.unreadable[ref]}
		if name, ok := parseRef(ref); ok {
			p.Branch, p.What = name, "its description"
		}
		v.lost = append(v.lost, p)
	}
	for _, gap := range v.gaps {
		v.lost = append(v.lost, Problem{What: "a page of the list of recordings, which was put together again from older ones", Err: gap})
	}
}

func (v *salvage) report() RecoverReport {
	report := RecoverReport{Lost: v.lost}
	for _, r := range v.recordings {
		for _, b := range r.branches {
			for _, p := range b.lost {
				p.Branch = b.name
				report.Lost = append(report.Lost, p)
			}
			if b.thinned {
				report.Thinned = append(report.Thinned, b.name)
			}
		}
	}
	return report
}
