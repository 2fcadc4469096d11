package libretro

import "encoding/binary"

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
	if rest := battery[copy(battery, s.save):]; len(rest) > 0 {
		rest[0] = 0xff // erased
		for n := 1; n < len(rest); n *= 2 {
			copy(rest[n:], rest[:n])
		}
	}
	return true
}
