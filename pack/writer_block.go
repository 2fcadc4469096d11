package pack

import (
	"slices"

	"github.com/reel/reel/internal/storage/delta"
)

const (
	// membersPerBlock bounds what one damaged block takes with it, where deltas are tiny.
	membersPerBlock = 384
	maxOpenBlocks   = 12
)

// A writerBlock is a block as its Writer sees it: open to more members, then sealed.
type writerBlock struct {
	series series
	open   *block // nil once sealed
	where  extent // once sealed
	weight int    // the cost of reading it, see weigh
	limit  int    // the most it may come to weigh

	// Its weight and compressed size when estimate last tried compressing it.
	triedWeight, triedSize int
}

// weigh estimates the cost of decompressing and applying d. The unit is one
// new byte, which takes about a nanosecond.
func weigh(d delta.Delta) int { return len(d.Bytes) + 3*len(d.Ops) }

// weighLoans estimates the cost of copying what is borrowed.
func weighLoans(loans []loan) (weight int) {
	for _, l := range loans {
		weight += 32 + l.size/16
	}
	return weight
}

// What a member and a block weigh over and above their deltas.
const (
	memberWeight = 32
	blockWeight  = 16 << 10
)

func (wb *writerBlock) sealedLeaf() bool { return wb.open == nil && wb.series.tier >= leaf }

// cost is the most that reading wb will ever weigh.
func (wb *writerBlock) cost() int {
	if wb.open != nil {
		return wb.limit
	}
	return wb.weight
}

// estimate guesses an open block's stored size. It measures again whenever the
// block has grown by half, unless the block is small beside those sealed.
func (wb *writerBlock) estimate(sealed, sealedWeight int) int {
	if wb.weight > wb.triedWeight*3/2+1024 && wb.weight > sealedWeight/8 {
		if stored, err := wb.open.appendTo(nil, quick); err == nil {
			wb.triedWeight, wb.triedSize = wb.weight, len(stored)
		}
	}
	if wb.triedWeight == 0 {
		return share(sealed+1, 0, wb.weight, sealedWeight+2) // a half, at first
	}
	return share(wb.triedSize, 0, wb.weight, wb.triedWeight)
}

func (w *Writer) openIn(s series) *writerBlock {
	for _, wb := range w.open {
		if wb.series == s {
			return wb
		}
	}
	return nil
}

// blockFor returns the open block that is to take an object, sealing and opening as needed.
func (w *Writer) blockFor(p plan, weight int) (*writerBlock, error) {
	wb := w.openIn(p.series)
	allowance, join := w.blockAllowance(p.series, p.base, weight, p.budget)
	if !join {
		if wb == nil && len(w.open) == maxOpenBlocks {
			wb = w.open[0]
		}
		if wb != nil {
			if err := w.seal(wb); err != nil {
				return nil, err
			}
			allowance, _ = w.blockAllowance(p.series, p.base, weight, p.budget)
		}
		wb = &writerBlock{series: p.series, open: new(block), limit: allowance}
	}
	wb.limit = min(wb.limit, allowance)
	w.unlist(wb)
	w.open = append(w.open, wb)
	return wb, nil
}

func (w *Writer) unlist(wb *writerBlock) {
	w.open = slices.DeleteFunc(w.open, func(other *writerBlock) bool { return other == wb })
}

func (w *Writer) compressor() *compressor {
	if w.options.Best {
		return tightest
	}
	return quick
}

func (w *Writer) seal(wb *writerBlock) error {
	b := wb.open
	if w.options.Best && wb.series.tier == leaf {
		var err error
		if b, err = w.tabulate(b); err != nil {
			return err
		}
	}
	data, err := b.appendTo(w.data, w.compressor())
	if err != nil {
		return err
	}
	wb.where = extent{len(w.data), len(data) - len(w.data)}
	w.data = data
	w.sealedWeight += wb.weight
	last := wb.open.members[len(wb.open.members)-1]
	whole, before := last.ends.total()+len(wb.open.members), 0
	for i, m := range wb.open.members {
		after := m.ends.total() + i + 1
		w.entries[m.ordinal].stored = share(wb.where.size, before, after, whole)
		before = after
	}
	// What compresses well is quick to decompress.
	wb.weight = min(wb.weight, wb.weight/4+wb.where.size*5/2+2*len(b.ops)+4*len(b.loans)+memberWeight*len(b.members))
	if wb.series.tier != loose {
		w.chains.cache.put(partKey{w.chains.owner, wb.where}, wb.open)
	}
	wb.open = nil
	w.unlist(wb)
	return nil
}

func (e streamEnds) total() int { return e.links + e.ops + e.bytes + e.loans }
