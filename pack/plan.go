package pack

import (
	"github.com/reel/reel/internal/storage/delta"
)

// A lineage is what planning needs to know of an object's ancestry.
type lineage struct {
	base    int
	via     int            // the nearest ancestor in another block, or none
	family  int            // see series
	depth   int            // the number of its ancestors
	content int            // see contentOf; measured at large changes only
	lenders []*writerBlock // the blocks that it and they borrow from; shared, so never changed
	steps   [3]int32       // the weights of the latest changes, newest first
}

// pace is the weight of an ordinary change, as against a scene being loaded.
func (l lineage) pace() int { return int(min(l.steps[0], l.steps[1], l.steps[2])) }

// A plan says how to store one object.
type plan struct {
	lineage
	series series
	delta  delta.Delta
	loans  []loan
	budget int // the most that its chain's blocks may weigh
}

const (
	// minStateSize is the least that is taken for a state without a hint that it is one.
	minStateSize = 4 << 10
	// slightSize bounds the body of an object that is mostly links.
	slightSize = 1 << 10
	// tinyWeight is that of a delta between near copies.
	tinyWeight = 64
	// A change is novel, as when a scene loads, if it weighs both of these.
	novelWeight = 8 << 10
	novelPaces  = 4
	// detourPaces is how many ordinary changes a delta may weigh, to stay off the trunk.
	detourPaces = 5
)

// plan chooses an object's base and series. The delta is valid until the next call.
func (w *Writer) plan(body []byte, t traits, h Hint) (plan, error) {
	if h.Piece && !t.structural() {
		return w.planPiece(body, h)
	}
	ordinal := len(w.entries)
	p := plan{lineage: lineage{base: none, family: ordinal}, series: series{spare: t.spare, vital: h.Vital}}
	if t.structural() || !t.spare && len(body) < minStateSize && len(h.Like) == 0 {
		p.delta, p.series.slight = literal(body), t.structural() && (h.Vital || len(body) < slightSize)
		return p, nil
	}
	sketch := sketchOf(body)
	s := search{Writer: w, plan: p, target: body, sketch: &sketch}
	if err := s.run(w.candidates(t, h.Like, &sketch)); err != nil {
		return p, err
	}
	s.delta = w.best
	w.likeness.added(ordinal, &sketch, s.series.tier <= trunk)
	return s.plan, nil
}

// literal is the delta that is nothing but body.
func literal(body []byte) delta.Delta {
	if len(body) == 0 {
		return delta.Delta{}
	}
	return delta.Delta{Size: len(body), Ops: appendNumbers(nil, 0, len(body)<<1), Bytes: body}
}

// A search improves a plan. The plan's delta is in the Writer's best.
type search struct {
	*Writer
	plan
	target  []byte
	tried   []byte // the base of the last try
	sketch  *sketch
	placed  bool // whether the plan is within its budget
	nearest int  // the most alike of those tried, within budget or not
}

// try makes a delta from an earlier object, or from none, and returns its weight.
func (s *search) try(base int) (weight int, err error) {
	s.tried = nil
	if base != none {
		at, err := s.slot(base)
		if err != nil {
			return 0, err
		}
		if s.tried, err = s.chains.peek(at); err != nil {
			return 0, err
		}
	}
	s.trial.Diff(s.tried, s.target)
	return weigh(s.trial), nil
}

// keep adopts the delta last tried.
func (s *search) keep(base int, t tier) {
	s.best, s.trial = s.trial, s.best
	s.base, s.series = base, s.seriesOf(t)
	s.depth = 0
	if base != none {
		s.depth = s.entries[base].depth + 1
	}
}

func (s *search) seriesOf(t tier) series {
	if t == loose {
		return series{spare: s.series.spare, vital: s.series.vital}
	}
	return series{tier: t, spare: s.series.spare, vital: s.series.vital, family: s.family}
}

func (s *search) fits(t tier, base, weight int) bool {
	allowance, _ := s.blockAllowance(s.seriesOf(t), base, weight+memberWeight, s.budget)
	return allowance > 0
}

// run plans from candidate bases, of which the first is taken as the state before.
func (s *search) run(candidates []int) error {
	if len(candidates) == 0 {
		return s.alone()
	}
	before := candidates[0]
	step, err := s.try(before)
	if err != nil {
		return err
	}
	related := sameLayout(s.tried, s.target)
	s.follow(before, step)
	s.keep(before, leaf)
	// A run that parts from its near copy should not go on needing that one's blocks.
	s.placed = s.entries[before].block.series.tier != twig && s.fits(leaf, before, step)
	s.nearest = before

	if !s.isOrdinary(step) || s.options.Best {
		nearest, _ := s.nearestIn(s.sketch, s.series.spare, s.likeness.anchors, s.likeness.recent)
		candidates = s.withBase(candidates, nearest, s.series.spare)
	}
	features := featuresOf(s.best, s.target)
	if err := s.compare(s.rivals(candidates, &features, s.series.spare), step); err != nil || s.series.tier == twig {
		return err
	}
	s.likeness.changed(len(s.entries), before, &features)

	weight := weigh(s.best)
	if !related && weight >= len(s.target)/16 {
		whole, err := s.try(none)
		if err != nil {
			return err
		}
		if weight >= whole-whole/10 {
			return s.alone()
		}
	}
	switch {
	case s.placed && weight < max(novelWeight, novelPaces*s.pace()):
		return nil
	case !s.placed && weight < tinyWeight && s.fits(twig, before, weight):
		s.series = s.seriesOf(twig)
		return nil
	}
	return s.backToTrunk()
}

// isOrdinary reports whether the plan fits, and the change from the state before is a usual one.
func (s *search) isOrdinary(step int) bool { return s.placed && step < novelPaces*s.pace() }

// compare tries other bases than the state before, whose delta weighed step.
func (s *search) compare(rivals []rival, step int) error {
	lightest := step
	for _, r := range rivals {
		weight := weigh(s.best)
		if !r.nearCopy && (s.isOrdinary(step) && !s.options.Best || !s.fits(leaf, r.ordinal, weight/2)) {
			continue
		}
		tried, err := s.try(r.ordinal)
		if err != nil {
			return err
		}
		if tried < lightest/2 && s.entries[r.ordinal].family != s.family {
			s.follow(r.ordinal, tried) // the state before was another game's
		}
		// One more block to read takes more than an ordinary saving to justify.
		if tried >= tinyWeight && weight-tried < novelWeight && s.entries[r.ordinal].block.sealedLeaf() {
			continue
		}
		fits := s.fits(leaf, r.ordinal, tried)
		if tried < step/8 && (tried < tinyWeight || !fits) && s.fits(twig, r.ordinal, tried) {
			s.keep(r.ordinal, twig)
			return nil
		}
		if tried < lightest/2 {
			s.nearest, lightest = r.ordinal, tried
		}
		// Deltas from the state before resemble each other, so a rival must win clearly.
		better := tried < weight-weight/10 || !s.placed && tried < detourPaces*step
		if better && fits {
			s.keep(r.ordinal, leaf)
			s.placed = true
		}
	}
	return nil
}

// follow takes up the lineage of the state before.
func (s *search) follow(before, step int) {
	e := &s.entries[before]
	s.family = e.family
	s.steps = [3]int32{int32(min(step, maxBudget)), e.steps[0], e.steps[1]}
	s.content = e.content
	s.budget = s.budgetFor(s.content, s.pace())
	if s.series.spare && !e.spare && e.block.open != nil {
		// A start state's block must leave room for the keyframes that follow from it.
		e.block.limit = min(e.block.limit, max(e.block.weight, s.budget/4))
	}
}

// alone stores the object with no base, as the start of a family.
func (s *search) alone() error {
	s.family, s.steps, s.content = len(s.entries), [3]int32{}, contentOf(s.target)
	_, err := s.try(none)
	s.keep(none, loose)
	return err
}
