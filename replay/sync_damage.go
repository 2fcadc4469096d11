package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// A blamingGetter reads one recording of a sync's destination, and says so when
// it meets damage. All other damage that a sync meets is the source's.
type blamingGetter struct {
	refs.Getter
	store     *Store
	recording string
}

func (g blamingGetter) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	o, err := g.Getter.Get(ctx, id)
	return o, g.store.blame(g.recording, err)
}

// blame returns err, as a [DamageError] of a recording in s if it is damage.
func (s *Store) blame(recording string, err error) error {
	damage := s.damageTo(Name{Recording: recording}, err)
	if damage == nil {
		return err
	}
	return damage
}

// leaveOut reports branches of the source as damaged if err is damage, and
// otherwise returns it. Name is what err is about.
func (t *transfer) leaveOut(name Name, err error, branches ...*branch) error {
	damage := t.src.damageTo(name, err)
	if damage == nil {
		return err
	}
	t.damage = append(t.damage, damage)
	for _, b := range branches {
		t.results = append(t.results, SyncedBranch{From: b.name, Result: SyncDamaged, Damage: damage})
	}
	return nil
}

// leaveOutUnreadable reports what could not even be selected.
func (t *transfer) leaveOutUnreadable(unreadable LeftOut) {
	t.damage = append(t.damage, unreadable...)
	for _, damage := range unreadable {
		if damage.Name != (Name{}) {
			t.results = append(t.results, SyncedBranch{From: damage.Name, Result: SyncDamaged, Damage: damage})
		}
	}
}

// skipItem notes a damaged keyframe or save that a branch goes without.
func (t *transfer) skipItem(name Name, r *role, frame Frame, err error) {
	err = fmt.Errorf("%s at frame %d: %w", r.what, frame, err)
	t.skipped = append(t.skipped, &DamageError{Store: t.src, Name: name, Rebuildable: r.spare, Err: err})
}

// warnOfSkipped warns once for each branch that went without some items.
func (t *transfer) warnOfSkipped() {
	counts := map[Name]int{}
	for _, damage := range t.skipped {
		counts[damage.Name]++
	}
	for _, damage := range slices.CompactFunc(t.skipped, func(a, b *DamageError) bool { return a.Name == b.Name }) {
		t.src.warnOfDamage(fmt.Errorf("all frames were copied, but damaged keyframes or saves were left out (%d): %w", counts[damage.Name], damage))
	}
}

// requireReadablePages fails if one of the updates would go to a damaged page of
// the destination's names, which would fail the commit of all the others too.
func (t *transfer) requireReadablePages(ctx context.Context, updates []refs.Update) error {
	for _, u := range updates {
		if _, err := refs.Get(ctx, t.tx, t.root, u.Name); err != nil {
			return t.dst.blame("", err)
		}
	}
	return nil
}

// refuseIllegalNames fails if the source holds a name that it cannot have come by
// through damage. Nothing of such a store is trusted.
func refuseIllegalNames(damage LeftOut) error {
	for _, d := range damage {
		if errors.Is(d, errIllegalName) {
			return d
		}
	}
	return nil
}
