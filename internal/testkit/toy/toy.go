// Package toy is a machine for tests: very quick, with a state of any size in
// which each frame changes a few bytes, depending on all the inputs so far.
package toy

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
)

// Region is the name of the machine's RAM, which is its whole state.
const Region = "ram"

// header is the bytes of RAM that hold the frame and the running hash.
const header = 16

// A Machine is an emu.Machine, Memory and Describer. Set its fields before use.
type Machine struct {
	// Churn is how many bytes each frame changes, beside the header.
	Churn int
	// Disturbs makes every snapshot change the run, as it may on some cores.
	Disturbs bool
	// Inexact is reported in Info, and changes nothing else.
	Inexact bool
	// WrongFrom, if positive, makes that frame and all later ones come out differently.
	WrongFrom int64
	// Steps, Snapshots and Restores count calls.
	Steps, Snapshots, Restores int

	ram []byte
}

// New returns a machine with size bytes of RAM, at least 32.
func New(size int) *Machine { return &Machine{Churn: 1, ram: make([]byte, max(size, 2*header))} }

// Frame returns how many steps led to the present state.
func (m *Machine) Frame() int64 { return int64(binary.LittleEndian.Uint64(m.ram)) }

// Sum returns a hash of the whole state.
func (m *Machine) Sum() uint64 { return xxh3.Hash(m.ram) }

// Step mixes the input, and one byte of RAM, into the state.
func (m *Machine) Step(input []byte) error {
	m.Steps++
	frame := m.Frame() + 1
	hash := xxh3.HashSeed(input, binary.LittleEndian.Uint64(m.ram[8:])+uint64(m.ram[header]))
	if m.WrongFrom > 0 && frame >= m.WrongFrom {
		hash++
	}
	binary.LittleEndian.PutUint64(m.ram, uint64(frame))
	binary.LittleEndian.PutUint64(m.ram[8:], hash)
	body := m.ram[header:]
	at := int(hash % uint64(len(body)))
	for i := range m.Churn {
		hash = hash*6364136223846793005 + 1442695040888963407
		body[(at+i)%len(body)] = byte(hash >> 56)
	}
	return nil
}

// Snapshot appends the RAM.
func (m *Machine) Snapshot(dst []byte) ([]byte, error) {
	if m.Snapshots++; m.Disturbs {
		m.ram[8]++
	}
	return append(dst, m.ram...), nil
}

// Restore takes a snapshot of a machine of the same size.
func (m *Machine) Restore(state []byte) error {
	if m.Restores++; len(state) != len(m.ram) {
		return fmt.Errorf("the state has %d bytes, not %d", len(state), len(m.ram))
	}
	copy(m.ram, state)
	return nil
}

// RAM returns the one region.
func (m *Machine) RAM() []emu.Region { return []emu.Region{{Name: Region, Data: m.ram}} }

// Info describes the machine.
func (m *Machine) Info() emu.Info {
	return emu.Info{Name: "toy", SnapshotDisturbs: m.Disturbs, Inexact: m.Inexact}
}
