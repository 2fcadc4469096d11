package pack

import "encoding/binary"

// contentOf counts the bytes of a body that do not repeat the word before them.
// That is about what it weighs when stored whole.
func contentOf(body []byte) (n int) {
	var last uint64
	for ; len(body) >= 8; body = body[8:] {
		word := binary.LittleEndian.Uint64(body)
		n += 8 * bit(word != last)
		last = word
	}
	return n
}

// backToTrunk takes a base from the trunk, because the leaf is full, or because the
// change is large and so should be stored once for all later leaves.
func (s *search) backToTrunk() error {
	s.content = contentOf(s.target)
	s.budget = s.budgetFor(s.content, s.pace())
	anchor, tried, err := s.tryAnchors()
	if err != nil || s.placed && tried >= weigh(s.best)/2*3 {
		return err
	}
	// Where most of the state is new, reading the old trunk first would be waste.
	replaced := tried > max(2*novelWeight, s.content/2) && s.chainCost(anchor, nil)+tried > s.content+s.budget/5
	switch {
	case replaced:
		_, err = s.try(none)
		s.keep(none, trunk)
	case !s.placed && tried < max(novelWeight, detourPaces*s.pace()) && s.fits(leaf, anchor, tried):
		s.keep(anchor, leaf)
	case s.fits(trunk, anchor, tried):
		s.keep(anchor, trunk)
	case !s.placed:
		err = s.newTrunk(anchor)
	}
	return err
}

// tryAnchors leaves as the last tried a delta from the trunk: from where the
// nearest state left it, or from an earlier visit to the same scene.
func (s *search) tryAnchors() (anchor, weight int, err error) {
	for anchor = s.nearest; s.entries[anchor].block.series.tier > trunk; {
		anchor = s.entries[anchor].via
	}
	weight, err = s.try(anchor)
	visit, _ := s.nearestIn(s.sketch, s.series.spare, s.likeness.anchors)
	if err != nil || visit == none || visit == anchor {
		return anchor, weight, err
	}
	if tried, err := s.try(visit); err != nil || tried < weight-weight/8 {
		return visit, tried, err
	}
	weight, err = s.try(anchor)
	return anchor, weight, err
}

// newTrunk starts again from low on the full trunk of anchor, or from nothing.
func (s *search) newTrunk(anchor int) error {
	whole, err := s.try(none)
	if err != nil {
		return err
	}
	s.keep(none, trunk)
	for s.entries[anchor].via != none && s.chainCost(anchor, nil) > s.budget/3 {
		anchor = s.entries[anchor].via
	}
	tried, err := s.try(anchor)
	if err == nil && tried < whole/2 && s.fits(trunk, anchor, tried) {
		s.keep(anchor, trunk)
	}
	return err
}
