package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
)

// damageSoFar keeps the first damage, so that mending can go on past it.
type damageSoFar struct{ first error }

// pass returns err unless it is damage.
func (d *damageSoFar) pass(err error) error {
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	d.first = cmp.Or(d.first, err)
	return nil
}

// mendBranch mends all that it can behind a branch's links, and may change those. It
// returns the first damage that is left, if any is.
func (m *mender) mendBranch(ctx context.Context, h *History) (*DamageError, error) {
	var left damageSoFar
	var rebuildable bool
	for _, r := range roles {
		for _, link := range slices.Sorted(maps.Keys(h.branch.Links)) {
			if r.mend == nil || roleOf(link) != r {
				continue
			}
			err := r.mend(m, ctx, h, r, link)
			if err != nil {
				err = fmt.Errorf("%s: %w", r.what, err)
			}
			if left.first == nil && errors.Is(err, ErrCorrupt) {
				rebuildable = r.spare && h.header.rebuildable()
			}
			if err := left.pass(err); err != nil {
				return nil, err
			}
		}
	}
	if left.first == nil {
		return nil, nil
	}
	return &DamageError{Store: m.dst, Name: h.branch.name, Rebuildable: rebuildable, Err: left.first}, nil
}

func (m *mender) mendAttachment(ctx context.Context, h *History, _ *role, link string) error {
	return m.mendLeaf(ctx, h.branch.Links[link], pack.Hint{})
}

// table returns a branch's table, whose pages are really read, and restored if need be.
func (m *mender) table(h *History, r *role) table {
	return table{Root: h.branch.Links[r.link], Get: m}
}

// restoreBelow restores a page of a table and all below it, as far as the source has
// the very same objects. It stops at the first that it does not have.
func (m *mender) restoreBelow(ctx context.Context, t table, r *role, from slot, level int) error {
	return m.once(from.ID, func() error {
		p, err := t.Page(ctx, from, level)
		if err != nil {
			return err
		}
		var like objects.ID
		for _, s := range p.Slots {
			if p.Level > 0 {
				err = m.restoreBelow(ctx, t, r, s, p.Level-1)
			} else {
				err = m.mendLeaf(ctx, s.ID, r.hintAfter(like))
			}
			if err != nil {
				return err
			}
			like = s.ID
		}
		return nil
	})
}

// hintAfter returns how to store one of a role's objects, given the one before it.
func (r *role) hintAfter(before objects.ID) pack.Hint {
	if before.IsZero() || !r.thinned {
		return pack.Hint{}
	}
	return pack.Hint{Like: []objects.ID{before}, Spare: r.spare}
}

// sourceHistories returns the source's branches of a recording, that of h's family first.
func (m *mender) sourceHistories(ctx context.Context, h *History) ([]*History, error) {
	from := m.sources[h.recording.Identity]
	if from == nil {
		return nil, nil
	}
	var family, others []*History
	for _, b := range from.branches {
		source := m.src.historyOf(m.readSrc, from.recording, from.header, b)
		if err := source.overlay(ctx, m.srcJournals, nil); err != nil {
			return nil, err
		}
		if b.Family() == h.branch.Family() {
			family = append(family, source)
		} else {
			others = append(others, source)
		}
	}
	return append(family, others...), nil
}

// mendItems mends a table of keyframes or saves. What was on a lost page it takes from
// the source's table. Where that costs no frame, it does without what the source has
// thinned away or never had.
func (m *mender) mendItems(ctx context.Context, h *History, r *role, _ string) error {
	t := m.table(h, r)
	damage := m.restoreBelow(ctx, t, r, slot{ID: t.Root}, frametable.AnyLevel)
	if !errors.Is(damage, ErrCorrupt) {
		return damage
	}
	items := map[Frame]objects.ID{}
	var lostFrom []Frame // the first frame of each lost page
	var like objects.ID
	for s, err := range t.From(ctx, 0) {
		if errors.Is(err, ErrCorrupt) {
			lostFrom = append(lostFrom, s.Frame)
			continue
		} else if err != nil {
			return err
		}
		err = m.mendLeaf(ctx, s.ID, r.hintAfter(like))
		if err == nil {
			items[s.Frame], like = s.ID, s.ID
		} else if !errors.Is(err, ErrCorrupt) || s.ID == h.header.start {
			return err
		}
	}
	source, shared, err := m.closestSource(ctx, h)
	if err != nil || source == nil {
		return cmp.Or(err, damage)
	}
	if len(lostFrom) > 0 {
		if err := m.takeItems(ctx, source, r, lostFrom[0], shared, items); err != nil {
			return err
		}
	}
	if r == keyframeRole && !h.header.NoLog {
		items[0] = h.header.start
	}
	root, err := r.putTable(ctx, m.tx, items)
	if err != nil {
		return err
	}
	if root != t.Root && r.losesFrames(&h.header.Header) {
		return damage
	}
	m.mends++
	if root != t.Root {
		m.warnings = append(m.warnings, fmt.Sprintf("%s goes without those of its damaged keyframes or saves that %s does not have, which costs no frame", h.branch.name, m.src.at))
	}
	return m.dst.setTable(ctx, m.tx, h.branch, r, root)
}

// closestSource returns the source's branch that shares the most frames with h, and how
// many. It returns none if h's log is not whole, since its keyframes are then not spare.
func (m *mender) closestSource(ctx context.Context, h *History) (closest *History, shared Frame, err error) {
	if !h.header.NoLog && h.branch.End > 0 {
		t := m.table(h, chunkRole)
		err := m.restoreBelow(ctx, t, chunkRole, slot{ID: t.Root}, frametable.AnyLevel)
		if err != nil {
			return nil, 0, err
		}
	}
	sources, err := m.sourceHistories(ctx, h)
	if err != nil {
		return nil, 0, err
	}
	for _, source := range sources {
		n, err := source.sharedWith(ctx, h)
		if h.header.NoLog && errors.Is(err, ErrCorrupt) {
			n, err = min(source.end, h.end), nil // the mended table's hash will tell
		}
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return nil, 0, err
		}
		if err == nil && (closest == nil || n > shared) {
			closest, shared = source, n
		}
		if closest != nil && shared == h.end {
			break
		}
	}
	return closest, shared, nil
}

// takeItems adds to items the sound ones that a source has from one frame to another.
func (m *mender) takeItems(ctx context.Context, source *History, r *role, from, to Frame, items map[Frame]objects.ID) error {
	g := graft{store: m.dst, tx: m.tx, source: source}
	var like objects.ID
	for k, err := range source.itemsFrom(ctx, r, from) {
		if k.frame > to {
			break
		}
		if err == nil && items[k.frame].IsZero() {
			k.id, err = r.copy(g, ctx, r, k, like)
			if err == nil {
				items[k.frame], like = k.id, k.id
			}
		}
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return err
		}
	}
	return nil
}
