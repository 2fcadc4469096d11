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

// A draft is a block as its Writer sees it: open to more members, then sealed.
type draft struct {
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

func (d *draft) sealedLeaf() bool { return d.open == nil && d.series.tier >= leaf }

// cost is the most that reading d will ever weigh.
func (d *draft) cost() int {
	if d.open != nil {
		return d.limit
	}
	return d.weight
}

// estimate guesses an open block's stored size. It measures again whenever the
// block has grown by half, unless the block is small beside those sealed.
func (d *draft) estimate(sealed, sealedWeight int) int {
	if d.weight > d.triedWeight*3/2+1024 && d.weight > sealedWeight/8 {
		if stored, err := d.open.appendTo(nil, quick); err == nil {
			d.triedWeight, d.triedSize = d.weight, len(stored)
		}
	}
	if d.triedWeight == 0 {
		return share(sealed+1, 0, d.weight, sealedWeight+2) // a half, at first
	}
	return share(d.triedSize, 0, d.weight, d.triedWeight)
}

func (w *Writer) openIn(l series) *draft {
	for _, d := range w.open {
		if d.series == l {
			return d
		}
	}
	return nil
}

// draftFor returns the open block that is to take an object, sealing and opening as needed.
func (w *Writer) draftFor(p plan, weight int) (*draft, error) {
	d := w.openIn(p.series)
	allowance, join := w.blockAllowance(p.series, p.base, weight, p.budget)
	if !join {
		if d == nil && len(w.open) == maxOpenBlocks {
			d = w.open[0]
		}
		if d != nil {
			if err := w.seal(d); err != nil {
				return nil, err
			}
			allowance, _ = w.blockAllowance(p.series, p.base, weight, p.budget)
		}
		d = &draft{series: p.series, open: new(block), limit: allowance}
	}
	d.limit = min(d.limit, allowance)
	w.unlist(d)
	w.open = append(w.open, d)
	return d, nil
}

func (w *Writer) unlist(d *draft) {
	w.open = slices.DeleteFunc(w.open, func(other *draft) bool { return other == d })
}

func (w *Writer) compressor() *compressor {
	if w.options.Best {
		return tightest
	}
	return quick
}

func (w *Writer) seal(d *draft) error {
	b := d.open
	if w.options.Best && d.series.tier == leaf {
		var err error
		if b, err = w.tabulate(b); err != nil {
			return err
		}
	}
	data, err := b.appendTo(w.data, w.compressor())
	if err != nil {
		return err
	}
	d.where = extent{len(w.data), len(data) - len(w.data)}
	w.data = data
	w.sealedWeight += d.weight
	last := d.open.members[len(d.open.members)-1]
	whole, before := last.ends.total()+len(d.open.members), 0
	for i, m := range d.open.members {
		after := m.ends.total() + i + 1
		w.entries[m.ordinal].stored = share(d.where.size, before, after, whole)
		before = after
	}
	// What compresses well is quick to decompress.
	d.weight = min(d.weight, d.weight/4+d.where.size*5/2+2*len(b.ops)+4*len(b.loans)+memberWeight*len(b.members))
	if d.series.tier != loose {
		w.chains.cache.put(partKey{w.chains.owner, d.where}, d.open)
	}
	d.open = nil
	w.unlist(d)
	return nil
}

func (e streamEnds) total() int { return e.links + e.ops + e.bytes + e.loans }
