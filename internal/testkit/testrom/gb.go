package testrom

// Opcodes of the Game Boy's processor.
const (
	gbLoadImm, gbLoad, gbStore   = 0x3e, 0xfa, 0xea
	gbIn, gbOut                  = 0xf0, 0xe0
	gbAnd, gbCompare             = 0xe6, 0xfe
	gbIncrement, gbInvert        = 0x3c, 0x2f
	gbRotate, gbToB, gbAddB      = 0x07, 0x47, 0x80
	gbIfNotZero                  = 0x20
	gbJump, gbDisableInterrupts  = 0xc3, 0xf3
	gbPad, gbLine, gbPalette     = 0x00, 0x44, 0x47
	gbScrollY, gbScrollX, gbLCD  = 0x42, 0x43, 0x40
	gbRAM, gbBattery, gbBankPort = 0xc000, 0xa000, 0x4000
)

// Model is where the Game Boy game keeps what it found in its accumulator at
// the start: 0x01 on a Game Boy, and 0x11 on a Game Boy Color.
const Model = 8

func gb(clock bool) []byte {
	p := program{origin: 0x150}
	poke := func(address int, value byte) {
		p.op(gbLoadImm, value)
		p.abs(gbStore, address)
	}
	waitForLine := func(line byte) {
		wait := p.here()
		p.op(gbIn, gbLine, gbCompare, line)
		p.branch(gbIfNotZero, wait)
	}
	// add adds the byte at address to the accumulator, and stores the sum there.
	add := func(address int) {
		p.op(gbToB)
		p.abs(gbLoad, address)
		p.op(gbRotate, gbAddB)
		p.abs(gbStore, address)
	}
	p.op(gbDisableInterrupts)
	p.abs(gbStore, gbRAM+Model)
	for offset := range 8 {
		poke(gbRAM+offset, 0)
	}
	poke(0x0000, 0x0a) // open the cartridge's RAM
	poke(gbBankPort, 0)
	p.abs(gbLoad, gbBattery)
	p.op(gbIncrement)
	p.abs(gbStore, gbBattery)
	p.abs(gbStore, gbRAM+Boots)
	waitForLine(144)
	for i, row := range []byte{0x01, 0x0f, 0x33, 0x55, 0xf0, 0xc3} { // the tile that fills the screen
		poke(0x8000+i, row)
	}
	for _, w := range [][2]byte{{0x26, 0x80}, {0x25, 0xff}, {0x24, 0x77}, {0x16, 0x80}, {0x17, 0xf0}, {0x19, 0x86}} {
		p.op(gbLoadImm, w[1], gbOut, w[0]) // a square wave
	}
	p.op(gbLoadImm, 0xe4, gbOut, gbPalette, gbLoadImm, 0x91, gbOut, gbLCD)

	frame := p.here()
	waitForLine(100)
	p.abs(gbLoad, gbRAM+Frames)
	p.op(gbIncrement)
	p.abs(gbStore, gbRAM+Frames)
	p.op(gbLoadImm, 0x20, gbOut, gbPad, gbIn, gbPad, gbInvert, gbAnd, 0x0f) // directions
	p.op(gbRotate, gbRotate, gbRotate, gbRotate, gbToB)
	p.op(gbLoadImm, 0x10, gbOut, gbPad, gbIn, gbPad, gbInvert, gbAnd, 0x0f, gbAddB) // buttons
	p.abs(gbStore, gbRAM+Pad)
	p.op(gbIncrement)
	add(gbRAM + Mix)
	if clock {
		poke(0x6000, 0) // latch the time
		poke(0x6000, 1)
		poke(gbBankPort, 8)
		p.abs(gbLoad, gbBattery)
		p.abs(gbStore, gbRAM+Seconds)
		add(gbRAM + Mix)
		poke(gbBankPort, 0)
		p.abs(gbLoad, gbRAM+Mix)
	}
	add(gbBattery + 1)
	add(gbRAM + Mix + 1)
	waitForLine(145)
	p.abs(gbLoad, gbRAM+Mix)
	p.op(gbOut, gbScrollX, gbOut, 0x18)
	p.abs(gbLoad, gbRAM+Mix+1)
	p.op(gbOut, gbScrollY)
	p.abs(gbJump, frame)

	rom := make([]byte, 32<<10)
	// mgba knows a Game Boy ROM by the first four bytes of the logo.
	copy(rom[0x100:], []byte{0, gbJump, 0x50, 0x01, 0xce, 0xed, 0x66, 0x66})
	copy(rom[0x134:], "REEL TEST")
	rom[0x147], rom[0x149] = 0x13, 2 // an MBC3 with 8 KB and a battery
	if clock {
		rom[0x147] = 0x10
	}
	for _, b := range rom[0x134:0x14d] {
		rom[0x14d] -= b + 1
	}
	copy(rom[p.origin:], p.code)
	return rom
}
