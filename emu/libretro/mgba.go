package libretro

import (
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
)

// mgbaSaveSize is the size of the core's buffer for the battery save, whatever
// part of it the game uses.
const mgbaSaveSize = 128 << 10

// An mgbaState is the console's state, then a table of attachments (tag, size,
// offset) that ends with tag 0, then the attachments.
type mgbaState struct {
	console, save []byte
	game          span
	length        int
}

// parseMGBA returns the zero mgbaState for what is not a whole state.
func parseMGBA(state []byte) mgbaState {
	const saveTag, entrySize = 2, 16
	if len(state) < headerSize {
		return mgbaState{}
	}
	var s mgbaState
	switch binary.LittleEndian.Uint32(state) >> 8 { // the low byte is a version
	case 0x010000: // GBA
		s.length, s.game = 0x61000, span{8, 12}
	case 0x004000: // Game Boy
		s.length, s.game = 0x11800, span{4, 8}
	}
	if s.length == 0 || len(state) < s.length {
		return mgbaState{}
	}
	s.console = state[:s.length]
	for table := state[s.length:]; len(table) >= entrySize; table = table[entrySize:] {
		tag := binary.LittleEndian.Uint32(table)
		if tag == 0 {
			return s
		}
		size, offset := uint64(binary.LittleEndian.Uint32(table[4:])), binary.LittleEndian.Uint64(table[8:])
		if offset > uint64(len(state)) || size > uint64(len(state))-offset {
			return mgbaState{}
		}
		if tag == saveTag {
			s.save = state[offset : offset+size]
		}
		s.length = max(s.length, int(offset+size))
	}
	if len(state) > len(s.console) {
		return mgbaState{}
	}
	return s
}

func mgbaLength(state []byte) int { return parseMGBA(state).length }

// restoreMGBA gives the core the console's state alone, and writes the battery
// save straight into its buffer. Left to itself the core would put the save in
// a temporary overlay, which RAM does not show and a reset throws away.
func (m *Machine) restoreMGBA(state []byte) bool {
	s := parseMGBA(state)
	if !m.core.unserialize(s.console) {
		return false
	}
	battery := m.battery()
	copied := copy(battery, s.save)
	rest := battery[copied:]
	if len(rest) > 0 {
		rest[0] = 0xff // erased
		for n := 1; n < len(rest); n *= 2 {
			copy(rest[n:], rest[:n])
		}
	}
	return true
}

// saveCartridgeClock writes a Game Boy cartridge's clock after the battery save,
// where a reset reads it from. The core writes it there too, but at times that
// its state does not record.
func (m *Machine) saveCartridgeClock() error {
	const cartridgeType, registers, lastRead = 0x147, 0x17f, 0x184
	if m.system.name != "GB" || m.content.data[cartridgeType] != 0x0f && m.content.data[cartridgeType] != 0x10 {
		return nil
	}
	state, err := m.serialize(nil)
	if err != nil {
		return fmt.Errorf("reading the cartridge's clock: %w", err)
	}
	console := parseMGBA(state).console
	saveSize := len(m.core.memory().save)
	record := m.battery()[saveSize:]
	if console == nil || len(record) < clockRecord {
		return nil
	}
	for i := range 10 { // the five registers as they run, then as they were latched
		binary.LittleEndian.PutUint32(record[4*i:], uint32(console[registers+i%5]))
	}
	copy(record[40:clockRecord], console[lastRead:])
	return nil
}

// screenOff says that a Game Boy game has switched its screen off. The core
// then shows a colour, or an old picture, that its state does not record.
func (m *Machine) screenOff() bool {
	const control, on = 0x40, 0x80
	return m.ports != nil && m.ports[control]&on == 0
}

// blankScreen gives the screen, within any border, the core's usual white.
func blankScreen(picture *image.RGBA) {
	screen := image.Rect(0, 0, 160, 144)
	screen = screen.Add(picture.Rect.Size().Sub(screen.Size()).Div(2))
	for y := screen.Min.Y; y < screen.Max.Y; y++ {
		for x := screen.Min.X; x < screen.Max.X; x++ {
			picture.SetRGBA(x, y, color.RGBA{R: 255, G: 251, B: 255, A: 255})
		}
	}
}
