package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
)

// A mender reads all of a transfer's destination, and replaces what is damaged.
//
// An ID names the same bytes in every store, so most objects are simply fetched and
// stored again. No ref moves, and names, pins and later frames stay as they are.
// Where the source has no such object, because it is longer or thinned differently,
// the object is made again from what the source has: see the files sync_repair_*.go.
type mender struct {
	*transfer
	sources map[schema.Identity]*selection
	// restored has what this repair has stored again. It outlasts a plan.
	restored map[objects.ID]bool
	// replaced has what stands in for descriptions that could not be restored.
	replaced map[objects.ID]pack.Object
	// whole has the objects with nothing wrong below them, and whether that took mending.
	whole map[objects.ID]bool
	// mends counts each use of something that was mended.
	mends    int
	warnings []string
}

// A repairReport says what a repair did.
type repairReport struct {
	bytes    int64
	branches []SyncedBranch // those that were damaged, by To
	damage   LeftOut        // that is left
}

// repairFrom mends dst from src in one commit, and then collects the damaged copies.
func repairFrom(ctx context.Context, dst, src *Store, o SyncOptions) (report repairReport, err error) {
	// What an old manifest lacks is not damage, and is still on the disk.
	if err := objectbridge.OfStore(dst.objects).Accounted(ctx); err != nil {
		return report, dst.blame("", err)
	}
	found, err := dst.objects.Check(ctx, nil)
	if err != nil {
		return report, err
	}
	var m *mender
	restored := map[objects.ID]bool{}
	// A repair may pass the cap, since the room that it needs cannot be collected before it.
	options := objects.TxOptions{MakeRoom: func(context.Context, int64) (int64, error) { return 0, nil }}
	err = dst.objects.Update(ctx, options, func(tx *objects.Tx) error {
		defer func() { report.bytes += tx.Written() }()
		for _, damage := range found {
			objectbridge.OfTx(tx).NoteDamage(damage.File)
		}
		_, err := commitTransfer(ctx, dst, src, tx, o, func(ctx context.Context, t *transfer, chosen []*selection, _ LeftOut) error {
			m = &mender{transfer: t, sources: map[schema.Identity]*selection{}, restored: restored, replaced: map[objects.ID]pack.Object{}, whole: map[objects.ID]bool{}}
			for _, sel := range chosen {
				m.sources[sel.Identity] = sel
			}
			if err := m.mendAll(ctx); err != nil {
				return err
			}
			if m.mends > 0 || len(found) > 0 {
				m.insistOnCommit(ctx)
			}
			return nil
		})
		return err
	})
	if err != nil {
		return report, err
	}
	for _, warning := range m.warnings {
		dst.warn("%s", warning)
	}
	report.branches, report.damage = m.results, m.damage
	if len(found) > 0 || report.bytes > 0 {
		dst.capPolicy.warnIfTidyFailed(ctx, dst.collectDamagedPacks(ctx))
	}
	return report, ctx.Err()
}

// collectDamagedPacks removes the damaged copies of what has been mended.
func (s *Store) collectDamagedPacks(ctx context.Context) error {
	if err := s.dropLostRecords(ctx); err != nil {
		return err
	}
	if err := s.objects.Collect(ctx, objects.CollectOptions{}); err != nil {
		return err
	}
	// A pack that is damaged between its objects has no garbage, and is still there.
	left, err := s.objects.Check(ctx, nil)
	if err != nil || len(left) == 0 {
		return err
	}
	return s.objects.Collect(ctx, objects.CollectOptions{Repack: true})
}

// join adds a repair's outcome to that of the transfer which followed it.
func (r repairReport) join(copied []SyncedBranch, damage LeftOut) ([]SyncedBranch, LeftOut) {
	rows := map[Name]int{}
	for i, b := range copied {
		rows[b.To] = i
	}
	for _, b := range r.branches {
		i, ok := rows[b.To]
		if !ok {
			i = slices.IndexFunc(copied, func(c SyncedBranch) bool { return c.From == b.From && c.Result == SyncDamaged })
		}
		switch {
		case i < 0:
			copied = append(copied, b)
		case copied[i].Result == SyncCurrent || copied[i].Result == SyncUpdated:
			copied[i].Result, copied[i].Damage = b.Result, b.Damage
		}
	}
	all := slices.Clone(r.damage)
	for _, d := range damage {
		if !slices.ContainsFunc(r.damage, func(e *DamageError) bool { return e.Store == d.Store && e.Name.Recording == d.Name.Recording }) {
			all = append(all, d)
		}
	}
	return copied, all
}

// Get returns an object of the destination, which it restores if need be.
func (m *mender) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	o, ok := m.replaced[id]
	if ok {
		return o, nil
	}
	return m.restore(ctx, id, pack.Hint{})
}

// restore returns an object of the destination. If that is damaged, it stores the
// source's copy with the hint. If there is none, it fails with the destination's error.
func (m *mender) restore(ctx context.Context, id objects.ID, hint pack.Hint) (pack.Object, error) {
	o, damage := m.tx.Get(ctx, id)
	if !errors.Is(damage, ErrCorrupt) {
		if m.restored[id] {
			m.mends++
		}
		return o, damage
	}
	o, err := m.src.objects.Get(ctx, id)
	if errors.Is(err, ErrCorrupt) || err == nil && o.ID() != id {
		return pack.Object{}, damage
	} else if err != nil {
		return pack.Object{}, err
	}
	return o, m.putAgain(ctx, o, hint)
}

// putAgain stores an object that the destination links to, and has lost.
func (m *mender) putAgain(ctx context.Context, o pack.Object, hint pack.Hint) error {
	id, err := m.tx.Put(ctx, o, hint)
	m.restored[id] = true
	m.mends++
	return err
}

// once runs mend for an object that several branches may share, until it succeeds.
func (m *mender) once(id objects.ID, mend func() error) error {
	mended, known := m.whole[id]
	if known {
		if mended {
			m.mends++
		}
		return nil
	}
	before := m.mends
	if err := mend(); err != nil {
		return err
	}
	m.whole[id] = m.mends > before
	return nil
}

// mendLeaf mends an object without links, or a state and all of its pieces.
func (m *mender) mendLeaf(ctx context.Context, id objects.ID, hint pack.Hint) error {
	return m.once(id, func() error {
		o, err := m.restore(ctx, id, hint)
		if err != nil || o.Kind != schema.KindState {
			return err
		}
		parts := restorer{m, pack.Hint{Spare: hint.Spare}}
		checker := statetree.Checker{Nodes: parts, Once: m.once, Piece: func(piece objects.ID) error {
			return m.once(piece, func() error {
				_, err := parts.Get(ctx, piece)
				return err
			})
		}}
		return checker.Check(ctx, id, o)
	})
}

// A restorer gets objects of the destination, and restores them with a hint if need be.
type restorer struct {
	mender *mender
	hint   pack.Hint
}

func (r restorer) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	return r.mender.restore(ctx, id, r.hint)
}

func (m *mender) mendAll(ctx context.Context) error {
	v, err := m.surveyAndReplace(ctx)
	if err != nil {
		return err
	}
	for _, t := range v.trees {
		if len(m.options.Names) > 0 && m.sources[t.Identity] == nil {
			continue
		}
		if err := m.mendRecording(ctx, t, v.damage); err != nil {
			return err
		}
	}
	for _, d := range v.damage {
		if d.Name.Branch == "" && (len(m.options.Names) == 0 || slices.ContainsFunc(m.options.Names, func(n Name) bool { return n.Recording == d.Name.Recording })) {
			m.giveUp(d)
		}
	}
	return m.mendSettings(ctx)
}

// insistOnCommit guards some ref if the change is empty, which it is when only names
// or settings were mended, or nothing was. There are still packs to list or to mark.
func (m *mender) insistOnCommit(ctx context.Context) {
	for ref, err := range refs.ListPastDamage(ctx, m.tx, m.root, "") {
		if len(m.change.updates) > 0 {
			return
		}
		if err == nil {
			m.change.set(ref.Name, ref.ID, ref.ID)
		}
	}
}

func (m *mender) mendSettings(ctx context.Context) error {
	for ref, err := range refs.ListPastDamage(ctx, m, m.root, schema.SettingRefs) {
		if errors.Is(err, ErrCorrupt) {
			continue // the survey has met that page
		} else if err != nil {
			return err
		}
		if err := m.damage.note(m.dst, Name{}, m.mendLeaf(ctx, ref.ID, pack.Hint{})); err != nil {
			return err
		}
	}
	return nil
}

// mendRecording mends a tree, and those of the unreadable descriptions that are its branches'.
func (m *mender) mendRecording(ctx context.Context, t *tree, unreadable LeftOut) error {
	updates, before := len(m.change.updates), m.mends
	// What the whole recording stands on counts for each of its branches.
	lost := m.mendHeader(ctx, t)
	if lost != nil && !errors.Is(lost, ErrCorrupt) {
		return lost
	}
	_, replaced := m.replaced[t.object]
	mended := m.mends > before || replaced || m.restored[t.object]
	for _, b := range t.branches {
		before, changed := m.mends, b.clone()
		left, err := m.mendBranch(ctx, m.dst.historyOf(m, t.recording, t.header, changed))
		if err != nil {
			return err
		}
		touched := mended || m.mends > before || m.restored[b.object]
		if touched {
			if err := m.keep(ctx, b, changed); err != nil {
				return err
			}
		}
		if lost != nil {
			left = m.dst.damageTo(b.name, lost)
		}
		if left != nil {
			m.giveUp(left)
		} else if touched {
			m.results = append(m.results, SyncedBranch{From: b.name, To: b.name, Result: SyncRepaired})
		}
	}
	if err := m.replaceBranches(ctx, t, unreadable); err != nil {
		return err
	}
	if replaced {
		if err := t.put(ctx, m.tx, m.change); err != nil {
			return err
		}
	}
	// Refs on a page that stays lost can be neither moved nor guarded.
	err := m.requireReadablePages(ctx, m.change.updates[updates:])
	if errors.Is(err, ErrCorrupt) {
		m.change.updates, err = m.change.updates[:updates], nil
	}
	return err
}

func (m *mender) mendHeader(ctx context.Context, t *tree) error {
	return m.once(t.HeaderID, func() error {
		head, err := m.Get(ctx, t.HeaderID)
		if err != nil {
			return err
		}
		for _, id := range head.Links {
			if err := m.mendLeaf(ctx, id, pack.Hint{}); err != nil {
				return fmt.Errorf("the start state: %w", err)
			}
		}
		return nil
	})
}

// keep adds to the change a branch that was mended, which may have left it as it was.
func (m *mender) keep(ctx context.Context, b, mended *branch) error {
	if maps.Equal(b.Links, mended.Links) {
		b.guard(m.change)
		return nil
	}
	*b = *mended
	return b.put(ctx, m.tx, m.change)
}

// giveUp reports damage that the source cannot mend.
func (m *mender) giveUp(d *DamageError) {
	left := *d
	left.Err = fmt.Errorf("%s cannot supply it: %w", m.src.at, d.Err)
	m.damage = append(m.damage, &left)
	if d.Name != (Name{}) {
		m.results = append(m.results, SyncedBranch{From: d.Name, To: d.Name, Result: SyncDamaged, Damage: &left})
	}
}
