package pack

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/reel/reel/internal/storage/delta"
)

const (
	// minBorrower is the fewest new bytes that are searched for loans.
	minBorrower = 2 << 10
	// minLoan is the shortest stretch that is worth taking from the compressor.
	minLoan = 96
	// A block is worth decoding if it lends one part in so many of its cost.
	lendingRatio = 16

	// One offset in landmarkSpacing, chosen by the bytes there, is remembered or looked up.
	landmarkSpacing = 16
	landmarkSize    = 16
	maxLandmarks    = 1 << 17
)

// A lendable remembers where the Writer has stored bytes that may be lent.
type lendable map[uint32]location

// A location is an offset in the new bytes that are stored with an object.
type location struct{ ordinal, offset int32 }

// landmarks yields offsets in b with a hash of the bytes there. Equal stretches
// have the same landmarks wherever they lie. Repeated words have none, since
// they compress to less than a loan.
func landmarks(b []byte) iter.Seq2[int, uint32] {
	return func(yield func(int, uint32) bool) {
		for i := 0; i+landmarkSize <= len(b); i++ {
			first := binary.LittleEndian.Uint64(b[i:])
			h := first * 0x9e3779b97f4a7c15
			if h >= 1<<64/landmarkSpacing {
				continue
			}
			second := binary.LittleEndian.Uint64(b[i+8:])
			if first != second && !yield(i, uint32((h+second)*0xd6e8feb86659fd93>>32)) {
				return
			}
			i += landmarkSpacing / 4 // or a short pattern could be all landmarks
		}
	}
}

// add offers the bytes that are stored with an object.
func (s *lendable) add(ordinal int, stored []byte) {
	if *s == nil || len(*s) > maxLandmarks {
		*s = lendable{}
	}
	for offset, h := range landmarks(stored) {
		if len(*s) > 2*maxLandmarks {
			return
		}
		(*s)[h] = location{int32(ordinal), int32(offset)}
	}
}

// A lead is a place where a delta's bytes are probably stored already.
type lead struct {
	at int
	location
}

// leads looks up the new bytes of the object at an ordinal.
func (w *Writer) leads(fresh []byte, ordinal int, spare bool) (leads []lead) {
	if len(fresh) < minBorrower || len(w.lendable) == 0 {
		return nil
	}
	for at, h := range landmarks(fresh) {
		if l, ok := w.lendable[h]; ok && int(l.ordinal) < ordinal && w.canBe(int(l.ordinal), spare) {
			leads = append(leads, lead{at, l})
		}
	}
	return leads
}

// An offer is about how many bytes a block could lend.
type offer struct {
	block *writerBlock
	bytes int
}

// offers sums leads by block, with the most bytes for their cost first.
func (w *Writer) offers(leads []lead) (offers []offer) {
	for _, l := range leads {
		d := w.entries[l.ordinal].block
		i := slices.IndexFunc(offers, func(o offer) bool { return o.block == d })
		if i < 0 {
			i, offers = len(offers), append(offers, offer{block: d})
		}
		offers[i].bytes += landmarkSpacing
	}
	yield := func(o offer) float64 { return float64(o.bytes) / float64(o.block.cost()+blockWeight) }
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(yield(b), yield(a)) })
	return offers
}

// lendersFor returns the blocks that a plan may borrow from: those that its
// chain reads anyway, and the most rewarding others that its budget allows.
func (w *Writer) lendersFor(p plan, leads []lead) []*writerBlock {
	limit := p.budget
	if p.series.tier == trunk {
		limit = trunkBudget(p.budget)
	}
	lenders, own, open := slices.Clone(p.lenders), weigh(p.delta), w.openIn(p.series)
	if open != nil {
		own += open.weight
	}
	for _, o := range w.offers(leads) {
		if !slices.Contains(lenders, o.block) {
			before, after := w.readCost(p.base, lenders, open), w.readCost(p.base, append(lenders, o.block), open)
			rewarding := o.bytes*lendingRatio >= o.block.cost()+blockWeight
			affordable := after-o.bytes <= max(before, limit-own)
			if len(lenders) == maxLenders || !w.onChain(p.base, o.block) && (!rewarding || !affordable) {
				continue
			}
			lenders = append(lenders, o.block)
		}
		own -= o.bytes
	}
	return lenders
}

// borrow takes out of d the bytes that are stored in the given blocks.
func (w *Writer) borrow(d delta.Delta, leads []lead, lenders []*writerBlock) (delta.Delta, []loan, error) {
	var own []byte
	var loans []loan
	done := 0
	for _, l := range leads {
		if l.at < done || !slices.Contains(lenders, w.entries[l.ordinal].block) {
			continue
		}
		s, err := w.slot(int(l.ordinal))
		if err != nil {
			return d, nil, err
		}
		lent := s.storedDelta().Bytes
		start, from := l.at, int(l.offset)
		for start > done && from > 0 && d.Bytes[start-1] == lent[from-1] {
			start, from = start-1, from-1
		}
		if size := delta.CommonPrefix(d.Bytes[start:], lent[from:]); size >= minLoan {
			loans = append(loans, loan{start - done, int(l.ordinal), from, size})
			own, done = append(own, d.Bytes[done:start]...), start+size
		}
	}
	if len(loans) > 0 {
		d.Bytes = slices.Concat(own, d.Bytes[done:])
	}
	return d, loans, nil
}

// takeLoans moves what it can of a plan's new bytes into loans.
func (w *Writer) takeLoans(p *plan) (err error) {
	if p.base != none {
		p.lenders = w.entries[p.base].lenders
	}
	if p.series.tier != trunk && p.series.tier != leaf {
		return nil
	}
	leads := w.leads(p.delta.Bytes, len(w.entries), p.series.spare)
	if len(leads) == 0 {
		return nil
	}
	if p.delta, p.loans, err = w.borrow(p.delta, leads, w.lendersFor(*p, leads)); err != nil {
		return err
	}
	for _, l := range p.loans {
		if d := w.entries[l.lender].block; !slices.Contains(p.lenders, d) {
			p.lenders = append(slices.Clip(p.lenders), d)
		}
	}
	return nil
}
