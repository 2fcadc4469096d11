package libretro

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

var errClosed = errors.New("the libretro machine is closed")

// A Machine is a game running on a core. It is not safe for concurrent use,
// but may move between goroutines, and different machines share nothing.
type Machine struct {
	rom      ROM
	content  content // what the core is given of it
	romPath  string
	corePath string
	image    []byte // the core's file
	options  map[string]string
	log      io.Writer
	patience time.Duration
	system   *system
	quirks   quirks
	timing   timing // as it was when the game was loaded
	info     emu.Info

	console   Console
	firstSave []byte // the battery save that it starts with, if any
	unmet     []string
	warnings  []string // those not yet taken

	core    core // nil once closed
	saveDir string
	used    bool
	bootSum uint64 // of RAM, which a caller can write without using the machine
	trailer trailer
	lagged  bool // the last Step asked for no input
	ready   bool // this copy of the core has saved a state
	opening opening
	scouts  sync.WaitGroup

	bindings []binding
	regions  []emu.Region
	ports    []byte // a Game Boy's registers, on mgba
	picture  *image.RGBA

	own       sample
	stateRoom int // enough for any state so far, if they give their own length
}

var _ interface {
	emu.Machine
	emu.Memory
	emu.Display
	emu.Speaker
	emu.Screen
	emu.Lagger
	emu.Adapter
	emu.Restarter
	emu.Describer
	io.Closer
} = (*Machine)(nil)

// Info describes the core, the game and the console.
func (m *Machine) Info() emu.Info {
	info := m.info
	info.Buttons = m.system.buttons.Names()
	if len(m.options) > 0 {
		info.Options = maps.Clone(m.options)
	}
	return info
}

// Warnings returns the doubts that have come up since it was last called, such
// as a battery save of an odd size. Ask after [Open], and after restoring a user's state.
func (m *Machine) Warnings() []string {
	warnings := m.warnings
	m.warnings = nil
	return warnings
}

func (m *Machine) warn(format string, args ...any) {
	const most = 8 // nobody need ever ask for them
	warning := fmt.Sprintf(format, args...)
	if len(m.warnings) < most && !slices.Contains(m.warnings, warning) {
		m.warnings = append(m.warnings, warning)
	}
}

// Step runs one frame with a [pad.Input] held. Buttons and pads that the
// console lacks never reach the core, which might take them for turbo buttons.
func (m *Machine) Step(input []byte) error {
	if m.core == nil {
		return errClosed
	}
	in, err := pad.Decode(input)
	if err != nil {
		return err
	}
	m.used = true
	if m.isEarly() {
		m.noteEarlyFrame(in)
	}
	if (in.Reset || in.Power) && m.quirks.mgba {
		if err := m.saveCartridgeClock(); err != nil {
			return err
		}
	}
	if in.Power {
		if err := m.powerCycle(); err != nil {
			return fmt.Errorf("switching the console off and on: %w", err)
		}
	}
	m.core.setClock(m.trailer.now(m.info.FrameRate))
	if in.Reset {
		m.core.reset()
	}
	var pads [pad.Players]pad.Buttons
	for p := range m.system.players {
		pads[p] = in.Pads[p] & m.system.buttons
	}
	clockRead := m.core.run(pads)
	if err := m.core.failure(); err != nil {
		return fmt.Errorf("running %s on %s: %w", m.rom.Name, stem(m.corePath), err)
	}
	m.followRate()
	m.lagged = !m.core.inputRead()
	if clockRead || m.trailer.clock > 0 {
		m.trailer.clock++
	}
	m.trailer.warmingUp = in.Reset && m.quirks.warmsUp
	if in.Reset || in.Power {
		m.findRegions()
	}
	return nil
}

// powerCycle moves the battery save to a new core. Libretro has no power switch.
func (m *Machine) powerCycle() error {
	if err := m.core.failure(); err != nil {
		return err
	}
	battery := bytes.Clone(m.battery())
	m.shutDown()
	if err := m.boot(); err != nil {
		return err
	}
	m.putBattery(battery)
	m.trailer.rate = emu.Rate{}
	return m.getReady() // since inputs from the first power-on no longer describe the machine
}

// Lagged reports whether the last Step went by without a read of the pads. Most
// cores ask for input on every frame, whatever the game does, and so cannot tell.
func (m *Machine) Lagged() (lagged, known bool) {
	return m.lagged, m.lagged || m.quirks.readsOnDemand
}

// Sound returns the last Step's samples, left and right interleaved, and how
// many such pairs make a second. They are valid until the next call.
func (m *Machine) Sound() (samples []int16, rate float64) {
	if m.core == nil {
		return nil, m.timing.sampleRate
	}
	return m.core.sound(), m.core.timing().sampleRate
}

// Restart makes the machine what it was when it was opened, with a new copy of
// the core if it has been stepped, snapshotted or restored. After an error the
// machine is closed.
func (m *Machine) Restart() error {
	if m.core == nil {
		return errClosed
	}
	if !m.used && m.core.failure() == nil && m.ramSum() == m.bootSum {
		return nil
	}
	if err := m.reboot(); err != nil {
		return err
	}
	m.findRegions()
	m.used, m.trailer, m.opening, m.bootSum = false, trailer{}, opening{}, m.ramSum()
	return nil
}

// Close unloads the core. It may be called again.
func (m *Machine) Close() error {
	m.shutDown()
	m.scouts.Wait()
	m.image, m.rom, m.content = nil, ROM{}, content{}
	return nil
}
