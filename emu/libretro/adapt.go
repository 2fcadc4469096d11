package libretro

import "github.com/reel/reel/emu"

// Adapt makes the machine the one that a recording of its game was made on,
// where that took the game's file in another way: with its copier's header, for
// one. It then starts anew. After an error the machine is closed.
func (m *Machine) Adapt(recorded emu.Info) error {
	if m.core == nil {
		return errClosed
	}
	if !m.canPlay(recorded) {
		return nil
	}
	if !m.quirks.steadyRate {
		m.info.FrameRate = recorded.FrameRate // by which its clock runs
	}
	if recorded.ROMHash == m.info.ROMHash && recorded.System == m.info.System || !m.follow(recorded) {
		return nil
	}
	m.used, m.trailer, m.opening, m.own, m.stateRoom, m.ports = false, trailer{}, opening{}, sample{}, 0, nil
	return m.start(recorded)
}

// canPlay reports whether a recording is of the machine's core and, if it names one, of its game.
func (m *Machine) canPlay(recorded emu.Info) bool {
	hash := recorded.ROMHash
	return recorded.Name == m.info.Name && (hash == "" || hash == m.info.ROMHash || m.rom.Matches(hash))
}

// follow chooses the content and the console that a recording has, and reports whether the game is its game.
func (m *Machine) follow(recorded emu.Info) bool {
	if recorded.ROMHash == "" {
		return false
	}
	c, ok := m.rom.contentWith(recorded.ROMHash)
	if !ok {
		return false
	}
	m.content, m.system = c, &otherSystem
	if sys := systemOf(extension(m.rom.Name)); sys != nil && recorded.System != "" {
		m.system = sys
	}
	if len(c.data) > len(m.rom.Bare()) && m.system != &otherSystem {
		m.warn("this recording gives the core %s with its copier's header, as when it was made; if the game does not run, record it anew", m.rom.Name)
	}
	return true
}
