package tight

import (
	"math"
	"slices"
)

// maxStretch is how far the parser looks ahead before it settles on a path.
const maxStretch = 2048

// A parser chooses sequences. It works on one stretch at a time: it finds the cheapest
// way to reach each position in turn, until it comes to one that no match passes over.
// Every path goes through that one, so the way there is settled, and the prices learn from it.
type parser struct {
	finder    finder
	prices    prices
	repeats   repeats // after the last sequence
	literals  int32   // since the last sequence
	steps     []step  // by position in the stretch
	reach     int32   // the last of the steps that has a price
	sequences []sequence
}

// A step is the end of the cheapest known path to a position.
type step struct {
	price    price // of the whole path, with an estimate for its last run of literals
	match          // that ends here, or of length 0 for a literal
	literals int32 // since the last match
	repeats  repeats
}

// start begins a frame, with the prices as they are.
func (p *parser) start(src []byte) {
	p.finder.start(src)
	p.repeats = firstRepeats
	if p.steps == nil {
		p.steps = make([]step, maxStretch+longMatch+1)
	}
}

// parse returns the sequences for the next part of the content. Bytes after the
// last of them are literals. They are valid until the next call.
func (p *parser) parse(start, end int) []sequence {
	p.sequences, p.literals = p.sequences[:0], 0
	src := p.finder.src[:end]
	for pos := int32(start); int(pos) < end; {
		n, long := p.search(src, pos)
		p.settle(src, pos, n)
		pos += n
		if long.length > 0 {
			p.sequences = append(p.sequences, sequence{p.literals, long.length, long.offset})
			p.learn(src[:pos], p.sequences[len(p.sequences)-1])
			pos += long.length
			p.literals = 0
		}
	}
	return p.sequences
}

// search prices the stretch that begins at start. It returns its length, and the
// long match that follows, if that is what ended it.
func (p *parser) search(src []byte, start int32) (n int32, long match) {
	p.steps[0], p.reach = step{literals: p.literals, repeats: p.repeats}, 0
	for {
		long = p.tryMatches(src, start+n, n)
		if long.length > 0 {
			return n, long
		}
		p.tryLiteral(src[start+n], n)
		n++
		next := &p.steps[n]
		if next.length > 0 {
			before := &p.steps[n-next.length]
			_, next.repeats = before.repeats.use(before.literals, next.offset)
		}
		if n == p.reach && next.length == 0 || n == maxStretch || int(start+n) == len(src) {
			return n, match{}
		}
	}
}

// extend makes room for paths that end as far on as step n.
func (p *parser) extend(n int32) {
	for p.reach < n {
		p.reach++
		p.steps[p.reach].price = math.MaxInt32
	}
}

// tryLiteral goes on from step n with a literal.
func (p *parser) tryLiteral(b byte, n int32) {
	p.extend(n + 1)
	from := &p.steps[n]
	total := from.price + p.prices.literal(b) + p.prices.openRun(from.literals+1) - p.prices.openRun(from.literals)
	if total <= p.steps[n+1].price {
		p.steps[n+1] = step{price: total, literals: from.literals + 1, repeats: from.repeats}
	}
}

// tryMatches goes on from step n, which is at pos, with each match there.
// If one is long, it returns that instead.
func (p *parser) tryMatches(src []byte, pos, n int32) (long match) {
	rest := src[pos:]
	if len(rest) < minMatch {
		return match{}
	}
	from := &p.steps[n]
	covered := int32(minMatch - 1) // the longest match so far, which later ones must beat
	for i, offset := range from.repeats.offered(from.literals) {
		if offset == 0 || offset > pos || src[pos-offset] != rest[0] {
			continue
		}
		m := match{int32(sameUpTo(rest, src[pos-offset:], 0)), offset}
		if m.length >= longMatch {
			return m
		}
		if m.length > covered {
			p.tryLengths(n, m, covered+1, int32(i)+1)
			covered = m.length
		}
	}
	for _, m := range p.finder.find(pos) {
		m.length = min(m.length, int32(len(rest)))
		if m.length == longMatch {
			return match{int32(sameUpTo(rest, src[pos-m.offset:], 0)), m.offset}
		}
		if m.length > covered {
			p.tryLengths(n, m, covered+1, m.offset+int32(len(from.repeats)))
			covered = m.length
		}
	}
	return match{}
}

// tryLengths goes on from step n with m, cut to each length down to shortest.
// Value is how its offset would be stored.
func (p *parser) tryLengths(n int32, m match, shortest, value int32) {
	p.extend(n + m.length)
	from := &p.steps[n]
	fixed := from.price - p.prices.openRun(from.literals) + p.prices.run(from.literals)
	fixed += p.prices.field(offsetField, offsetCode(value)) + sequencePenalty + p.prices.openRun(0)
	for ; m.length >= shortest; m.length-- {
		to := &p.steps[n+m.length]
		total := fixed + p.prices.field(lengthField, lengthCode(m.length))
		if total < to.price {
			to.price, to.match, to.literals = total, m, 0
		}
	}
}

// settle takes the path to step n of the stretch that begins at start.
func (p *parser) settle(src []byte, start, n int32) {
	first := len(p.sequences)
	for at := n; at > 0; {
		m := p.steps[at].match
		at -= max(m.length, 1)
		if m.length > 0 {
			p.sequences = append(p.sequences, sequence{p.steps[at].literals, m.length, m.offset})
		}
	}
	slices.Reverse(p.sequences[first:])
	pos := start - p.literals
	for _, s := range p.sequences[first:] {
		p.learn(src[:pos+s.literals], s)
		pos += s.literals + s.length
	}
	p.literals = p.steps[n].literals
}

// learn moves the repeats and the prices past a sequence whose literals end before.
func (p *parser) learn(before []byte, s sequence) {
	p.prices.learn(before[len(before)-int(s.literals):], p.repeats.encode(s))
}
