package video

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/lzw"
	"encoding/binary"
	"image"
	"math"
	"math/bits"
	"os"
	"slices"

	"github.com/reel/reel/emu"
)

const (
	// tick is the shortest delay that players honour, in hundredths of a second.
	// Browsers show a picture with a shorter one for a tenth.
	tick     = 2
	maxDelay = math.MaxUint16
	// unchanged stands for a pixel that the picture before has right.
	unchanged colour = 1 << 24
)

var le = binary.LittleEndian

// A gifEncoder writes each picture as it comes, which image/gif cannot: only
// the part that changed, with a palette of its own.
type gifEncoder struct {
	file  *os.File
	out   *bufio.Writer
	scale int

	clock clock
	shown *image.RGBA // nil before the first picture
	// pending is the last image block. It waits to learn how long it is shown.
	pending     []byte
	transparent byte  // its index of unchanged pixels
	since       int64 // when it appears, in hundredths

	pixels     []colour
	palette    palette
	compressor lzw.Writer
	compressed bytes.Buffer
}

func newGIF(path string, s shape, scale int) (*gifEncoder, error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	g := &gifEncoder{file: f, out: bufio.NewWriter(f), scale: scale}
	const deepColour, loopForEver = 0x70, "\x21\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"
	header := append(appendPoint([]byte("GIF89a"), s.size.Mul(scale)), deepColour, 0, aspectByte(s.pixelAspect()))
	_, err = g.out.Write(append(header, loopForEver...))
	return g, err
}

func appendPoint(dst []byte, p image.Point) []byte {
	return le.AppendUint16(le.AppendUint16(dst, uint16(p.X)), uint16(p.Y))
}

// aspectByte returns a pixel's aspect as the header has it, with 0 for a square one.
func aspectByte(ratio float64) byte {
	if ratio == 1 {
		return 0
	}
	return byte(min(max(math.Round(ratio*64-15), 1), math.MaxUint8))
}

// now returns when the next frame begins, in hundredths, to the nearest multiple of step.
func (g *gifEncoder) now(step int64) int64 {
	return int64(math.Round(g.clock.seconds()*100/float64(step))) * step
}

func (g *gifEncoder) add(picture *image.RGBA, rate emu.Rate) error {
	begins := g.now(tick)
	g.clock.tick(rate)
	ends := g.now(tick)
	if g.shown != nil && (begins == ends || begins == g.since) {
		return nil // it falls between two ticks
	}
	area := picture.Rect
	if g.shown != nil {
		area = changed(g.shown, picture)
		if area.Empty() {
			return nil
		}
	}
	if err := g.flush(begins); err != nil {
		return err
	}
	return g.encode(picture, area)
}

// changed returns the smallest rectangle outside which two pictures are equal.
func changed(a, b *image.RGBA) (area image.Rectangle) {
	for y := range a.Rect.Dy() {
		p, q := a.Pix[y*a.Stride:][:a.Stride], b.Pix[y*b.Stride:][:b.Stride]
		if bytes.Equal(p, q) {
			continue
		}
		first, last := 0, len(p)-1
		for p[first] == q[first] {
			first++
		}
		for p[last] == q[last] {
			last--
		}
		area = area.Union(image.Rect(first/4, y, last/4+1, y+1))
	}
	return area
}

// encode makes the pending block of an area of the picture.
func (g *gifEncoder) encode(picture *image.RGBA, area image.Rectangle) error {
	g.pixels = g.pixels[:0]
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for at := picture.PixOffset(area.Min.X, y); at < picture.PixOffset(area.Max.X, y); at += 4 {
			c := colourAt(picture.Pix[at:])
			if g.shown != nil && c == colourAt(g.shown.Pix[at:]) {
				c = unchanged
			}
			g.pixels = append(g.pixels, c)
		}
	}
	if g.shown == nil {
		g.shown = image.NewRGBA(picture.Rect)
	}
	copy(g.shown.Pix, picture.Pix)

	colours, indexes := g.palette.reduce(g.pixels)
	g.transparent = byte(len(colours))
	depth := max(bits.Len(uint(len(colours))), 2)
	const imageBlock, ownPalette = 0x2c, 0x80
	block := appendPoint(appendPoint(append(g.pending[:0], imageBlock), area.Min.Mul(g.scale)), area.Size().Mul(g.scale))
	block = append(block, ownPalette|byte(depth-1))
	for _, c := range colours {
		block = append(block, c.channel(0), c.channel(1), c.channel(2))
	}
	block = append(block, make([]byte, 3*(1<<depth-len(colours)))...)
	if err := g.compress(indexes, area.Dx(), depth); err != nil {
		return err
	}
	block = append(block, byte(depth))
	for part := range slices.Chunk(g.compressed.Bytes(), math.MaxUint8) {
		block = append(append(block, byte(len(part))), part...)
	}
	g.pending = append(block, 0)
	return nil
}

func (g *gifEncoder) compress(indexes []byte, width, depth int) error {
	g.compressed.Reset()
	g.compressor.Reset(&g.compressed, lzw.LSB, depth)
	wide := make([]byte, width*g.scale)
	for row := range slices.Chunk(indexes, width) {
		if g.scale > 1 {
			for x := range wide {
				wide[x] = row[x/g.scale]
			}
			row = wide
		}
		for range g.scale {
			if _, err := g.compressor.Write(row); err != nil {
				return err
			}
		}
	}
	return g.compressor.Close()
}

// flush writes the pending block, to be shown until a time. A wait too long for
// one delay repeats it.
func (g *gifEncoder) flush(until int64) error {
	for g.since < until {
		delay := until - g.since
		if delay > maxDelay {
			delay = maxDelay - tick
		}
		const keepAndSeeThrough = 1<<2 | 1
		control := append(le.AppendUint16([]byte{0x21, 0xf9, 4, keepAndSeeThrough}, uint16(delay)), g.transparent, 0)
		if _, err := g.out.Write(append(control, g.pending...)); err != nil {
			return err
		}
		g.since += delay
	}
	return nil
}

func (g *gifEncoder) finish() error {
	const trailer = 0x3b
	return cmp.Or(g.flush(max(g.now(1), g.since+tick)), g.out.WriteByte(trailer), g.out.Flush(), g.file.Close())
}

func (g *gifEncoder) close() { _ = g.file.Close() } // finish has reported what matters
