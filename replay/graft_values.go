package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/valuepage"
)

// A branch's values are in two tables, apart from its log so that they change no chunk's ID.
// One lists each page at its first frame. The other keeps the pages' bulks alive, at the same frames.

func readValuePage(ctx context.Context, g refs.Getter, s slot) (*valuePage, error) {
	p, err := schema.Read(ctx, g, s.ID, schema.KindBlob, valuepage.Decode[Frame])
	if err == nil && p.First != s.Frame {
		return nil, fmt.Errorf("%w: the page of values %s is out of place", ErrCorrupt, s.ID)
	}
	return p, err
}

// sheetsOf lays rows out in sheets, starting with open if that is not nil. Totals are those before the rows.
func sheetsOf(open *valueSheet, totals schema.Totals, rows []valueRow) iter.Seq[*valueSheet] {
	return func(yield func(*valueSheet) bool) {
		for _, row := range rows {
			if open != nil && open.Add(row) {
				continue
			}
			if open != nil {
				totals = open.Totals()
				if !yield(open) {
					return
				}
			}
			open = valuepage.NewSheet(row.Frame, totals)
			open.Add(row)
		}
		if open != nil {
			yield(open)
		}
	}
}

// values grafts both tables of values, and the branch's totals.
func (g graft) values(ctx context.Context, b *branch, _ *role) error {
	end := b.End
	// From another store come whole pages, and then the rows of its journals.
	if g.source.store != g.store && (b.object.IsZero() || !g.source.branch.Links[valuesRole.link].IsZero()) {
		if err := g.copyValuePages(ctx, b); err != nil {
			return err
		}
		g.cut, end = g.source.branch.End, g.source.branch.End
	}
	if g.cut < end {
		if err := g.cutValues(ctx, b); err != nil {
			return err
		}
	}
	rows := g.source.unsealedValues(g.cut, g.end)
	if len(rows) == 0 {
		return nil
	}
	open, err := g.reopenValues(ctx, b, rows[0].Frame)
	if err != nil {
		return err
	}
	var added addedValues
	for sheet := range sheetsOf(open, b.Totals, rows) {
		if err := added.put(ctx, g.tx, sheet, nil); err != nil {
			return err
		}
		b.Totals = sheet.Totals()
	}
	return g.spliceValues(ctx, b, added.pages[0].Frame-1, added)
}

// cutValues takes the values after the cut out of a branch. A damaged page at the cut is left out too.
func (g graft) cutValues(ctx context.Context, b *branch) error {
	pages := g.store.table(g.get, b, valuesRole)
	if pages.Root.IsZero() {
		b.Totals = nil
		return nil
	}
	for keep := g.cut; ; {
		last, found, err := pages.Floor(ctx, keep)
		if err != nil {
			return err
		}
		if !found {
			b.Totals = nil
			return g.spliceValues(ctx, b, keep, addedValues{})
		}
		p, sheet, err := g.readSheet(ctx, last, keep)
		if errors.Is(err, ErrCorrupt) {
			g.store.warn("%s goes without its values from frame %d: %v", b.name, last.Frame, err)
			keep = last.Frame - 1
			continue
		}
		if err != nil {
			return err
		}
		var added addedValues
		if p.Last > keep {
			if err := added.put(ctx, g.tx, sheet, p); err != nil {
				return err
			}
			keep = p.First - 1
		}
		b.Totals = sheet.Totals()
		return g.spliceValues(ctx, b, keep, added)
	}
}

// reopenValues returns the branch's last page for more rows from a frame on, or nil if they begin
// a page. A fork leaves its parent's alone, and so costs only its own values.
func (g graft) reopenValues(ctx context.Context, b *branch, frame Frame) (*valueSheet, error) {
	last, found, err := g.store.table(g.get, b, valuesRole).Floor(ctx, g.cut)
	if err != nil || !found || last.Frame <= b.Fork || !valuepage.SameStretch(last.Frame, frame) {
		return nil, err
	}
	_, sheet, err := g.readSheet(ctx, last, g.cut)
	return sheet, unlessDamage(err)
}

func (g graft) readSheet(ctx context.Context, s slot, upTo Frame) (*valuePage, *valueSheet, error) {
	p, err := readValuePage(ctx, g.get, s)
	var bulk []byte
	if err == nil && !p.Bulk.IsZero() {
		bulk, err = schema.ReadBlob(ctx, g.get, p.Bulk)
	}
	if err != nil {
		return nil, nil, err
	}
	sheet, err := p.SheetUpTo(upTo, bulk)
	return p, sheet, err
}

// addedValues are the new slots of both tables.
type addedValues struct{ pages, bulks []slot }

// put stores a sheet. CutFrom is as for [valuepage.Sheet.Page].
func (a *addedValues) put(ctx context.Context, tx *objects.Tx, sheet *valueSheet, cutFrom *valuePage) error {
	p, bulk := sheet.Page(cutFrom)
	if bulk != nil {
		if _, err := schema.PutBlob(ctx, tx, bulk); err != nil {
			return err
		}
	}
	if !p.Bulk.IsZero() {
		a.bulks = append(a.bulks, frametable.At(p.First, p.Bulk))
	}
	id, err := schema.PutBlob(ctx, tx, p.Encode().Body)
	a.pages = append(a.pages, frametable.At(p.First, id))
	return err
}

// spliceValues gives both tables their slots up to a frame, and then the added ones.
func (g graft) spliceValues(ctx context.Context, b *branch, keep Frame, added addedValues) error {
	if err := g.spliceTable(ctx, b, valuesRole, keep, added.pages); err != nil {
		return err
	}
	return g.spliceTable(ctx, b, valueBulkRole, keep, added.bulks)
}

func (g graft) spliceTable(ctx context.Context, b *branch, r *role, keep Frame, added []slot) error {
	t := g.store.table(g.get, b, r)
	last, _, err := t.Floor(ctx, schema.LastFrame)
	if err == nil && last.Frame <= keep && len(added) == 0 {
		return nil
	}
	root, err := t.Splice(ctx, g.tx, r.leafBits, keep, added)
	b.Link(r.link, root)
	return err
}

// copyValuePages gives a branch the sealed values of its copy in another store. One that the
// destination had keeps its own up to the source's page at the cut. A new one keeps only what is
// the same, since the relative that it is grafted onto may have other values for the same entries.
func (g graft) copyValuePages(ctx context.Context, b *branch) error {
	var from Frame
	if !b.object.IsZero() {
		atCut, _, err := g.source.table(valuesRole).Floor(ctx, g.cut+1)
		if unlessDamage(err) != nil {
			return err
		}
		from = atCut.Frame
	}
	for _, r := range []*role{valuesRole, valueBulkRole} {
		if err := g.copyTableFrom(ctx, b, r, from); err != nil {
			return err
		}
	}
	b.Totals = g.source.branch.Totals
	return nil
}

// copyTableFrom makes a table of blobs the same as the source's from a frame on.
func (g graft) copyTableFrom(ctx context.Context, b *branch, r *role, from Frame) error {
	own := g.store.table(g.get, b, r)
	if own.Root == g.source.branch.Links[r.link] {
		return nil
	}
	var slots []slot
	for k, err := range g.source.itemsFrom(ctx, r, from) {
		var had slot
		if err == nil {
			had, _, err = own.Floor(ctx, k.frame)
		}
		if err == nil && had.ID != k.id {
			_, err = r.copy(g, ctx, r, k, objects.ID{})
		}
		switch {
		case errors.Is(err, ErrCorrupt) && g.skipped != nil:
			g.skipped(g.source.branch.name, r, k.frame, err)
		case err != nil:
			return fmt.Errorf("copy the values at frame %d of %s: %w", k.frame, g.source.branch.name, err)
		default:
			slots = append(slots, frametable.At(k.frame, k.id))
		}
	}
	return g.spliceTable(ctx, b, r, from-1, slots)
}

// trimValues keeps the pages that can be read whole, and cuts them where the log now ends.
func (v *salvage) trimValues(ctx context.Context, h *History, m *trimmed, r *role) error {
	if h.branch.Links[r.link].IsZero() {
		return nil
	}
	g := graft{store: v.store, tx: v.tx, get: v.tx, source: h, cut: m.End, end: m.End}
	var kept addedValues
	for s, err := range h.table(r).From(ctx, 0) {
		if s.Frame > m.End {
			break
		}
		var p *valuePage
		if err == nil {
			p, _, err = g.readSheet(ctx, s, m.End)
		}
		if errors.Is(err, ErrCorrupt) {
			m.lost = append(m.lost, Problem{What: r.what, From: s.Frame, To: s.Frame, Err: err})
			continue
		}
		if err != nil {
			return err
		}
		kept.pages = append(kept.pages, s)
		if !p.Bulk.IsZero() {
			kept.bulks = append(kept.bulks, frametable.At(s.Frame, p.Bulk))
		}
	}
	m.Link(valuesRole.link, objects.ID{})
	m.Link(valueBulkRole.link, objects.ID{})
	if err := g.spliceValues(ctx, m.branch, 0, kept); err != nil || m.End == h.branch.End {
		return err
	}
	return g.cutValues(ctx, m.branch)
}
