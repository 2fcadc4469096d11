package tight

// A block is a part of a frame that has entropy tables of its own.
type block struct {
	content   []byte
	sequences []sequence // what they leave at the end of the content is literals
}

// A census counts the symbols in some sequences: those of each field, and then the literal bytes.
type census [fields + 1][256]int32

const (
	// splitPlaces is how many evenly spaced places are tried for one cut.
	splitPlaces = 8
	// blockPrice is what a cut must save beyond its tables, since each block takes time to read.
	blockPrice = 64 * 8 * bitPrice
	// symbolPrice is about what a table takes for each symbol that it has.
	symbolPrice = 4 * bitPrice
	// minSplit is the fewest sequences that are worth cutting in two.
	minSplit = 64
)

// split cuts b where its content changes in kind, as from code to tiles, so much
// that new tables pay for themselves.
func split(b block) []block {
	if len(b.sequences) < minSplit {
		return []block{b}
	}
	// What lies before each place. The last is the end of the sequences.
	type place struct {
		census
		sequences, bytes int
	}
	places := make([]place, 0, splitPlaces)
	var at place
	recent := firstRepeats // wrong for a few sequences at most
	for i := range splitPlaces {
		for ; at.sequences < len(b.sequences)*(i+1)/splitPlaces; at.sequences++ {
			s := b.sequences[at.sequences]
			for field, c := range recent.encode(s) {
				at.census[field][c.symbol]++
			}
			for _, literal := range b.content[at.bytes:][:s.literals] {
				at.census[fields][literal]++
			}
			at.bytes += int(s.literals + s.length)
		}
		places = append(places, at)
	}
	var nothing census
	var cut *place
	cheapest := at.since(&nothing) - blockPrice
	for i := range places[:splitPlaces-1] {
		p := &places[i]
		total := p.since(&nothing) + at.since(&p.census)
		if total < cheapest {
			cut, cheapest = p, total
		}
	}
	if cut == nil {
		return []block{b}
	}
	return append(split(block{b.content[:cut.bytes], b.sequences[:cut.sequences]}),
		split(block{b.content[cut.bytes:], b.sequences[cut.sequences:]})...)
}

// since estimates the price of a block of the symbols that c has beyond an earlier census.
func (c *census) since(earlier *census) (total int) {
	for i := range c {
		var all int32
		for symbol, n := range &c[i] {
			n -= earlier[i][symbol]
			if n > 0 {
				all += n
				total += symbolPrice - int(n)*int(log2(n))
			}
		}
		total += int(all) * int(log2(max(all, 1)))
	}
	return total
}
