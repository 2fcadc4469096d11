package arena

import (
	"image"
	"strconv"
)

type colour struct{ r, g, b uint8 }

var (
	floorColour = colour{16, 20, 36}
	gridColour  = colour{25, 31, 54}
	panelColour = colour{8, 10, 20}
	white       = colour{236, 242, 255}
	grey        = colour{118, 130, 164}
	slate       = colour{62, 72, 104}
	cyan        = colour{64, 208, 240}
	gold        = colour{255, 204, 64}
	amber       = colour{200, 132, 24}
	green       = colour{88, 224, 136}
	red         = colour{244, 72, 88}
	orange      = colour{255, 152, 72}
)

// Picture draws the game as it is now. Nothing is drawn unless it is called.
func (m *Machine) Picture() *image.RGBA {
	if m.picture == nil {
		m.picture = image.NewRGBA(image.Rect(0, 0, Width, Height))
	}
	c, w := canvas{m.picture}, &m.world
	w.load(&m.ram)
	if w.frame == 0 {
		c.fill(0, 0, Width, Height, colour{})
		return m.picture
	}
	c.fill(0, top, Width, Height-top, floorColour)
	for at := 0; at < Width; at += 32 {
		c.fill(at, top, 1, Height-top, gridColour)
		c.fill(0, top+at, Width, 1, gridColour)
	}
	c.rays(&m.rays)
	for i := w.count - 1; i > 0; i-- {
		c.body(&w.bodies[i], w.frame)
	}
	c.player(w)
	c.panel(w)
	return m.picture
}

type canvas struct{ *image.RGBA }

func (c canvas) rays(rs *rays) {
	if len(rs.all) > int(sight) {
		r := rs.all[sight]
		for d := int64(14 * pixel); d < r.length; d += 6 * pixel {
			c.disc(rs.at(r, d), pixel*3/4, amber, 140)
		}
	}
	for _, h := range rs.hits {
		if h.ray != sight && h.kind == Mine {
			for d := int64(12 * pixel); d < h.distance; d += 3 * pixel {
				c.disc(rs.at(rs.all[h.ray], d), pixel*3/4, red, 170)
			}
		}
	}
}

func (c canvas) body(b *body, frame uint64) {
	// Bodies fade in their last quarter of a second.
	at, r, alpha := b.at, b.radius(), min(int64(b.life)*16, opaque)
	shine := at.sub(vec{r / 4, r / 4})
	switch b.kind {
	case Coin:
		c.disc(at, r+3*pixel, gold, alpha/8)
		c.disc(at, r, amber, alpha)
		c.disc(at, r-pixel, gold, alpha)
		c.disc(shine, r/4, white, alpha)
	case Heart:
		c.disc(at, r+3*pixel, green, alpha/8)
		c.disc(at.add(vec{-r / 2, -r / 4}), r*3/5, green, alpha)
		c.disc(at.add(vec{r / 2, -r / 4}), r*3/5, green, alpha)
		c.disc(at.add(vec{0, r / 4}), r*3/5, green, alpha)
		c.disc(at.add(vec{0, r * 3 / 4}), r/4, green, alpha)
	case Mine:
		c.disc(at, r+4*pixel, red, alpha/8)
		for _, way := range compass {
			c.disc(at.add(way.times(r)), pixel*3/2, red, alpha)
		}
		c.disc(at, r-pixel, red, alpha)
		c.disc(at, r/2, panelColour, alpha)
		c.disc(at, r/4, orange, alpha*int64(frame/16%2))
	case Rock:
		c.disc(at, r, slate, alpha)
		c.disc(at.sub(vec{pixel, pixel}), r-2*pixel, grey, alpha/2)
		c.disc(shine, r/4, slate, alpha)
		c.disc(at.add(vec{r / 3, r / 5}), r/6, slate, alpha)
	case Shot:
		c.disc(at.sub(b.velocity), r*3/4, cyan, alpha/2)
		c.disc(at, r, white, alpha)
	default:
		c.disc(at, r*3/2, orange, alpha)
	}
}

func (c canvas) player(w *world) {
	p := w.player()
	r := p.radius()
	for i := int64(1); i <= 4; i++ {
		c.disc(p.at.sub(p.velocity.scale(2*i, 1)), r-i*pixel, cyan, 64-12*i)
	}
	c.disc(p.at, r+4*pixel, white, 2*int64(min(w.shield, shieldFrames)))
	c.disc(p.at, r, cyan, opaque)
	c.disc(p.at.add(compass[w.facing].times(r*3/8)), r/2, white, opaque)
	c.disc(p.at.add(compass[w.facing].times(r/2)), r/4, panelColour, opaque)
}

func (c canvas) panel(w *world) {
	c.fill(0, 0, Width, top-1, panelColour)
	c.fill(0, top-1, Width, 1, slate)
	bar := green
	if w.health <= 2*mineDamage {
		bar = red
	}
	c.fill(6, 4, MaxHealth, 7, gridColour)
	c.fill(6, 4, w.health, 7, bar)
	c.number(Width/2+32, w.score, gold)
	c.number(Width-4, w.best, grey)
}

// digits are 3 dots by 5: an octal digit for each row, from the top.
var digits = [10]uint16{
	0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71122, 0o75757, 0o75717,
}

// number writes n in the panel, ending at right.
func (c canvas) number(right int, n uint32, ink colour) {
	text := strconv.FormatUint(uint64(n), 10)
	for i := range len(text) {
		x := right - 8*(len(text)-i)
		for dot := range 15 {
			if digits[text[i]-'0']>>(14-dot)&1 != 0 {
				c.fill(x+dot%3*2, 3+dot/3*2, 2, 2, ink)
			}
		}
	}
}

func (c canvas) fill(x, y, width, height int, ink colour) {
	r := image.Rect(x, y, x+width, y+height).Intersect(c.Rect)
	if r.Empty() {
		return
	}
	first := c.Pix[c.PixOffset(r.Min.X, r.Min.Y):][:4*r.Dx()]
	for i := 0; i < len(first); i += 4 {
		first[i], first[i+1], first[i+2], first[i+3] = ink.r, ink.g, ink.b, 255
	}
	for row := r.Min.Y + 1; row < r.Max.Y; row++ {
		copy(c.Pix[c.PixOffset(r.Min.X, row):], first)
	}
}

const opaque = 256

// disc blends in a circle with a soft edge one pixel wide.
func (c canvas) disc(centre vec, radius int64, ink colour, alpha int64) {
	if alpha == 0 {
		return
	}
	inner, outer := radius-pixel/2, radius+pixel/2
	for y := max((centre.y-outer)/pixel, 0); y <= min((centre.y+outer)/pixel, Height-1); y++ {
		for x := max((centre.x-outer)/pixel, 0); x <= min((centre.x+outer)/pixel, Width-1); x++ {
			d := vec{x*pixel + pixel/2, y*pixel + pixel/2}.sub(centre)
			cover := clamp(alpha*(outer*outer-d.dot(d))/(outer*outer-inner*inner), 0, alpha)
			dot := c.Pix[c.PixOffset(int(x), int(y)):][:3]
			for i, v := range [3]uint8{ink.r, ink.g, ink.b} {
				dot[i] = uint8((int64(dot[i])*(opaque-cover) + int64(v)*cover) / opaque)
			}
		}
	}
}
