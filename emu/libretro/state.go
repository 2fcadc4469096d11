package libretro

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/emu/pad"
)

// maxState bounds a snapshot.
const maxState = 1 << 30

// Snapshot appends the core's own save state to dst. On some cores taking one
// changes what follows, so a replay must take it again at the same frame.
func (m *Machine) Snapshot(dst []byte) ([]byte, error) {
	if m.core == nil {
		return dst, errClosed
	}
	m.used = true
	if m.quirks.snapshotRuns {
		m.core.keepFrame()
	}
	out, err := m.serialize(dst)
	if err != nil {
		return dst, fmt.Errorf("%s cannot save its state: %w", stem(m.corePath), err)
	}
	if state := out[len(dst):]; m.ownHeader == nil && len(state) >= headerSize {
		m.ownHeader = bytes.Clone(state[:headerSize])
	}
	return m.trailer.appendTo(out), nil
}

func (m *Machine) serialize(dst []byte) ([]byte, error) {
	room := func(size int) []byte {
		dst = slices.Grow(dst, size+trailerSize)
		return dst[len(dst) : len(dst)+size]
	}
	// Cores whose states vary in size answer the question by saving one. Where
	// a state gives its own length, not asking halves the cost.
	length := m.quirks.state.length
	if m.stateRoom > 0 {
		state := room(m.stateRoom)
		saved := m.core.serialize(state)
		if saved {
			if size := length(state); size > 0 && size <= len(state) {
				return dst[:len(dst)+size], nil
			}
		}
	}
	size := m.core.stateSize()
	if size <= 0 || size > maxState {
		return nil, fmt.Errorf("it gives the size as %d bytes, and the limit is 1 GiB", size)
	}
	state := room(size)
	clear(state) // cores leave gaps
	if !m.core.serialize(state) {
		return nil, errors.New("the core refused")
	}
	if length != nil && length(state) == size {
		m.stateRoom = max(m.stateRoom, size)
	} else {
		m.stateRoom = 0
	}
	return dst[:len(dst)+size], nil
}

// Restore returns the machine to a snapshot, or to a raw save state of the same
// core and game. A state that is plainly something else is refused, and leaves
// the machine as it was. If the core itself refuses, restore another or restart.
func (m *Machine) Restore(snapshot []byte) error {
	if m.core == nil {
		return errClosed
	}
	state, rest := splitTrailer(snapshot)
	fresh := !m.used
	if err := m.checkState(state); err != nil {
		if fresh && m.used {
			err = errors.Join(err, m.Restart())
		}
		return fmt.Errorf("cannot restore %s on %s: %w", m.rom.Name, stem(m.corePath), err)
	}
	if rest.warmingUp != m.trailer.warmingUp && m.quirks.warmsUp {
		// The only way into that condition, or out of it, is to play a frame.
		if rest.warmingUp {
			m.core.reset()
		}
		m.core.run([pad.Players]pad.Buttons{})
	}
	m.used, m.trailer = true, rest
	m.core.setClock(rest.now(m.info.FrameRate))
	m.core.forget()
	var ok bool
	if m.quirks.mgba {
		ok = m.restoreMGBA(state)
	} else {
		ok = m.core.unserialize(state)
	}
	m.findRegions()
	if !ok {
		return fmt.Errorf("cannot restore %s on %s: the core refused the state, which may be from another core, version or game", m.rom.Name, stem(m.corePath))
	}
	return nil
}

// checkState refuses what cores would accept, or read past the end of.
func (m *Machine) checkState(state []byte) error {
	format := m.quirks.state
	if len(state) == 0 {
		return errors.New("the state is empty")
	}
	if format.kind == (span{}) {
		return nil
	}
	if err := m.learnHeader(); err != nil {
		return err
	}
	if len(state) < headerSize || !format.kind.equal(state, m.ownHeader) {
		return errors.New("the state is not one of this core's, for this console")
	}
	if m.quirks.mgba {
		format.game = parseMGBA(state).game
	}
	if !format.game.equal(state, m.ownHeader) {
		return errors.New("the state is from another game")
	}
	if format.length != nil {
		if size := format.length(state); size == 0 || size > len(state) {
			return fmt.Errorf("the state is cut short or damaged (it has %d bytes)", len(state))
		}
	}
	if format.fixedSize {
		if size := m.core.stateSize(); size != len(state) {
			return fmt.Errorf("the state has %d bytes, and this core's have %d", len(state), size)
		}
	}
	return nil
}

// learnHeader gets a state to compare others with. A game in progress must not
// be disturbed for it, so then the state comes from a second copy of the core.
func (m *Machine) learnHeader() error {
	if m.ownHeader != nil {
		return nil
	}
	source := m
	if m.used {
		source = &Machine{rom: m.rom, romPath: m.romPath, corePath: m.corePath, image: m.image, options: m.options, system: m.system}
		if err := source.boot(); err != nil {
			return err
		}
		defer source.shutDown()
	}
	if _, err := source.Snapshot(nil); err != nil {
		return err
	}
	m.ownHeader = source.ownHeader
	if m.ownHeader == nil {
		return errors.New("the core's own states are too short to be whole")
	}
	return nil
}
