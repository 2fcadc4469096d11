package pack

import (
	"github.com/zeebo/xxh3"
)

// Pieces of a large body come by the thousand and are read all together. Nearly all
// resemble nothing but their own last version, so the search that suits states is
// wasted on them. A piece is stored whole, or as a delta from that version, which is
// found by the hint or by the bytes at either of its edges.
const (
	edgeSize = 64
	// pieceBlockLimit makes a read of many whole pieces take few blocks.
	pieceBlockLimit = 64 << 10
	// pieceBudget is that of a piece's chain. Pieces that change together share its blocks.
	pieceBudget = 4 << 20
)

// edgesOf returns the hashes of a piece's first and last bytes, but for empty memory.
func edgesOf(body []byte) (edges []uint64) {
	n := min(edgeSize, len(body))
	for _, edge := range [][]byte{body[:n], body[len(body)-n:]} {
		if contentOf(edge) > edgeSize/2 {
			edges = append(edges, xxh3.Hash(edge))
		}
	}
	return edges
}

// planPiece is plan for an object with [Hint.Piece].
func (w *Writer) planPiece(body []byte, h Hint) (plan, error) {
	whole := plan{
		lineage: lineage{base: none, family: len(w.entries)},
		series:  series{spare: h.Spare, vital: h.Vital, piece: true},
		delta:   literal(body),
	}
	content := contentOf(body)
	if content < len(body)/2 {
		w.best.Diff(nil, body) // which leaves out the zeros
		whole.delta = w.best
	}
	s := search{Writer: w, plan: whole, target: body}
	s.series.tier, s.budget = twig, pieceBudget
	fits := func(base, weight int) bool {
		allowance, _ := w.blockAllowance(s.series, base, weight+memberWeight, s.budget)
		return allowance > 0
	}
	lightest := weigh(whole.delta) * 3 / 4
	for _, base := range w.earlierVersions(body, h) {
		if !fits(base, 0) {
			base = w.entries[base].family // the chain is full, so another starts at its root
		}
		weight, err := s.try(base)
		if err != nil {
			return whole, err
		}
		if weight < lightest && fits(base, weight) {
			s.base, s.family, s.depth = base, w.entries[base].family, w.entries[base].depth+1
			s.delta = w.trial
			return s.plan, nil
		}
	}
	return whole, nil
}

// earlierVersions lists the pieces that the next object may have replaced, likeliest
// first, and notes that object's edges.
func (w *Writer) earlierVersions(body []byte, h Hint) (list []int) {
	add := func(ordinal int, known bool) {
		if known && w.entries[ordinal].block.series.piece {
			list = w.withBase(list, ordinal, h.Spare)
		}
	}
	for _, id := range h.Like {
		ordinal, known := w.ordinals[id]
		add(ordinal, known)
	}
	if w.pieceByEdge == nil {
		w.pieceByEdge = map[uint64]int{}
	}
	edges := edgesOf(body)
	for _, edge := range edges {
		ordinal, known := w.pieceByEdge[edge]
		add(ordinal, known)
	}
	for _, edge := range edges {
		w.pieceByEdge[edge] = len(w.entries)
	}
	return list
}
