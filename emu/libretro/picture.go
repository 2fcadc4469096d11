package libretro

import (
	"encoding/binary"
	"image"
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
	return m.picture
}

func (f frame) convert(dst *image.RGBA) {
	const opaque = 0xff << 24
	put := binary.LittleEndian.PutUint32
	for y := range f.height {
		out := dst.Pix[y*dst.Stride:][:4*f.width]
		if f.pixels == nil {
			for ; len(out) >= 4; out = out[4:] {
				put(out, opaque)
			}
			continue
		}
		in := f.pixels[y*f.pitch:]
		switch f.format {
		case xrgb8888:
			for ; len(out) >= 4 && len(in) >= 4; out, in = out[4:], in[4:] {
				p := binary.NativeEndian.Uint32(in)
				put(out, p>>16&0xff|p&0xff00|p&0xff<<16|opaque)
			}
		case rgb565:
			for ; len(out) >= 4 && len(in) >= 2; out, in = out[4:], in[2:] {
				p := uint32(binary.NativeEndian.Uint16(in))
				put(out, widen(p>>11, 5)|widen(p>>5, 6)<<8|widen(p, 5)<<16|opaque)
			}
		case rgb555:
			for ; len(out) >= 4 && len(in) >= 2; out, in = out[4:], in[2:] {
				p := uint32(binary.NativeEndian.Uint16(in))
				put(out, widen(p>>10, 5)|widen(p>>5, 5)<<8|widen(p, 5)<<16|opaque)
			}
		}
	}
}

// widen stretches the low bits of v to eight, so that full stays full.
func widen(v, bits uint32) uint32 {
	v &= 1<<bits - 1
	return v<<(8-bits) | v>>(2*bits-8)
}
