package libretro

import (
	"errors"
	"fmt"

	"github.com/reel/reel/emu/pad"
)

// Some cores declare that they can neither save nor load a state until they have
// run for a while. A snapshot from that time is an early one: it has no state of
// the core's, only the inputs since power-on, which a restore plays again.

// maxEarlyFrames bounds how long a core may take to be ready.
const maxEarlyFrames = 3600

// An opening is the run of a machine whose core has yet to save or load a state.
type opening struct {
	frames  int
	inputs  []byte // for each frame a length and a pad input
	battery []byte // as it was before the first frame
}

// isEarly says that the core may not be ready for states.
func (m *Machine) isEarly() bool { return !m.ready && m.core.declared()&mustInitialize != 0 }

// noteEarlyFrame is called before a frame runs.
func (m *Machine) noteEarlyFrame(in pad.Input) {
	o := &m.opening
	if o.frames == 0 {
		o.battery = m.batteryToCarry()
	}
	o.frames++
	if o.frames <= maxEarlyFrames {
		input := in.Append(nil)
		o.inputs = append(append(o.inputs, byte(len(input))), input...)
	}
}

func (m *Machine) earlySnapshot(dst []byte) ([]byte, error) {
	if m.opening.frames > maxEarlyFrames {
		return dst, m.neverReady()
	}
	t := trailer{early: true, inputs: m.opening.inputs, battery: m.opening.battery}
	if m.opening.frames == 0 {
		t.battery = m.batteryToCarry()
	}
	return t.appendTo(dst), nil
}

func (m *Machine) neverReady() error {
	return fmt.Errorf("%s still cannot save its state after %d frames", stem(m.corePath), maxEarlyFrames)
}

func (m *Machine) restoreEarly(t trailer) error {
	var inputs [][]byte
	for rest := t.inputs; len(rest) > 0; rest = rest[1+int(rest[0]):] {
		if int(rest[0]) >= len(rest) || len(inputs) == maxEarlyFrames {
			return errors.New("the state is damaged")
		}
		inputs = append(inputs, rest[1:][:rest[0]])
	}
	if m.core.declared()&mustInitialize == 0 {
		return errors.New("the state is not one of this core's")
	}
	if err := m.Restart(); err != nil {
		return err
	}
	m.used = true
	copy(m.battery(), t.battery)
	for _, input := range inputs {
		if err := m.Step(input); err != nil {
			return err
		}
	}
	m.core.forget()
	return nil
}

// getReady runs idle frames until the core can save a state, and so load one.
func (m *Machine) getReady() error {
	for frames := 0; m.isEarly(); frames++ {
		m.used = true
		_, err := m.serialize(nil)
		switch {
		case err == nil || errors.Is(err, ErrCoreFailed):
			return err
		case frames == maxEarlyFrames:
			return m.neverReady()
		}
		m.core.run([pad.Players]pad.Buttons{})
	}
	return nil
}
