package libretro

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unsafe"

	"github.com/reel/reel/emu"
)

// batteryOption marks a machine that was started with a battery save, and gives
// the save's size. The save itself is in the machine's first snapshot.
const batteryOption = "reel_battery"

func batterySize(info emu.Info) int {
	size, _ := strconv.Atoi(info.Options[batteryOption]) // 0 if there is none
	return max(size, 0)
}

// Battery returns a copy of the battery save as it is now. It is empty if the game has none.
func (m *Machine) Battery() []byte {
	if m.core == nil {
		return nil
	}
	size := batterySize(m.Info())
	if size == 0 {
		size = len(m.core.memory().save)
	}
	save := m.battery()
	return bytes.Clone(save[:min(size, len(save))])
}

// battery returns the memory that outlives a power cycle.
func (m *Machine) battery() []byte {
	save := m.core.memory().save
	if m.quirks.mgba && save != nil {
		return unsafe.Slice(unsafe.SliceData(save), mgbaSaveSize)
	}
	return save
}

// putBattery gives a save to a core that has not run yet.
func (m *Machine) putBattery(save []byte) {
	copy(m.battery(), save)
	if m.quirks.mgba {
		m.core.reset() // which is when the core reads a cartridge's clock from the save
	}
}

// clockRecord is the most that emulators add to a save for a cartridge's clock.
const clockRecord = 48

// fitBattery returns the part of a user's save that the game has room for.
func (m *Machine) fitBattery(save []byte) ([]byte, error) {
	room := len(m.core.memory().save)
	switch {
	case room == 0:
		return nil, errors.New("the game has no battery, or the core does not show its save")
	case len(save) == 0:
		return nil, errors.New("it is empty")
	case m.system.name == "GBA": // the size is not known until the game first uses its save
		size := len(save) &^ 511
		if !slices.Contains([]int{512, 8 << 10, 32 << 10, 64 << 10, 128 << 10}, size) || len(save) > size+clockRecord {
			return nil, fmt.Errorf("it has %d bytes, and a GBA's has 512, or 8, 32, 64 or 128 KiB", len(save))
		}
		return save[:size], nil
	case len(save) < room && m.system != &otherSystem: // there the room may be the most that any game has
		m.warn("the battery save has %d bytes and this game's has %d, so it may be cut short, or another game's", len(save), room)
	}
	if len(save) <= room {
		return save, nil
	}
	extra := save[room:]
	if m.system.name == "GB" && len(extra) <= clockRecord {
		return save[:min(len(save), len(m.battery()))], nil
	}
	if bytes.Count(extra, extra[:1]) == len(extra) { // padding, which flash carts add
		return save[:room], nil
	}
	return nil, fmt.Errorf("it has %d bytes and this game's has %d, so it is another game's, or not a raw save", len(save), room)
}

// insertBattery makes a machine that has just started one that starts with a save.
func (m *Machine) insertBattery(save []byte) error {
	save, err := m.fitBattery(save)
	if err != nil {
		return fmt.Errorf("cannot start %s with the battery save: %w", m.rom.Name, err)
	}
	m.firstSave = bytes.Clone(save)
	m.options[batteryOption] = strconv.Itoa(len(save))
	m.putBattery(save)
	m.findRegions()
	m.bootSum = m.ramSum()
	return nil
}

// batteryToCarry returns the battery save if snapshots must hold it beside the
// core's state: the run began with one, and the core may leave it out.
func (m *Machine) batteryToCarry() []byte {
	if m.quirks.savesBattery || m.options[batteryOption] == "" {
		return nil
	}
	return bytes.Clone(m.battery())
}
