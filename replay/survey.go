package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// errIllegalName marks a ref that no store of this program could hold. Its page has
// the right hash, so it was written that way.
var errIllegalName = errors.New("which is not that of a recording or of a branch in one")

// A survey is all that can be read of the descriptions under one root. If the
// branch run/side is damaged, it has the tree of run without that branch, marked
// as partial, and an entry for run/side in damage.
type survey struct {
	trees  []*tree // sorted by name
	damage LeftOut

	get     refs.Getter
	root    objects.ID
	headers map[objects.ID]*header
	// byIdentity has each recording's object by name, as its second ref gives it.
	byIdentity map[string]objects.ID
}

// survey reads the named recording of s, or all of them if the name is empty.
func (s *Store) survey(ctx context.Context, g refs.Getter, root objects.ID, name string) (*survey, error) {
	v, err := surveyOf(ctx, g, root, name)
	if err != nil {
		return nil, err
	}
	for _, d := range v.damage {
		d.Store = s
	}
	return v, nil
}

// surveyOf is [Store.survey] for a caller that uses only the names and causes of the damage.
func surveyOf(ctx context.Context, g refs.Getter, root objects.ID, name string) (*survey, error) {
	prefix := ""
	if name != "" {
		prefix = schema.RecordingRef(name)
	}
	v := &survey{get: g, root: root, headers: map[objects.ID]*header{}}
	var lostPages []*refs.PageError
	removals := map[schema.Identity][]storedRemoval{}
	for ref, err := range refs.ListPastDamage(ctx, g, root, prefix) {
		var lost *refs.PageError
		if errors.As(err, &lost) {
			lostPages = append(lostPages, lost)
			err = v.note(Name{}, objects.ID{}, err)
		} else if err == nil && !schema.IsStoreRef(ref.Name) {
			err = v.add(ctx, ref, len(lostPages) > 0)
		}
		if err != nil {
			return nil, err
		}
		r, isRemoval := schema.ParseRemoval[Frame](ref.Name)
		if isRemoval {
			removals[r.Recording] = append(removals[r.Recording], storedRemoval{r, ref.ID})
		}
	}
	if name != "" && len(v.trees) == 0 && len(v.damage) == 0 {
		return nil, fmt.Errorf("recording %q: %w", name, ErrNotFound)
	}
	for _, t := range v.trees {
		if name != "" {
			// A lost removal costs its forks their parent, and stops nothing.
			found, err := readRemovals(ctx, g, root, t.Identity)
			if unlessDamage(err) != nil {
				return nil, err
			}
			removals[t.Identity] = found
		}
		t.followRemovals(removals[t.Identity])
		for _, lost := range lostPages {
			t.partial = t.partial || lost.MayHold(schema.RecordingRef(t.name))
		}
	}
	// As refs, "run-2/" comes before "run/".
	slices.SortFunc(v.trees, func(a, b *tree) int { return strings.Compare(a.name, b.name) })
	return v, nil
}

// note adds err to the damage if it is such, and otherwise returns it.
func (v *survey) note(name Name, object objects.ID, err error) error {
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	v.damage = append(v.damage, &DamageError{Name: name, Err: err, object: object})
	return nil
}

// add adds the next recording, or a branch of the last one.
func (v *survey) add(ctx context.Context, ref refs.Ref, afterLostPage bool) error {
	name, ok := nameOfRef(ref.Name)
	if !ok {
		return v.noteIllegal(ref)
	}
	if name.Branch == "" {
		return v.addRecording(ctx, name.Recording, ref.ID)
	}
	if v.lastTree(name) == nil && !v.lastIsUnreadable(name) {
		if !afterLostPage {
			return v.noteIllegal(ref)
		}
		if err := v.addByIdentity(ctx, name.Recording); err != nil {
			return err
		}
	}
	t := v.lastTree(name)
	if t == nil {
		return nil
	}
	b, err := readBranch(ctx, v.get, name, ref.ID)
	if err != nil {
		t.partial = true
		return v.note(name, ref.ID, err)
	}
	t.branches = append(t.branches, b)
	return nil
}

// lastTree returns the tree that was added last, if that is the branch's.
func (v *survey) lastTree(branch Name) *tree {
	if len(v.trees) == 0 || v.trees[len(v.trees)-1].name != branch.Recording {
		return nil
	}
	return v.trees[len(v.trees)-1]
}

// lastIsUnreadable reports whether the last damage is to the branch's recording.
func (v *survey) lastIsUnreadable(branch Name) bool {
	return len(v.damage) > 0 && v.damage[len(v.damage)-1].Name == Name{Recording: branch.Recording}
}

func (v *survey) noteIllegal(ref refs.Ref) error {
	recording, _, _ := strings.Cut(ref.Name, "/")
	t := v.lastTree(Name{Recording: recording})
	if t != nil {
		t.partial = true
	}
	return v.note(Name{Recording: recording}, objects.ID{}, fmt.Errorf("%w: the store holds the name %.160q, %w", ErrCorrupt, ref.Name, errIllegalName))
}

func (v *survey) addRecording(ctx context.Context, name string, id objects.ID) error {
	r, err := readRecording(ctx, v.get, name, id)
	if err == nil && v.headers[r.HeaderID] == nil {
		v.headers[r.HeaderID], err = r.readHeader(ctx, v.get)
	}
	if err != nil {
		return v.note(Name{Recording: name}, id, err)
	}
	v.trees = append(v.trees, &tree{recording: r, header: v.headers[r.HeaderID]})
	return nil
}

// addByIdentity adds a recording whose own ref was on a lost page.
func (v *survey) addByIdentity(ctx context.Context, name string) error {
	if v.byIdentity == nil {
		v.byIdentity = map[string]objects.ID{}
		for ref, err := range refs.ListPastDamage(ctx, v.get, v.root, schema.IdentityRefs) {
			if err != nil && !errors.Is(err, ErrCorrupt) {
				return err
			}
			v.byIdentity[ref.Name[strings.LastIndex(ref.Name, "/")+1:]] = ref.ID
		}
	}
	id, ok := v.byIdentity[name]
	if !ok {
		return v.note(Name{Recording: name}, id, &refs.PageError{Err: fmt.Errorf("%w: its name is on a lost page", ErrCorrupt)})
	}
	return v.addRecording(ctx, name, id)
}

// wholeTrees returns the trees that lack no branch.
func (v *survey) wholeTrees() []*tree {
	return filter(v.trees, func(t *tree) bool { return !t.partial })
}
