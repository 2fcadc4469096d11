package exchange

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/statefile"
)

// sumUpSkipped returns a line for each reason that something in dir was skipped for.
func sumUpSkipped(dir string, skipped []statefile.Skip) (lines []string) {
	var reasons []string
	paths := map[string][]string{}
	for _, skip := range skipped {
		if paths[skip.Why] == nil {
			reasons = append(reasons, skip.Why)
		}
		paths[skip.Why] = append(paths[skip.Why], filepath.Join(dir, skip.Name))
	}
	for _, why := range reasons {
		if some := paths[why]; len(some) == 1 {
			lines = append(lines, fmt.Sprintf("skipped %s: it is %s", some[0], why))
		} else {
			lines = append(lines, fmt.Sprintf("skipped %s: each is %s", firstFew(some), why))
		}
	}
	return lines
}

// firstFew lists the first of some names, and counts the rest.
func firstFew(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s", strings.Join(names[:few], ", "), spec.Count(len(names)-few, "other"))
}
