package video

import (
	"cmp"
	"slices"
)

// maxColours leaves one index for unchanged pixels.
const maxColours = 255

// A colour is red, green and blue, from the lowest byte up.
type colour uint32

func colourAt(pixel []byte) colour { return colour(le.Uint32(pixel)) & 0xffffff }

func (c colour) channel(i int) byte { return byte(c >> (8 * i)) }

// A shade is a colour that a picture has, and in how many pixels.
type shade struct {
	colour
	count int64
}

// A palette holds the buffers that reduce uses again.
type palette struct {
	slot    map[colour]int
	shades  []shade
	indexes []byte
}

// reduce returns at most maxColours colours, and an index for each pixel; that
// of an unchanged pixel is the number of colours. Pixels with few enough
// colours, as most consoles' are, keep them exactly.
func (p *palette) reduce(pixels []colour) ([]colour, []byte) {
	if p.slot == nil {
		p.slot = map[colour]int{}
	}
	clear(p.slot)
	p.shades = p.shades[:0]
	last, at := unchanged, 0
	for _, c := range pixels {
		if c == unchanged {
			continue
		}
		if c != last {
			var known bool
			at, known = p.slot[c]
			if !known {
				at, p.shades = len(p.shades), append(p.shades, shade{colour: c})
				p.slot[c] = at
			}
			last = c
		}
		p.shades[at].count++
	}
	var colours []colour
	for i, group := range groupShades(p.shades) {
		colours = append(colours, group.mean)
		for _, s := range group.shades {
			p.slot[s.colour] = i
		}
	}
	p.indexes, last = p.indexes[:0], unchanged
	for _, c := range pixels {
		if c == unchanged {
			p.indexes = append(p.indexes, byte(len(colours)))
			continue
		}
		if c != last {
			last, at = c, p.slot[c]
		}
		p.indexes = append(p.indexes, byte(at))
	}
	return colours, p.indexes
}

// A group is shades that become one colour.
type group struct {
	shades []shade
	mean   colour
	// widest is the channel in which the mean is furthest off, by a squared
	// error of spread over all the pixels.
	widest int
	spread int64
}

func newGroup(shades []shade) group {
	g := group{shades: shades}
	for i := range 3 {
		var pixels, sum, squares int64
		for _, s := range shades {
			v := int64(s.channel(i))
			pixels, sum, squares = pixels+s.count, sum+v*s.count, squares+v*v*s.count
		}
		mean := (sum + pixels/2) / pixels
		g.mean |= colour(mean) << (8 * i)
		if spread := squares - 2*mean*sum + mean*mean*pixels; spread > g.spread {
			g.widest, g.spread = i, spread
		}
	}
	return g
}

// groupShades keeps halving the group that is furthest off. It reorders shades.
func groupShades(shades []shade) (groups []group) {
	if len(shades) <= maxColours {
		for i, s := range shades {
			groups = append(groups, group{shades: shades[i : i+1], mean: s.colour})
		}
		return groups
	}
	for groups = []group{newGroup(shades)}; len(groups) < maxColours; {
		worst := 0
		for i, g := range groups {
			if g.spread > groups[worst].spread {
				worst = i
			}
		}
		g := groups[worst]
		slices.SortFunc(g.shades, func(a, b shade) int { return cmp.Compare(a.channel(g.widest), b.channel(g.widest)) })
		cut := slices.IndexFunc(g.shades, func(s shade) bool { return s.channel(g.widest) >= g.mean.channel(g.widest) })
		if cut == 0 {
			cut = slices.IndexFunc(g.shades, func(s shade) bool { return s.channel(g.widest) > g.mean.channel(g.widest) })
		}
		groups[worst] = newGroup(g.shades[:cut])
		groups = append(groups, newGroup(g.shades[cut:]))
	}
	return groups
}
