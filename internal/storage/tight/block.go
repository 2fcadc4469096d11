package tight

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/huff0"
)

// The types of a block, and of its section of literals.
const (
	typeRaw        = 0
	typeCompressed = 2
	typeTreeless   = 3 // literals in the last block's Huffman code
)

// A blockWriter writes the blocks of one frame. It keeps what a decoder
// remembers from one to the next.
type blockWriter struct {
	repeats repeats
	tables  [fields]distribution // the last block's
	huffman huff0.Scratch

	// Reused from one block to the next.
	literals []byte
	codes    [][fields]code
}

func (w *blockWriter) start() {
	w.repeats, w.tables, w.huffman.Reuse = firstRepeats, [fields]distribution{}, huff0.ReusePolicyNone
}

// append appends b, compressed unless that is no shorter.
func (w *blockWriter) append(dst []byte, b block, last bool) []byte {
	const headerSize = 3
	repeatsBefore, tablesBefore := w.repeats, w.tables
	w.literals, w.codes = w.literals[:0], w.codes[:0]
	rest := b.content
	for _, s := range b.sequences {
		w.literals = append(w.literals, rest[:s.literals]...)
		w.codes = append(w.codes, w.repeats.encode(s))
		rest = rest[s.literals+s.length:]
	}
	w.literals = append(w.literals, rest...)

	start := len(dst) + headerSize
	dst = w.appendSequences(w.appendLiterals(append(dst, 0, 0, 0)))
	blockType := typeCompressed
	if len(dst)-start >= len(b.content) {
		// The decoder will see none of what was just worked out.
		w.repeats, w.tables, w.huffman.Reuse = repeatsBefore, tablesBefore, huff0.ReusePolicyNone
		dst, blockType = append(dst[:start], b.content...), typeRaw
	}
	header := (len(dst)-start)<<3 | blockType<<1
	if last {
		header |= 1
	}
	dst[start-3], dst[start-2], dst[start-1] = byte(header), byte(header>>8), byte(header>>16)
	return dst
}

func (w *blockWriter) appendLiterals(dst []byte) []byte {
	// The header's format says how wide its two sizes are. All but format 0 mean four streams.
	size := uint64(len(w.literals))
	compress, format, width := huff0.Compress4X, uint64(3), 18
	switch {
	case size < 1<<10:
		compress, format, width = huff0.Compress1X, 0, 10
	case size < 1<<14:
		format, width = 2, 14
	}
	coded, reused, err := compress(w.literals, &w.huffman)
	if err != nil || len(coded) >= len(w.literals) { // they are too few, too varied or all one byte
		w.huffman.Reuse = huff0.ReusePolicyNone
		return append(appendLittle(dst, size<<4|3<<2|typeRaw, 3), w.literals...)
	}
	w.huffman.Reuse = huff0.ReusePolicyAllow
	header := uint64(len(coded))<<(4+width) | size<<4 | format<<2
	if reused {
		header |= typeTreeless
	} else {
		header |= typeCompressed
	}
	return append(appendLittle(dst, header, (4+2*width)/8), coded...)
}

// appendLittle appends the low size bytes of v, least first.
func appendLittle(dst []byte, v uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, v)[:len(dst)+size]
}

func (w *blockWriter) appendSequences(dst []byte) []byte {
	switch n := len(w.codes); {
	case n == 0:
		return append(dst, 0)
	case n < 0x80:
		dst = append(dst, byte(n))
	case n < 0x7f00:
		dst = append(dst, 0x80|byte(n>>8), byte(n))
	default:
		dst = appendLittle(append(dst, 0xff), uint64(n-0x7f00), 2)
	}

	modes := len(dst)
	dst = append(dst, 0)
	var coders [fields]coder
	for field := range coders {
		var counts [maxSymbols]int32
		for i := range w.codes {
			counts[w.codes[i][field].symbol]++
		}
		table := chooseTable(field, counts[:], w.tables[field])
		dst[modes] |= table.mode << (6 - 2*field)
		dst = append(dst, table.description...)
		w.tables[field], coders[field] = table.distribution, newCoder(table.distribution)
	}

	// The decoder reads these bits from the end.
	out := bitWriter{bytes: dst}
	for _, codes := range slices.Backward(w.codes) {
		for _, field := range [...]int{offsetField, lengthField, literalsField} {
			coders[field].encode(&out, codes[field].symbol)
		}
		for _, field := range [...]int{literalsField, lengthField, offsetField} {
			out.write(codes[field].extra, int(codes[field].width))
		}
	}
	for _, field := range [...]int{lengthField, offsetField, literalsField} {
		coders[field].finish(&out)
	}
	out.write(1, 1)
	return out.finish()
}

// A bitWriter appends bits to bytes, from each byte's lowest.
type bitWriter struct {
	bytes   []byte
	pending uint64
	count   int
}

// write appends the low width bits of v.
func (w *bitWriter) write(v uint32, width int) {
	w.pending |= uint64(v) & (1<<width - 1) << w.count
	for w.count += width; w.count >= 8; w.count -= 8 {
		w.bytes = append(w.bytes, byte(w.pending))
		w.pending >>= 8
	}
}

// finish fills the last byte with zeros.
func (w *bitWriter) finish() []byte {
	w.write(0, -w.count&7)
	return w.bytes
}
