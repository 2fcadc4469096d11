package tight

import "math"

// A price is a length in 256ths of a bit.
type price = int32

const bitPrice = 256

// log2 returns the logarithm of n, which is at least 1, as a price. It is within
// a hundredth of a bit, and the same on every processor.
func log2(n int32) price {
	float := math.Float32bits(float32(n))
	fraction := price(float >> 15 & 0xff)
	bulge := fraction * (bitPrice - fraction) * 89 >> 16 // of the curve over its chord
	return (price(float>>23)-127)*bitPrice + fraction + bulge
}

// A tally prices symbols by how often each was used lately.
type tally struct {
	counts   [256]int32 // none is 0
	logs     [256]price
	symbols  int
	total    int32
	logTotal price
	memory   int32 // the total at which the counts are halved
}

func (t *tally) start(symbols int, memory int32) {
	t.symbols, t.memory = symbols, memory
	clear(t.counts[:])
	t.fade()
}

// fade halves the counts.
func (t *tally) fade() {
	t.total = 0
	for symbol, n := range t.counts[:t.symbols] {
		n = n/2 + 1
		t.counts[symbol], t.logs[symbol] = n, log2(n)
		t.total += n
	}
	t.logTotal = log2(t.total)
}

func (t *tally) add(symbol uint8) {
	const step = 2 // so that a symbol seen once is clearly cheaper than one never seen
	t.counts[symbol] += step
	t.total += step
	t.logs[symbol], t.logTotal = log2(t.counts[symbol]), log2(t.total)
	if t.total > t.memory {
		t.fade()
	}
}

func (t *tally) price(symbol uint8) price { return t.logTotal - t.logs[symbol] }

// prices estimates what each part of a sequence will take in the frame.
type prices struct {
	bytes  tally
	fields [fields]tally
}

const (
	// sequencePenalty favours fewer sequences, which are quicker to read.
	sequencePenalty = bitPrice
	// How much the tallies remember: see tally.memory.
	byteMemory  = 8 << 10
	fieldMemory = 4 << 10
)

// guess sets the prices from nothing but a sample of the content.
func (p *prices) guess(sample []byte) {
	p.bytes.start(256, byteMemory)
	for i := 0; i < len(sample); i += 31 {
		p.bytes.add(sample[i])
	}
	for field := range p.fields {
		p.fields[field].start(maxSymbols, fieldMemory)
		for symbol, n := range predefined[field].counts {
			for range n {
				p.fields[field].add(uint8(symbol))
			}
		}
	}
}

// learn counts a sequence that was chosen.
func (p *prices) learn(literals []byte, codes [fields]code) {
	for _, b := range literals {
		p.bytes.add(b)
	}
	for field, c := range codes {
		p.fields[field].add(c.symbol)
	}
}

// literal prices a byte. A Huffman code takes from 1 to 11 bits.
func (p *prices) literal(b byte) price { return min(max(p.bytes.price(b), bitPrice), 11*bitPrice) }

func (p *prices) field(field int, c code) price {
	return p.fields[field].price(c.symbol) + price(c.width)*bitPrice
}

// run prices saying how many literals there are.
func (p *prices) run(literals int32) price { return p.field(literalsField, literalsCode(literals)) }

// openRun prices a run that may yet grow. Where matches are nearly always a literal
// apart, a run of none is dear, but that must not count against a path that ends in a match.
func (p *prices) openRun(literals int32) price {
	if literals == 0 {
		return min(p.run(0), p.run(1))
	}
	return p.run(literals)
}
