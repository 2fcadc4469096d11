package libretro

import (
	"encoding/binary"
	"image"
	"math/bits"
)

type pixelFormat int

// The formats, numbered as libretro numbers them.
const (
	rgb555 pixelFormat = iota
	xrgb8888
	rgb565
)

func (f pixelFormat) size() int {
	if f == xrgb8888 {
		return 4
	}
	return 2
}

// A frame is a picture as the core drew it.
type frame struct {
	pixels               []byte
	width, height, pitch int
	format               pixelFormat
}

// Picture returns what the last Step drew. It is black before the first Step,
// and between a Restore and the next. The image is valid until the next call.
func (m *Machine) Picture() *image.RGBA {
	var f frame
	if m.core != nil {
		f = m.core.frame()
	}
	if f.pixels == nil {
		f.width, f.height = m.timing.width, m.timing.height
	}
	if size := image.Rect(0, 0, f.width, f.height); m.picture == nil || m.picture.Rect != size {
		m.picture = image.NewRGBA(size)
	}
	f.convert(m.picture)
	if f.pixels != nil && m.screenOff() {
		blankScreen(m.picture)
	}
	return m.picture
}

const opaque = 0xff << 24

func (f frame) convert(dst *image.RGBA) {
	for y := range f.height {
		out := dst.Pix[y*dst.Stride:][:4*f.width]
		switch {
		case f.pixels == nil:
			for x := range f.width {
				binary.LittleEndian.PutUint32(out[4*x:], opaque)
			}
		case f.format == xrgb8888:
			convert32(out, f.pixels[y*f.pitch:][:len(out)])
		case f.format == rgb565:
			table565.convert(out, f.pixels[y*f.pitch:][:len(out)/2])
		default:
			table555.convert(out, f.pixels[y*f.pitch:][:len(out)/2])
		}
	}
}

func convert32(out, in []byte) {
	for i := 0; i+4 <= len(in); i += 4 {
		p := binary.NativeEndian.Uint32(in[i : i+4 : i+4])
		binary.LittleEndian.PutUint32(out[i:i+4:i+4], bits.ReverseBytes32(p)>>8|opaque)
	}
}

// A colourTable gives what the low and the high byte of a 16-bit pixel each add to its colour.
type colourTable [2][256]uint32

var table555, table565 = newColourTable(5), newColourTable(6)

func newColourTable(green uint32) *colourTable {
	var t colourTable
	for half := range t {
		for b := range t[half] {
			p := uint32(b) << (8 * half)
			t[half][b] = widen(p>>(5+green), 5) | widen(p>>5, green)<<8 | widen(p, 5)<<16 | opaque
		}
	}
	return &t
}

func (t *colourTable) convert(out, in []byte) {
	for i := 0; i+2 <= len(in); i += 2 {
		p := binary.NativeEndian.Uint16(in[i : i+2 : i+2])
		binary.LittleEndian.PutUint32(out[2*i:2*i+4:2*i+4], t[0][p&0xff]|t[1][p>>8])
	}
}

// widen stretches the low n bits of v to eight, so that full stays full.
func widen(v, n uint32) uint32 {
	v &= 1<<n - 1
	return v<<(8-n) | v>>(2*n-8)
}
