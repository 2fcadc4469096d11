package spec

import (
	"strings"

	"github.com/dustin/go-humanize"
)

// Count returns "1 frame", "2 branches" or "1,200 frames".
func Count[N ~int | ~int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
