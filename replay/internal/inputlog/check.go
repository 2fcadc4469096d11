package inputlog

import (
	"image"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
)

// A check is the low 16 bits of an XXH3 hash of a frame. Checks are stored in
// rows, so the ways to make them are part of the format.

// CheckOfChecksum returns the check of a frame that a machine sums up itself.
func CheckOfChecksum(sum uint64) uint16 { return uint16(xxh3.HashSeed(nil, sum)) }

// CheckOfRAM returns the check of a frame's RAM.
func CheckOfRAM(ram []emu.Region) uint16 {
	var sum uint64
	for _, region := range ram {
		sum = sum*31 + xxh3.Hash(region.Data)
	}
	return uint16(sum)
}

// CheckOfPicture returns the check of a frame's picture.
func CheckOfPicture(picture *image.RGBA) uint16 {
	var sum uint64
	bounds := picture.Bounds()
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		sum = sum*31 + xxh3.Hash(picture.Pix[picture.PixOffset(bounds.Min.X, y):][:4*bounds.Dx()])
	}
	return uint16(sum)
}

// CheckOfSnapshot returns the check of a frame's snapshot.
func CheckOfSnapshot(state []byte) uint16 { return uint16(xxh3.Hash(state)) }
