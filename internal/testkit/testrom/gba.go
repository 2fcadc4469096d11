package testrom

import "encoding/binary"

// An armProgram is 32-bit ARM code. Registers are numbers.
type armProgram []uint32

func (p *armProgram) op(instruction uint32) { *p = append(*p, 0xe<<28|instruction) }

// set loads a constant, a byte at a time.
func (p *armProgram) set(r, value uint32) {
	p.op(0x03a00000 | r<<12 | value&0xff)
	for i := uint32(1); i < 4; i++ {
		if b := value >> (8 * i) & 0xff; b != 0 {
			p.op(0x03800000 | r<<16 | r<<12 | (16-4*i)<<8 | b)
		}
	}
}

func (p *armProgram) loadByte(r, base, at uint32)  { p.op(0x05d00000 | base<<16 | r<<12 | at) }
func (p *armProgram) storeByte(r, base, at uint32) { p.op(0x05c00000 | base<<16 | r<<12 | at) }
func (p *armProgram) loadHalf(r, base, at uint32) {
	p.op(0x01d000b0 | base<<16 | r<<12 | at>>4<<8 | at&15)
}
func (p *armProgram) storeHalf(r, base, at uint32) {
	p.op(0x01c000b0 | base<<16 | r<<12 | at>>4<<8 | at&15)
}
func (p *armProgram) increment(r uint32) { p.op(0x02800001 | r<<16 | r<<12) }
func (p *armProgram) invert(r uint32)    { p.op(0x01e00000 | r<<12 | r) }

// add adds other, shifted left, to r.
func (p *armProgram) add(r, other, shift uint32) { p.op(0x00800000 | r<<16 | r<<12 | shift<<7 | other) }

func (p *armProgram) jump(label int) { p.op(0x0a000000 | uint32(label-len(*p)-2)&0xffffff) }

func gba() []byte {
	const a, b, io, ram, palette, battery, keys, fast = 0, 1, 2, 3, 4, 5, 6, 7
	const headerWords = 0xc0 / 4
	var p armProgram
	p.jump(headerWords)
	p = append(p, make([]uint32, headerWords-1)...)
	for _, r := range [][2]uint32{{io, 0x4000000}, {ram, 0x2000000}, {palette, 0x5000000}, {battery, 0xe000000}, {keys, 0x4000130}, {fast, 0x3000000}} {
		p.set(r[0], r[1])
	}
	p.loadByte(a, battery, 0)
	p.increment(a)
	p.storeByte(a, battery, 0)
	p.storeByte(a, ram, Boots)
	// Only the backdrop, a square wave, and a wake-up call at each frame's end.
	for _, w := range [][2]uint32{{0, 0}, {0x84, 0x80}, {0x80, 0x2277}, {0x82, 2}, {0x68, 0xf080}, {0x6c, 0x8600}, {4, 8}} {
		p.set(a, w[1])
		p.storeHalf(a, io, w[0])
	}
	p.set(a, 1)
	p.storeHalf(a, keys, 0x200-0x130)

	frame := len(p)
	p.set(a, 1)
	p.storeHalf(a, keys, 0x202-0x130) // acknowledge the last one
	p.op(0x0f020000)                  // halt
	p.loadByte(a, ram, Frames)
	p.increment(a)
	p.storeByte(a, ram, Frames)
	p.loadHalf(b, keys, 0)
	p.invert(b)
	p.storeByte(b, ram, Pad)
	p.loadHalf(a, ram, Mix)
	p.add(a, a, 2)
	p.add(a, b, 0)
	p.loadByte(b, battery, 1)
	p.add(a, b, 3)
	p.storeHalf(a, ram, Mix)
	p.storeHalf(a, fast, 0)
	p.storeByte(a, battery, 1)
	p.storeHalf(a, palette, 0)
	p.storeByte(a, io, 0x6c)
	p.jump(frame)

	rom := make([]byte, 32<<10)
	for i, instruction := range p {
		binary.LittleEndian.PutUint32(rom[4*i:], instruction)
	}
	copy(rom[0xa0:], "REEL TEST")
	rom[0xb2] = 0x96
	return rom
}
