package pack

import "math"

// A read decodes every block that its chain of deltas passes through. To bound
// that without storing a whole state in each block, chains are laid out as a
// tree: a slowly growing trunk, with one leaf block at the end of a chain.
//
// For example, with 100 states to a leaf:
//
//	trunk   0 ───────── 101 ───────── 202
//	leaves  └ 1 … 100    └ 102 … 201   └ 203 …
//
// State 150 is read from the trunk's block and from the second leaf alone.
type tier uint8

const (
	loose tier = iota // small objects, and those that resemble nothing
	trunk             // the states that leaves start from
	leaf              // most deltas
	twig              // near copies of a state in any other tier
)

// A series is the blocks that hold one sort of object, such as the leaves of one
// game's keyframes. One of them at most is open.
type series struct {
	tier   tier
	spare  bool
	vital  bool
	piece  bool // see Hint
	slight bool // for the nodes of trees, so that walking one reads no bulk
	family int  // the object that the chain began with, so that games do not mix
}

// Limits on the weight of blocks and of chains: see weigh.
const (
	looseLimit = 16 << 10
	twigLimit  = 32 << 10
	blockLimit = 4 << 20 // any block, unless of a single member

	// A chain's budget is minBudget, unless its states or their changes are so
	// large that too few would fit. The best effort starts from bestBudget.
	minBudget  = 544 << 10
	bestBudget = 816 << 10
	maxBudget  = 64 << 20
	minSteps   = 32
	minWholes  = 4
	// loanAllowance is what the blocks that a chain borrows from may weigh beyond that.
	loanAllowance = 160 << 10

	// A chain may grow by this many deltas for each tier, however light they are.
	depthPerTier = 512
)

// budgetFor returns the most that a chain's blocks may weigh, given the content
// of a whole state and the weight of an ordinary change.
func (w *Writer) budgetFor(content, pace int) int {
	least := minBudget
	if w.options.Best {
		least = bestBudget
	}
	return max(least, minSteps*min(pace, maxBudget/minSteps), minWholes*min(content, math.MaxInt/2/minWholes))
}

// trunkBudget is the part of a budget that may go before the leaf.
func trunkBudget(budget int) int { return budget / 3 * 2 }

// chainCost is the most that reading an object will ever weigh: the weight of each
// block that holds it, one of its bases or one of their lenders. The block except
// is left out, so that the caller can work out how large that one may grow.
func (w *Writer) chainCost(ordinal int, except *writerBlock) int {
	if ordinal == none {
		return 0
	}
	return w.readCost(ordinal, w.entries[ordinal].lenders, except)
}

// readCost is chainCost for a chain with other lenders.
func (w *Writer) readCost(ordinal int, lenders []*writerBlock, except *writerBlock) int {
	cost := 0
	for _, wb := range lenders {
		if wb != except && !w.onChain(ordinal, wb) {
			cost += wb.cost() + blockWeight
		}
	}
	cost = max(0, cost-loanAllowance)
	for ; ordinal != none; ordinal = w.entries[ordinal].via {
		if wb := w.entries[ordinal].block; wb != except {
			cost += wb.cost() + blockWeight
		}
	}
	return cost
}

// onChain reports whether a block holds an object or any of its ancestors.
func (w *Writer) onChain(ordinal int, wb *writerBlock) bool {
	for ordinal != none && w.entries[ordinal].block != wb {
		ordinal = w.entries[ordinal].via
	}
	return ordinal != none
}

// blockAllowance returns the most that a block may weigh if it is to take a delta from
// base, and whether the series's open block can be that block. An allowance of 0
// means that the delta cannot go in that series.
func (w *Writer) blockAllowance(in series, base, weight, budget int) (allowance int, join bool) {
	if base != none && w.entries[base].depth >= int(in.tier)*depthPerTier {
		return 0, false
	}
	within := func(others int) int {
		switch {
		case in.tier == loose && in.piece:
			return pieceBlockLimit
		case in.tier == loose:
			return looseLimit
		case in.tier == twig && (others > budget+twigLimit || weight > twigLimit/4):
			return 0
		case in.tier == twig:
			return twigLimit
		case in.tier == leaf && budget-others >= max(budget/4, weight):
			return min(budget-others, blockLimit)
		case in.tier == trunk && (base == none || others+max(budget/6, weight) <= trunkBudget(budget)):
			return min(budget/6, blockLimit)
		}
		return 0
	}
	wb := w.openIn(in)
	others := w.chainCost(base, wb)
	if wb != nil {
		allowance = min(within(others), wb.limit)
		if wb.weight+weight <= allowance {
			return allowance, true
		}
		if others != w.chainCost(base, nil) {
			others += wb.weight + blockWeight
		}
	}
	return within(others), false
}
