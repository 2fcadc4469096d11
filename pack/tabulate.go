package pack

import (
	"slices"

	"github.com/reel/reel/internal/storage/delta"
)

// tableTrials are the tables worth trying.
var tableTrials = []tableTrial{
	{oneIn: 32},
	{oneIn: 16, columnPercent: 105},
	{oneIn: 5, columnPercent: 125},
}

// A tableTrial takes the offsets that change in over one member in so many.
type tableTrial struct {
	oneIn int
	// columnPercent is 0 for a table by row. One by column keeps only the offsets
	// whose values take under this share, by column, of what they take by row. It
	// is over 100, since what is left to the deltas needs instructions too.
	columnPercent int
}

const (
	minTableMembers = 16
	maxTableOffset  = 32 << 20 // bounds the memory for counting
	// groupWidth is how many neighbouring columns are kept or left out together.
	groupWidth = 32
)

// tabulate returns the smallest of b and its rewritings with a table.
func (w *Writer) tabulate(b *block) (*block, error) {
	if len(b.members) < minTableMembers || slices.ContainsFunc(b.members, func(m member) bool { return m.base == none }) {
		return b, nil
	}
	changes, err := w.countChanges(b)
	if err != nil {
		return nil, err
	}
	// A table is read whole, so it must not make the block much slower to read.
	maxWidth := 2 * weigh(delta.Delta{Ops: b.ops, Bytes: b.bytes}) / len(b.members)
	var trials []*block
	for _, trial := range tableTrials {
		var offsets []int
		least := len(b.members) / trial.oneIn
		for offset, n := range changes {
			if int(n) > least {
				offsets = append(offsets, offset)
			}
		}
		byColumn := trial.columnPercent > 0
		if byColumn && len(offsets) < 2*maxWidth {
			if offsets, err = w.suitColumns(b, offsets, trial.columnPercent); err != nil {
				return nil, err
			}
		}
		t := tableOf(offsets, byColumn)
		if t.width > 0 && t.width < maxWidth && len(t.spans) <= maxSpans {
			trials = append(trials, &block{table: t})
		}
	}
	if len(trials) == 0 {
		return b, nil
	}
	if err := w.rewrite(b, trials); err != nil {
		return nil, err
	}
	var smallest *block
	var size int
	var stored []byte
	for _, trial := range append(trials, b) {
		if stored, err = trial.appendTo(stored[:0], quick); err != nil {
			return nil, err
		}
		if smallest == nil || len(stored) <= size {
			smallest, size = trial, len(stored)
		}
	}
	return smallest, nil
}

// suitColumns returns the offsets whose values in b compress by column to under a
// percentage of what they do by row. So a game's counters and coordinates can be
// in a table, while its tiles and sound, which recur whole, stay in the deltas.
func (w *Writer) suitColumns(b *block, offsets []int, percent int) (suited []int, err error) {
	all := tableOf(offsets, false)
	for _, m := range b.members {
		if w.scratch, err = w.body(m.ordinal, w.scratch); err != nil {
			return nil, err
		}
		all.appendRow(w.scratch)
	}
	var group table
	var byRow, byColumn []byte
	for first := 0; first < all.width; first += groupWidth {
		group.width, group.rows = min(groupWidth, all.width-first), group.rows[:0]
		for row := range slices.Chunk(all.rows, all.width) {
			group.rows = append(group.rows, row[first:][:group.width]...)
		}
		if byRow, err = quick.appendFrame(byRow[:0], group.rows); err != nil {
			return nil, err
		}
		if byColumn, err = quick.appendFrame(byColumn[:0], group.appendColumns(nil)); err != nil {
			return nil, err
		}
		if 100*len(byColumn) < percent*len(byRow) {
			suited = append(suited, offsets[first:][:group.width]...)
		}
	}
	return suited, nil
}

// countChanges counts, for each offset that all of b's members and their bases
// have, the members that give it a new value. It gives up on data that moves
// about, where an offset means little.
func (w *Writer) countChanges(b *block) ([]uint16, error) {
	moving := 0
	for _, m := range b.members {
		moving += bit(m.moves)
	}
	if moving > len(b.members)/2 && b.members[0].size != b.members[len(b.members)-1].size {
		return nil, nil
	}
	changes := make([]uint16, min(b.members[0].size, maxTableOffset))
	var r redeemer
	for i, m := range b.members {
		r.reset(w.slot)
		d, err := r.delta(slot{b, i})
		if err == nil {
			w.scratch, err = w.body(m.base, w.scratch)
		}
		if err != nil {
			return nil, err
		}
		changes = changes[:min(len(changes), len(w.scratch), m.size)]
		for start, end := range d.Runs() {
			for offset := start; offset < min(end, len(changes)); offset++ {
				changes[offset] += uint16(bit(w.scratch[offset] != d.Bytes[offset-start]))
			}
			d.Bytes = d.Bytes[end-start:]
		}
	}
	return changes, nil
}

// rewrite adds b's members to each trial: a row, and a delta for what is left.
func (w *Writer) rewrite(b *block, trials []*block) error {
	var body, patched []byte
	var rest delta.Delta
	var p patcher
	for i, m := range b.members {
		var err error
		if w.scratch, err = w.body(m.base, w.scratch); err != nil {
			return err
		}
		s := slot{b, i}
		p.reset(w.slot)
		if body, err = s.patch(&p, append(body[:0], w.scratch...), true); err != nil {
			return err
		}
		for _, trial := range trials {
			patched = append(patched[:0], w.scratch...)
			trial.table.appendRow(body)
			trial.table.writeRow(patched, i)
			rest.Diff(patched, body)
			e := &w.entries[m.ordinal]
			var leads []lead
			if len(e.lenders) > 0 {
				leads = w.leads(rest.Bytes, m.ordinal, e.spare)
			}
			d, loans, err := w.borrow(rest, leads, e.lenders)
			if err != nil {
				return err
			}
			trial.add(m.ordinal, m.base, s.encodedLinks(), d, loans)
		}
	}
	return nil
}
