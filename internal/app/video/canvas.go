package video

import (
	"image"
	"math"
)

// A shape is the size of a video's pictures, and of the screen that they fill.
type shape struct {
	size image.Point
	// aspect is the screen's width over its height, or 0 if pixels are square.
	aspect float64
}

// pixelAspect returns a pixel's width over its height.
func (s shape) pixelAspect() float64 {
	ratio := s.aspect * float64(s.size.Y) / float64(s.size.X)
	if !(ratio > 0) || math.Abs(ratio-1) < 0.005 {
		return 1
	}
	return ratio
}

// squarer returns the shape with its pixels doubled, in one direction, until they
// are as square as that makes them. A player that ignores the aspect is then not far out.
func (s shape) squarer() shape {
	for s.pixelAspect() > math.Sqrt2 && s.size.X < maxSide {
		s.size.X *= 2
	}
	for s.pixelAspect() < 1/math.Sqrt2 && s.size.Y < maxSide {
		s.size.Y *= 2
	}
	return s
}

// holding returns the smallest shape that holds s and other.
func (s shape) holding(other shape) shape {
	s.size = image.Pt(max(s.size.X, other.size.X, 1), max(s.size.Y, other.size.Y, 1))
	if other.aspect > 1.005*s.aspect {
		s.aspect = other.aspect
	}
	return s
}

// A canvas brings pictures to one shape.
type canvas struct {
	*image.RGBA
	shape shape
}

func newCanvas(s shape) *canvas { return &canvas{image.NewRGBA(image.Rectangle{Max: s.size}), s} }

// fit returns the picture at the canvas's size, in rows without gaps. A smaller
// one is stretched by whole numbers, as a screen stretches a coarser mode, and
// centred on black. Only where that would change its aspect is it stretched across
// by a fraction. The result is valid while the picture is, until the next call.
func (c *canvas) fit(picture *image.RGBA, aspect float64) *image.RGBA {
	if picture.Rect.Empty() {
		clear(c.Pix)
		return c.RGBA
	}
	from, to := picture.Rect.Size(), c.Rect.Size()
	down := max(to.Y/from.Y, 1)
	wide, height := from.X*max(to.X/from.X, 1), min(from.Y*down, to.Y)
	right := min(aspect*float64(height)/c.shape.pixelAspect(), float64(to.X))
	if aspect > 0 && math.Abs(right/float64(wide)-1) > 0.08 {
		wide = max(int(math.Round(right)), 1)
	}
	if picture.Rect == c.Rect && wide == to.X && picture.Stride == c.Stride && len(picture.Pix) == len(c.Pix) {
		return picture
	}
	clear(c.Pix)
	width := min(wide, to.X)
	for y := range height {
		src := picture.Pix[picture.PixOffset(picture.Rect.Min.X, picture.Rect.Min.Y+y/down):]
		dst := c.Pix[c.PixOffset((to.X-width)/2, (to.Y-height)/2+y):]
		for x := range width {
			*(*[4]byte)(dst[4*x:]) = [4]byte(src[4*(x*from.X/wide):])
		}
	}
	return c.RGBA
}
