package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
)

// ParseRAM reads a range within one region of RAM: a bus address ("0x10"), two with both
// included ("0x10-0x1f"), a region ("wram"), or offsets in one ("wram+0x10-0x1f").
// Its errors are [fault.Misused].
func ParseRAM(text string, regions []replay.Region) (replay.RAMRange, error) {
	text = strings.TrimSpace(text)
	name, numbers, hasOffsets := strings.Cut(text, "+")
	i := slices.IndexFunc(regions, func(r replay.Region) bool { return strings.EqualFold(r.Name, name) })
	switch {
	case i >= 0 && !hasOffsets:
		return replay.RAMRange{Region: regions[i].Name, Size: regions[i].Size}, nil
	case i < 0:
		numbers = text
	}
	first, last, ok := parseAddresses(numbers)
	if !ok {
		return replay.RAMRange{}, fault.Usagef("%.40q is not a range of RAM: write it like 0x10, 0x10-0x1f, REGION or REGION+0x10-0x1f; %s", text, describeRAM(regions))
	}
	for n, r := range regions {
		start := r.Address
		if hasOffsets {
			start = 0
		}
		if (n == i || !hasOffsets) && first >= start && last-start < uint64(r.Size) {
			return replay.RAMRange{Region: r.Name, Offset: int(first - start), Size: int(last-first) + 1}, nil
		}
	}
	return replay.RAMRange{}, fault.Usagef("%s is not within one region of RAM; %s", text, describeRAM(regions))
}

func parseAddresses(text string) (first, last uint64, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, okFirst := parseAddress(from)
	last, okLast := parseAddress(to)
	return first, last, okFirst && okLast && first <= last
}

// parseAddress reads hexadecimal after 0x or $, and otherwise decimal. It refuses "0010",
// which a debugger means as hexadecimal.
func parseAddress(text string) (uint64, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	for _, prefix := range []string{"0x", "$"} {
		digits, ok := strings.CutPrefix(text, prefix)
		if ok {
			n, err := strconv.ParseUint(digits, 16, 64)
			return n, err == nil
		}
	}
	n, err := strconv.ParseUint(text, 10, 64)
	return n, err == nil && (text == "0" || text[0] != '0')
}

func describeRAM(regions []replay.Region) string {
	if len(regions) == 0 {
		return "the machine shows no RAM"
	}
	var all []string
	for _, r := range regions {
		all = append(all, fmt.Sprintf("%s at %#x-%#x", r.Name, r.Address, r.Address+uint64(r.Size)-1))
	}
	return "the machine has " + strings.Join(all, ", ")
}
