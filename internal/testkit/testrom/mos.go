package testrom

import "encoding/binary"

// Opcodes of the 6502, which the SNES's processor also runs when it starts.
const (
	adcZero, adcAbs        = 0x65, 0x6d
	aslA, lsrA, rolZero    = 0x0a, 0x4a, 0x26
	bitAbs                 = 0x2c
	bmi, bne, bpl          = 0x30, 0xd0, 0x10
	clc, cld, sei          = 0x18, 0xd8, 0x78
	dex, inx, tax, txa     = 0xca, 0xe8, 0xaa, 0x8a
	eorZero, oraZero       = 0x45, 0x05
	incZero, incAbs        = 0xe6, 0xee
	jmp, rti, txs          = 0x4c, 0x40, 0x9a
	ldaImm, ldaZero        = 0xa9, 0xa5
	ldaAbs, ldaLong        = 0xad, 0xaf
	ldxImm, ldxZero        = 0xa2, 0xa6
	staZero, staZeroX      = 0x85, 0x95
	staAbs, staAbsX        = 0x8d, 0x9d
	staLong, adcLong, incA = 0x8f, 0x6f, 0x1a
)

// Ports is where the NES game keeps what it read from the two ports: the first
// pad, the second, the third and the fourth.
const Ports = 8

func (p *program) poke(address int, value byte) {
	p.op(ldaImm, value)
	p.abs(staAbs, address)
}

// start6502 sets up the stack and clears the zero page.
func (p *program) start6502() {
	p.op(sei, cld, ldxImm, 0xff, txs, inx, txa)
	loop := p.here()
	p.op(staZeroX, 0, inx)
	p.branch(bne, loop)
}

// mix6502 stirs the accumulator into Mix, and keeps a trail of it in page 2.
func (p *program) mix6502() {
	p.op(clc, adcZero, Mix, staZero, Mix)
	p.op(aslA, adcZero, Mix+1, eorZero, Frames, staZero, Mix+1)
	p.op(ldxZero, Frames)
	p.abs(staAbsX, 0x200)
}

func nes() []byte {
	const mask, status, scroll, address, data, battery = 0x2001, 0x2002, 0x2005, 0x2006, 0x2007, 0x6000
	p := program{origin: 0xc000}
	p.start6502()
	p.poke(0x2000, 0)
	p.abs(incAbs, battery)
	p.abs(ldaAbs, battery)
	p.op(staZero, Boots)
	for range 2 { // the picture unit warms up
		wait := p.here()
		p.abs(bitAbs, status)
		p.branch(bpl, wait)
		p.poke(address, 0x3f) // after a reset, the first try at this is ignored
		p.poke(address, 0x00)
		p.poke(data, 0x21)
	}
	p.poke(0x4015, 0x01) // a square wave
	p.poke(0x4000, 0xbf)
	p.poke(0x4003, 0x01)
	p.poke(mask, 0x0a)
	p.poke(0x2000, 0x80) // interrupt at each frame's end
	idle := p.here()
	p.abs(jmp, idle)

	frame := p.here()
	p.abs(bitAbs, status)
	p.poke(address, 0x3f) // two colours
	p.poke(address, 0x00)
	for _, from := range []byte{Mix, Mix + 1} {
		p.op(ldaZero, from)
		p.abs(staAbs, data)
	}
	p.op(ldaZero, Mix)
	p.abs(staAbs, scroll)
	p.abs(staAbs, scroll)
	p.abs(staAbs, 0x4002)
	p.poke(0x2000, 0x80)
	p.poke(0x4016, 1)
	p.poke(0x4016, 0)
	for player := range 4 {
		p.op(ldxImm, 8)
		bit := p.here()
		p.abs(ldaAbs, 0x4016+player%2)
		p.op(lsrA, rolZero, byte(Ports+player), dex)
		p.branch(bne, bit)
	}
	p.op(incZero, Frames, ldaZero, Ports, staZero, Pad)
	p.op(aslA, adcZero, Ports+1, adcZero, Ports+2, adcZero, Ports+3)
	p.abs(adcAbs, battery+1)
	p.mix6502()
	p.abs(staAbs, battery+1)
	done := p.here()
	p.op(rti)

	const header, code, tiles = 16, 16 << 10, 8 << 10
	rom := make([]byte, header+code+tiles)
	copy(rom, "NES\x1a\x01\x01\x02") // one bank of each, and a battery
	copy(rom[header:], p.code)
	for i, vector := range []int{frame, p.origin, done} {
		binary.LittleEndian.PutUint16(rom[header+code-6+2*i:], uint16(vector))
	}
	for tile := rom[header+code:]; len(tile) > 0; tile = tile[16:] {
		copy(tile, "\x01\x03\x07\x0f\x1f\x3f\x7f\xff")
	}
	return rom
}

func snes() []byte {
	const display, colourIndex, colour, status, pads = 0x2100, 0x2121, 0x2122, 0x4212, 0x4218
	battery := func(p *program, opcode, offset byte) { p.op(opcode, offset, 0x00, 0x70) }
	p := program{origin: 0x8000}
	p.start6502()
	battery(&p, ldaLong, 0)
	p.op(incA, staZero, Boots)
	battery(&p, staLong, 0)
	for _, register := range []int{0x212c, 0x212d, 0x2130, 0x2131, 0x2133} { // only the backdrop
		p.poke(register, 0)
	}
	p.poke(display, 0x0f)
	p.poke(0x4200, 0x01) // the console reads the pads

	frame := p.here()
	p.abs(ldaAbs, status)
	p.branch(bpl, frame)
	p.poke(colourIndex, 0)
	for _, from := range []byte{Mix, Mix + 1} {
		p.op(ldaZero, from)
		p.abs(staAbs, colour)
	}
	blank := p.here()
	p.abs(ldaAbs, status)
	p.branch(bmi, blank)
	p.op(incZero, Frames)
	p.abs(ldaAbs, pads)
	p.op(staZero, Pad)
	p.abs(ldaAbs, pads+1)
	p.op(oraZero, Pad, staZero, Pad, clc)
	for i := range 4 {
		p.op(aslA)
		p.abs(adcAbs, pads+i)
	}
	battery(&p, adcLong, 1)
	p.mix6502()
	battery(&p, staLong, 1)
	p.abs(jmp, frame)

	rom := make([]byte, 32<<10)
	copy(rom, p.code)
	header := rom[0x7fc0:]
	copy(header, "REEL TEST            \x20\x02\x05\x01\x01") // low mapping, 2 KB with a battery, NTSC
	binary.LittleEndian.PutUint16(header[0x3c:], uint16(p.origin))
	sum := uint16(2 * 0xff) // what the checksum and its complement add
	for _, b := range rom {
		sum += uint16(b)
	}
	binary.LittleEndian.PutUint16(header[0x1c:], ^sum)
	binary.LittleEndian.PutUint16(header[0x1e:], sum)
	return rom
}
