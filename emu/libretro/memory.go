package libretro

import (
	"fmt"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
)

type source int

const (
	mapsOnly source = iota
	systemRAM
	saveRAM
)

// A place says where to find a region. One with a size is looked for in the
// core's memory maps, at its address, before its source is tried.
type place struct {
	name    string
	address uint64
	size    int
	from    source
}

func (p place) find(mem memory) []byte {
	if data := mapped(mem.maps, p.address, p.size); data != nil {
		return data
	}
	switch p.from {
	case systemRAM:
		return mem.system
	case saveRAM:
		return mem.save
	}
	return nil
}

// mapped returns size bytes at address, if they are in one piece.
func mapped(maps []emu.Region, address uint64, size int) []byte {
	var data []byte
	for _, r := range maps {
		switch {
		case r.Address != address+uint64(len(data)):
		case data == nil:
			data = r.Data
		case uintptr(unsafe.Pointer(&r.Data[0]))-uintptr(unsafe.Pointer(&data[0])) == uintptr(len(data)):
			data = unsafe.Slice(&data[0], len(data)+len(r.Data))
		}
		if size > 0 && len(data) >= size {
			return data[:size:size]
		}
	}
	return nil
}

// A binding is a region that the machine offers, and the size that it always has.
type binding struct {
	place place
	size  int
}

// chooseRegions settles which regions the machine has.
func (m *Machine) chooseRegions() {
	mem := m.core.memory()
	m.bindings = nil
	for _, p := range m.system.ram {
		if data := p.find(mem); len(data) > 0 {
			m.bindings = append(m.bindings, binding{p, len(data)})
		}
	}
	if len(m.bindings) == 0 {
		for _, r := range mem.maps {
			p := place{name: fmt.Sprintf("ram@%x", r.Address), address: r.Address, size: len(r.Data)}
			if len(m.bindings) == 0 || m.bindings[len(m.bindings)-1].place.address < p.address {
				m.bindings = append(m.bindings, binding{p, p.size})
			}
		}
	}
	m.regions = make([]emu.Region, len(m.bindings))
}

// findRegions points the regions at the core's memory, which a reset or a
// restore may move. A region that the core no longer shows reads as zeros.
func (m *Machine) findRegions() {
	mem := m.core.memory()
	if m.quirks.mgba && m.system.name == "GB" {
		m.ports = mapped(mem.maps, 0xff00, 0x80)
	}
	for i, b := range m.bindings {
		data := b.place.find(mem)
		if len(data) < b.size {
			data = make([]byte, b.size)
		}
		m.regions[i] = emu.Region{Name: b.place.name, Address: b.place.address, Data: data[:b.size:b.size]}
	}
}

// RAM returns the console's working memory, the main RAM first. It is the core's
// own memory: do not touch it after the next Step, Restore, Restart or Close.
func (m *Machine) RAM() []emu.Region {
	if m.core == nil {
		return nil
	}
	return m.regions
}

func (m *Machine) ramSum() (sum uint64) {
	for _, r := range m.regions {
		sum = xxh3.HashSeed(r.Data, sum)
	}
	return sum
}
