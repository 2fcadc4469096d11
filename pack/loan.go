package pack

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/wire"
)

// A loan is a stretch of a delta's new bytes that is stored with an earlier
// object, its lender. A game loads the same tiles, code and music again and
// again, long after they have left any state that could be a base.
//
// Only bytes that the lender stores itself are lent, so a loan costs a read one
// block and never that block's chain.
type loan struct {
	after  int // of the borrower's own bytes, since the loan before
	lender int // its ordinal
	offset int // in the lender's own bytes
	size   int
}

// maxLenders bounds the blocks that one chain of deltas borrows from.
const maxLenders = 64

// appendLoans encodes the loans of the object at an ordinal. Most take up where
// the one before left off, but for the few bytes that differed.
func appendLoans(dst []byte, ordinal int, loans []loan) []byte {
	end := 0
	for _, l := range loans {
		dst = binary.AppendVarint(appendNumbers(dst, l.after, l.size, ordinal-l.lender-1), int64(l.offset-l.after-end))
		end = l.offset + l.size
	}
	return dst
}

// takeLoan decodes the loan that follows last.
func takeLoan(f *wire.Reader, ordinal int, last loan) loan {
	l := loan{after: f.Number(MaxBody), size: f.Number(MaxBody), lender: ordinal - 1 - f.Number(ordinal-1)}
	step := f.Number(math.MaxInt)
	l.offset = last.offset + last.size + l.after + (step>>1 ^ -(step & 1))
	return l
}

// A redeemer puts deltas together again, for one chain. It keeps the blocks
// that they borrow from, so that each is decoded once whatever the cache holds.
type redeemer struct {
	slot    func(ordinal int) (slot, error)
	lenders []*block
	held    int64
	bytes   []byte
}

// delta returns the whole delta of s, which is valid until the next call.
func (r *redeemer) delta(s slot) (delta.Delta, error) {
	d, m := s.storedDelta(), s.member()
	f := wire.NewReader(s.loans[s.starts().loans:m.ends.loans])
	if !f.More() {
		return d, nil
	}
	own, whole := d.Bytes, r.bytes[:0]
	for l := (loan{}); f.More(); {
		l = takeLoan(f, m.ordinal, l)
		if f.Err() != nil || l.after > len(own) || l.size > m.size-len(whole)-l.after {
			return d, corrupt("malformed loan")
		}
		lent, err := r.lent(l.lender)
		if err != nil {
			return d, fmt.Errorf("its lender, number %d: %w", l.lender, err)
		}
		if l.offset < 0 || l.size > len(lent)-l.offset {
			return d, corrupt("a loan from outside its lender")
		}
		whole, own = append(append(whole, own[:l.after]...), lent[l.offset:][:l.size]...), own[l.after:]
	}
	r.bytes = append(whole, own...)
	d.Bytes = r.bytes
	return d, nil
}

// lent returns the new bytes that are stored with an object.
func (r *redeemer) lent(ordinal int) ([]byte, error) {
	for _, b := range slices.Backward(r.lenders) {
		if s, ok := b.find(ordinal); ok {
			return s.storedDelta().Bytes, nil
		}
	}
	s, err := r.slot(ordinal)
	if err != nil {
		return nil, err
	}
	r.lenders = append(r.lenders, s.block)
	r.held += int64(s.footprint())
	if len(r.lenders) > maxLenders || r.held > maxChainBytes {
		return nil, corrupt("a chain that borrows from over %d blocks or %d bytes", maxLenders, int64(maxChainBytes))
	}
	return s.storedDelta().Bytes, nil
}

// reset lets go of the blocks, for another chain.
func (r *redeemer) reset(slot func(ordinal int) (slot, error)) {
	*r = redeemer{slot: slot, bytes: r.bytes}
}
