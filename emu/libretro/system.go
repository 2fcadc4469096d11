package libretro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/emu/pad"
)

// A system is a console.
type system struct {
	name       string
	extensions []string
	// cores are tried in order. Those that replay exactly come first.
	cores   []string
	buttons pad.Buttons
	players int
	// check refuses what is not a ROM, since some cores run anything, or crash.
	check func(rom []byte) error
	// ram lists the regions that a machine offers, where its core shows them.
	ram []place
}

const twoButtonPad = pad.Up | pad.Down | pad.Left | pad.Right | pad.A | pad.B | pad.Start | pad.Select

var systems = []system{
	{
		name: "NES", extensions: []string{"nes", "fds", "unf", "unif"},
		cores:   []string{"nestopia", "fceumm", "mesen"},
		buttons: twoButtonPad, players: 4, check: checkNES,
		ram: []place{{name: "ram", from: systemRAM}, {name: "sram", address: 0x6000, from: saveRAM}},
	},
	{
		name: "SNES", extensions: []string{"sfc", "smc", "swc", "fig"},
		cores:   []string{"bsnes_mercury_performance", "snes9x", "bsnes_mercury_balanced", "bsnes_mercury_accuracy"},
		buttons: twoButtonPad | pad.X | pad.Y | pad.L | pad.R, players: 2, check: checkSNES,
		ram: []place{{name: "wram", address: 0x7e0000, from: systemRAM}, {name: "sram", address: 0x700000, from: saveRAM}},
	},
	{
		name: "GBA", extensions: []string{"gba", "agb"},
		cores:   []string{"mgba", "vbam"},
		buttons: twoButtonPad | pad.L | pad.R, players: 1, check: checkGBA,
		// The save is left out: its size is not known until the game first uses it.
		ram: []place{{name: "ewram", address: 0x2000000, size: 256 << 10}, {name: "iwram", address: 0x3000000, size: 32 << 10}},
	},
	{
		name: "GB", extensions: []string{"gb", "gbc", "sgb", "dmg", "cgb"},
		cores:   []string{"mgba", "sameboy", "gambatte"},
		buttons: twoButtonPad, players: 1, check: checkGB,
		ram: []place{
			{name: "wram", address: 0xc000, size: 8 << 10, from: systemRAM},
			{name: "hram", address: 0xff80, size: 127},
			{name: "wram2", address: 0x10000, size: 24 << 10},
			{name: "sram", address: 0xa000, from: saveRAM},
		},
	},
	{
		name: "DS", extensions: []string{"nds"},
		cores:   []string{"desmume", "melonds"},
		buttons: twoButtonPad | pad.X | pad.Y | pad.L | pad.R, players: 1,
		ram: []place{{name: "ram", address: 0x2000000, from: systemRAM}},
	},
}

// otherSystem stands for any console of which nothing is known.
var otherSystem = system{
	buttons: ^pad.Buttons(0), players: pad.Players,
	ram: []place{{name: "ram", from: systemRAM}},
}

func systemOf(extension string) *system {
	for i := range systems {
		if slices.Contains(systems[i].extensions, extension) {
			return &systems[i]
		}
	}
	return nil
}

func checkNES(rom []byte) error {
	const header, bank = 16, 16 << 10
	if bytes.HasPrefix(rom, []byte("NES\x1a")) {
		// Byte 9 extends the size in some headers, and is rubbish in others.
		if len(rom) <= header || rom[9] == 0 && len(rom) < header+int(rom[4])*bank+int(rom[5])*bank/2 {
			return errors.New("it is shorter than its header says")
		}
		return nil
	}
	for _, magic := range []string{"FDS\x1a", "\x01*NINTENDO", "UNIF"} {
		if bytes.HasPrefix(rom, []byte(magic)) {
			return nil
		}
	}
	return errors.New("it has no iNES, FDS or UNIF header")
}

// checkSNES looks for a header. It has no magic number, and homebrew gets much
// of it wrong, so either a checksum pair or a likely first instruction will do.
func checkSNES(rom []byte) error {
	if len(rom) < 32<<10 {
		return fmt.Errorf("it has %d bytes, and the smallest has %d", len(rom), 32<<10)
	}
	const starts = "\x78\x18\x38\x9c\x4c\x5c\xc2\xe2\xa9\xa2\xa0\x20\x22\xd8"
	for _, at := range []int{0x7fc0, 0xffc0, 0x40ffc0} {
		if len(rom) < at+64 {
			break
		}
		word := func(offset int) int { return int(binary.LittleEndian.Uint16(rom[at+offset:])) }
		reset, ramSize := word(0x3c), rom[at+0x18]
		if reset < 0x8000 {
			continue
		}
		first := rom[at&^0x7fff|reset&0x7fff]
		if word(0x1c)^word(0x1e) == 0xffff || first == 0x78 || ramSize <= 8 && bytes.IndexByte([]byte(starts), first) >= 0 {
			return nil
		}
	}
	return errors.New("it has no cartridge header")
}

func checkGBA(rom []byte) error {
	const branch = 0xea
	if len(rom) < 0xc0 || rom[3] != branch {
		return errors.New("it has no cartridge header")
	}
	return nil
}

func checkGB(rom []byte) error {
	if len(rom) < 0x150 {
		return errors.New("it has no cartridge header")
	}
	var sum byte
	for _, b := range rom[0x134:0x14d] {
		sum -= b + 1
	}
	if sum != rom[0x14d] && !bytes.HasPrefix(rom[0x104:], []byte{0xce, 0xed}) {
		return errors.New("it has no cartridge header")
	}
	if len(rom) < 16<<10 {
		return errors.New("it is cut short")
	}
	return nil
}
