// Package ram finds a machine's RAM, and places in it.
package ram

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/reel/reel/emu"
)

// Of returns the RAM of a machine, or nil if it shows none.
func Of(m emu.Machine) []emu.Region {
	if memory, ok := m.(emu.Memory); ok {
		return memory.RAM()
	}
	return nil
}

// Equal reports whether two machines hold the same bytes in their RAM.
func Equal(a, b emu.Machine) bool {
	return slices.EqualFunc(Of(a), Of(b), func(a, b emu.Region) bool { return bytes.Equal(a.Data, b.Data) })
}

// layout has the fields of replay.Region, which cannot be named here since replay imports this package.
type layout = struct {
	Name    string
	Address uint64
	Size    int
}

// Layout returns the name, address and size of each region, or nil for none.
func Layout[Region ~layout](ram []emu.Region) (regions []Region) {
	for _, r := range ram {
		regions = append(regions, Region{r.Name, r.Address, len(r.Data)})
	}
	return regions
}

// FindAddress returns the index of the region that holds size bytes at a bus address, and their offset in it.
func FindAddress[Region ~layout](regions []Region, address uint64, size int) (region, offset int, err error) {
	for i := range regions {
		r := layout(regions[i])
		at := address - r.Address
		if address >= r.Address && at < uint64(r.Size) && size <= r.Size-int(at) {
			return i, int(at), nil
		}
	}
	return 0, 0, fmt.Errorf("outside RAM: %d bytes at address %#x; %s", size, address, describe(regions))
}

// FindOffset returns the index of the named region, if it holds size bytes at an offset.
func FindOffset[Region ~layout](regions []Region, name string, offset, size int) (region int, err error) {
	for i := range regions {
		if r := layout(regions[i]); r.Name == name && offset >= 0 && offset <= r.Size-size {
			return i, nil
		}
	}
	return 0, fmt.Errorf("outside RAM: %d bytes at offset %d of %.40q; %s", size, offset, name, describe(regions))
}

func describe[Region ~layout](regions []Region) string {
	if len(regions) == 0 {
		return "the machine shows none"
	}
	text := "the machine has"
	for i := range regions {
		if i > 0 {
			text += ","
		}
		r := layout(regions[i])
		text += fmt.Sprintf(" %q (%d bytes at %#x)", r.Name, r.Size, r.Address)
	}
	return text
}
