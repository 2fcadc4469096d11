package video

import "image"

// A canvas brings pictures to one size.
type canvas struct{ *image.RGBA }

// fit returns the picture at the canvas's size, in rows without gaps. A smaller
// one is stretched by whole numbers, as a screen stretches a coarser mode, and
// centred on black. The result is valid while the picture is, until the next call.
func (c *canvas) fit(picture *image.RGBA) *image.RGBA {
	if picture.Rect == c.Rect && picture.Stride == c.Stride && len(picture.Pix) == len(c.Pix) {
		return picture
	}
	clear(c.Pix)
	from, to := picture.Rect.Size(), c.Rect.Size()
	if picture.Rect.Empty() {
		return c.RGBA
	}
	across, down := max(to.X/from.X, 1), max(to.Y/from.Y, 1)
	width, height := min(from.X*across, to.X), min(from.Y*down, to.Y)
	for y := range height {
		src := picture.Pix[picture.PixOffset(picture.Rect.Min.X, picture.Rect.Min.Y+y/down):]
		dst := c.Pix[c.PixOffset((to.X-width)/2, (to.Y-height)/2+y):]
		for x := range width {
			*(*[4]byte)(dst[4*x:]) = [4]byte(src[4*(x/across):])
		}
	}
	return c.RGBA
}
