package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// surveyAndReplace surveys the destination, with each lost description of a
// recording made again from the source's if that has one.
func (m *mender) surveyAndReplace(ctx context.Context) (*survey, error) {
	v, err := m.dst.survey(ctx, m, m.root, "")
	if err != nil || len(v.damage) == 0 {
		return v, err
	}
	// A recording's second ref has its identity, which tells whose the lost object was.
	identities := map[objects.ID]string{}
	for ref, err := range refs.ListPastDamage(ctx, m, m.root, schema.IdentityRefs) {
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return nil, err
		}
		identities[ref.ID] = ref.Name[:strings.LastIndex(ref.Name, "/")+1]
	}
	sources := map[string]*selection{}
	for id, sel := range m.sources {
		sources[schema.IdentityRef(id)] = sel
	}
	for _, d := range v.damage {
		from := sources[identities[d.object]]
		if from == nil {
			continue
		}
		if err := m.replaceRecording(ctx, d, from, v.trees); err != nil {
			return nil, err
		}
	}
	return m.dst.survey(ctx, m, m.root, "")
}

// replaceRecording makes a recording's description again. The two stores' differ only
// in the pin, the tiers and the ROM's path. It tries those of the sound recordings,
// and the ID says when they are right.
func (m *mender) replaceRecording(ctx context.Context, lost *DamageError, from *selection, sound []*tree) error {
	if _, err := m.tx.Get(ctx, lost.object); !errors.Is(err, ErrCorrupt) {
		return err // it is the header that is lost
	}
	r := from.Recording
	likes := []*schema.Recording[Frame]{{}, &from.Recording, {Tiers: DefaultTiers().stored()}}
	for _, t := range sound {
		if !slices.ContainsFunc(likes, func(l *schema.Recording[Frame]) bool { return l.ROMPath == t.ROMPath && slices.Equal(l.Tiers, t.Tiers) }) {
			likes = append(likes, &t.Recording)
		}
	}
	for _, like := range likes {
		for _, pinned := range []bool{false, true} {
			r.Pinned, r.Tiers, r.ROMPath = pinned, like.Tiers, like.ROMPath
			o := r.Encode()
			if o.ID() == lost.object {
				return m.putAgain(ctx, o, pack.Hint{})
			}
		}
	}
	r.Pinned, r.Tiers, r.ROMPath = true, nil, from.ROMPath
	m.replaced[lost.object] = r.Encode()
	m.warnings = append(m.warnings, fmt.Sprintf("the pin, tiers and ROM path of %s were lost, so it is pinned to be safe", lost.Name))
	return nil
}

// replaceBranches puts the source's branches in place of those of a tree whose
// descriptions are lost. Only its name says which branch each was, unless just one is
// lost and the source has just one that the tree lacks.
func (m *mender) replaceBranches(ctx context.Context, t *tree, unreadable LeftOut) error {
	if !t.partial {
		return nil
	}
	unreadable = slices.DeleteFunc(slices.Clone(unreadable), func(d *DamageError) bool { return d.Name.Recording != t.name || d.Name.Branch == "" })
	from := m.sources[t.Identity]
	if from != nil && from.HeaderID == t.HeaderID {
		p := newPairing(m.transfer, from, t)
		lacking := slices.DeleteFunc(parentsFirst(from.branches), func(b *branch) bool { return p.present[b.Identity] != nil })
		renamed := len(lacking) == 1 && len(unreadable) == 1
		for _, b := range lacking {
			i := slices.IndexFunc(unreadable, func(d *DamageError) bool { return renamed || d.Name.Branch == b.name.Branch })
			if i < 0 {
				continue
			}
			err := m.replaceBranch(ctx, p, b, unreadable[i])
			if err == nil {
				unreadable = slices.Delete(unreadable, i, i+1)
			} else if !errors.Is(err, ErrCorrupt) {
				return err
			}
		}
	}
	for _, d := range unreadable {
		m.giveUp(d)
	}
	return nil
}

func (m *mender) replaceBranch(ctx context.Context, p *pairing, b *branch, lost *DamageError) error {
	from, err := p.source(ctx, b)
	if err != nil {
		return err
	}
	// It is copied whole, since its relatives here may be damaged beyond repair.
	alone := newPairing(m.transfer, p.from, &tree{recording: p.to.recording, header: p.to.header})
	result, err := alone.create(ctx, from, nil, 0)
	if err != nil {
		return err
	}
	d := alone.matched[b.Identity]
	d.name, d.object = lost.Name, lost.object
	m.results = append(m.results, SyncedBranch{From: b.name, To: d.name, Result: SyncRepaired, Frames: result.Frames})
	m.warnings = append(m.warnings, fmt.Sprintf("the description of %s was lost, so it is now as %s has it, and ends at frame %d", d.name, m.src.at, d.End))
	return d.put(ctx, m.tx, m.change)
}
