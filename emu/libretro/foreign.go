package libretro

import (
	"bytes"
	"errors"
	"fmt"
)

// signatures are the first bytes by which the states of some cores can be told,
// on any other core.
var signatures = []struct{ prefix, cores string }{
	{"NST\x1a", "nestopia"},
	{"FCS\xff", "fceumm"},
	{"FCSX", "FCEUX"},
	{"BST1", "bsnes"},
	{"#!s9xsnp", "snes9x"},
	{"GENPLUS-GX", "genesis_plus_gx"},
	{"PicoS", "picodrive"},
	{"MDFNSVST", "mednafen"},
	{"DeSmuME SState", "desmume"},
	{"\x00\x01\x00\x00\x00a\x00\x00\x00\x01", "gambatte"},
}

// makerOf returns the core that a state is from, or "" if that cannot be told.
func makerOf(state []byte) string {
	for _, s := range signatures {
		if bytes.HasPrefix(state, []byte(s.prefix)) {
			return s.cores
		}
	}
	if mgbaLength(state) > 0 {
		return "mgba"
	}
	return ""
}

// A sample is what is kept of one of a machine's own states, to compare others with.
type sample struct {
	header []byte // its first headerSize bytes, if it has that many
	size   int    // 0 until there is a sample
	maker  string
}

func sampleOf(state []byte) sample {
	return sample{bytes.Clone(state[:min(len(state), headerSize)]), len(state), makerOf(state)}
}

// checkState refuses what cores would accept, or read past the end of. It warns
// where it cannot tell.
func (m *Machine) checkState(state []byte) error {
	if len(state) == 0 {
		return errors.New("the state is empty")
	}
	format, err := m.quirks.state, m.takeSample()
	if format.kind == (span{}) && !errors.Is(err, ErrCoreFailed) {
		return m.checkUnknownState(state)
	}
	if err != nil {
		return err
	}
	if len(m.own.header) < headerSize {
		return errors.New("the core's own states are too short to be whole")
	}
	if len(state) < headerSize || !format.kind.equal(state, m.own.header) {
		return m.notOwn(state)
	}
	if m.quirks.mgba {
		format.game = parseMGBA(state).game
	}
	if !format.game.equal(state, m.own.header) {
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
	if format.game == (span{}) {
		m.doubtState(state, "game")
	}
	return nil
}

// checkUnknownState is checkState for a core of whose states nothing is listed.
func (m *Machine) checkUnknownState(state []byte) error {
	if m.own.size > 0 && makerOf(state) != m.own.maker {
		return m.notOwn(state)
	}
	m.doubtState(state, "core and game")
	return nil
}

func (m *Machine) notOwn(state []byte) error {
	maker := makerOf(state)
	if maker != "" && maker != m.own.maker {
		return fmt.Errorf("the state is not one of this core's, but %s's", maker)
	}
	return errors.New("the state is not one of this core's, for this console")
}

func (m *Machine) doubtState(state []byte, what string) {
	var clue string
	if m.own.size > 0 && m.own.size != len(state) {
		clue = fmt.Sprintf(" (it has %d bytes, and the core saves %d)", len(state), m.own.size)
	}
	m.warn("on %s there is no telling whether the state is from this %s%s; if it is not, the game plays on wrongly", stem(m.corePath), what, clue)
}

// takeSample gets a state to compare others with. A game in progress must not
// be disturbed for it, so then the state comes from a second copy of the core.
func (m *Machine) takeSample() (err error) {
	if m.own.size > 0 {
		return nil
	}
	source := m
	if m.used {
		if source, err = m.spare(m.patience); err != nil {
			return err
		}
		defer source.shutDown()
	}
	if err := source.getReady(); err != nil {
		return err
	}
	if _, err := source.Snapshot(nil); err != nil {
		return err
	}
	m.own = source.own
	return nil
}
