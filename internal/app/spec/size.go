package spec

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/reel/reel/replay"
)

// ParseCap reads a positive size such as "500MB", "1 GiB" or "1.5g", or "none"
// for [replay.NoCap]. KB, MB and GB count in thousands; KiB, MiB and GiB in 1,024s.
func ParseCap(s string) (int64, error) {
	s = strings.TrimSpace(s)
	if strings.EqualFold(s, "none") {
		return replay.NoCap, nil
	}
	bytes, err := humanize.ParseBytes(s)
	switch {
	case err != nil || bytes > math.MaxInt64 || hasDecimalComma(s):
		return 0, fmt.Errorf("%.40q is not a size: write one like 500MB, 1 GiB or 1.5g, or none", s)
	case bytes == 0:
		return 0, fmt.Errorf("a cap of %s leaves room for nothing; for no limit write none", s)
	}
	return int64(bytes), nil
}

// hasDecimalComma spots "1,5 GB", which would otherwise be read as 15 GB.
func hasDecimalComma(s string) bool {
	for _, group := range strings.Split(s, ",")[1:] {
		if len(group)-len(strings.TrimLeft(group, "0123456789")) != 3 {
			return true
		}
	}
	return false
}

// Size returns a number of bytes for reading, or "none" for [replay.NoCap].
// Round binary sizes, which people set as such, are shown as such.
func Size(bytes int64) string {
	switch {
	case bytes < 0:
		return "none"
	case bytes > 0 && bytes%(1<<20) == 0:
		return humanize.IBytes(uint64(bytes))
	}
	return humanize.Bytes(uint64(bytes))
}
