package libretro

import (
	"cmp"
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
	if err != nil && m.isEarly() && !errors.Is(err, ErrCoreFailed) {
		return m.earlySnapshot(dst)
	}
	if err != nil {
		return dst, fmt.Errorf("%s cannot save its state: %w", stem(m.corePath), err)
	}
	if m.own.size == 0 {
		m.own = sampleOf(out[len(dst):])
	}
	t := m.trailer
	t.battery = m.batteryToCarry()
	return t.appendTo(out), nil
}

// serialize appends the core's state alone.
func (m *Machine) serialize(dst []byte) ([]byte, error) {
	out, err := m.askForState(dst)
	if err = cmp.Or(m.core.failure(), err); err != nil {
		return nil, err
	}
	m.ready = true
	return out, nil
}

func (m *Machine) askForState(dst []byte) ([]byte, error) {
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
	if size <= 0 && !m.isEarly() { // as do cores that show a game's fault on their screen
		return nil, m.explain(errors.New("it has none"))
	}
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
// One that cannot be checked is taken, with a warning: see [Machine.Warnings].
func (m *Machine) Restore(snapshot []byte) error {
	if m.core == nil {
		return errClosed
	}
	if err := m.restore(snapshot); err != nil {
		return fmt.Errorf("cannot restore %s on %s: %w", m.rom.Name, stem(m.corePath), err)
	}
	return nil
}

func (m *Machine) restore(snapshot []byte) error {
	if m.core.failure() != nil {
		if err := m.Restart(); err != nil {
			return err
		}
	}
	state, rest := splitTrailer(snapshot)
	if rest.early {
		return m.restoreEarly(rest)
	}
	fresh := !m.used
	if err := m.checkState(state); err != nil {
		if fresh && m.used {
			err = errors.Join(err, m.Restart())
		}
		return err
	}
	if err := m.getReady(); err != nil {
		return err
	}
	if rest.warmingUp != m.trailer.warmingUp && m.quirks.warmsUp {
		// The only way into that condition, or out of it, is to play a frame.
		if rest.warmingUp {
			m.core.reset()
		}
		m.core.run([pad.Players]pad.Buttons{})
	}
	m.used, m.trailer = true, trailer{clock: rest.clock, warmingUp: rest.warmingUp, rate: rest.rate}
	m.core.setClock(rest.now(m.info.FrameRate))
	m.core.forget()
	var ok bool
	if m.quirks.mgba {
		ok = m.restoreMGBA(state)
	} else {
		ok = m.core.unserialize(state)
	}
	if err := m.core.failure(); err != nil {
		return err
	}
	m.followRate()
	if len(rest.battery) > 0 {
		copy(m.battery(), rest.battery)
	}
	m.findRegions()
	if !ok {
		return errors.New("the core refused the state, which may be from another core, version or game")
	}
	return nil
}
