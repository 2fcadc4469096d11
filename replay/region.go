package replay

import "fmt"

// A Region describes a piece of the machine's RAM.
type Region struct {
	Name    string
	Address uint64
	Size    int
}

// FindAddress returns the index of the region that holds size bytes at a bus address, and their offset in it.
func FindAddress(regions []Region, address uint64, size int) (region, offset int, err error) {
	for i, r := range regions {
		at := address - r.Address
		if address >= r.Address && at < uint64(r.Size) && size <= r.Size-int(at) {
			return i, int(at), nil
		}
	}
	return 0, 0, fmt.Errorf("outside RAM: %d bytes at address %#x; %s", size, address, describeRAM(regions))
}

// FindOffset returns the index of the named region, if it holds size bytes at an offset.
func FindOffset(regions []Region, name string, offset, size int) (region int, err error) {
	for i, r := range regions {
		if r.Name == name && offset >= 0 && offset <= r.Size-size {
			return i, nil
		}
	}
	return 0, fmt.Errorf("outside RAM: %d bytes at offset %d of %.40q; %s", size, offset, name, describeRAM(regions))
}

func describeRAM(regions []Region) string {
	if len(regions) == 0 {
		return "the machine shows none"
	}
	text := "the machine has"
	for i, r := range regions {
		if i > 0 {
			text += ","
		}
		text += fmt.Sprintf(" %q (%d bytes at %#x)", r.Name, r.Size, r.Address)
	}
	return text
}
