package arena

import (
	"math/bits"

	"github.com/reel/reel/emu"
)

// pixel is the unit of length. Lengths are fixed-point numbers with 16 bits of
// fraction, held in 64 bits so that the product of two cannot overflow.
const pixel = 1 << 16

type vec struct{ x, y int64 }

// compass holds unit vectors, clockwise from the right.
var compass = [8]vec{
	{pixel, 0}, {diagonal, diagonal}, {0, pixel}, {-diagonal, diagonal},
	{-pixel, 0}, {-diagonal, -diagonal}, {0, -pixel}, {diagonal, -diagonal},
}

const diagonal = 46341 // pixel / √2

func (v vec) add(u vec) vec            { return vec{v.x + u.x, v.y + u.y} }
func (v vec) sub(u vec) vec            { return vec{v.x - u.x, v.y - u.y} }
func (v vec) dot(u vec) int64          { return v.x*u.x + v.y*u.y }
func (v vec) scale(num, den int64) vec { return vec{v.x * num / den, v.y * num / den} }
func (v vec) times(length int64) vec   { return v.scale(length, pixel) }

func (v vec) point() emu.Point { return emu.Point{X: float64(v.x) / pixel, Y: float64(v.y) / pixel} }

// polar returns v's direction and length. A zero vector points right.
func (v vec) polar() (unit vec, length int64) {
	length = sqrt(v.dot(v))
	if length == 0 {
		return compass[0], 0
	}
	return v.scale(pixel, length), length
}

// sqrt returns the square root of n, rounded down.
func sqrt(n int64) int64 {
	if n <= 0 {
		return 0
	}
	root := int64(1) << ((bits.Len64(uint64(n)) + 1) / 2)
	for {
		next := (root + n/root) / 2
		if next >= root {
			return root
		}
		root = next
	}
}

func clamp(v, low, high int64) int64 { return min(max(v, low), high) }
