// Package needs lets a test say what it cannot run without: an outside program,
// or the time of a full run. Where a program is missing the test skips and says
// how to install it; under CI=true it fails.
package needs

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of the named program. Install is the command that
// provides it.
func Program(tb testing.TB, name, install string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name, install)
	}
	return path
}

// Missing ends a test that cannot run without what.
func Missing(tb testing.TB, what, install string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf("%s is missing; install it with: %s", what, install)
	}
	tb.Skipf("%s is missing; install it with: %s", what, install)
}

// FullRun leaves a slow test to "make test-full", by skipping it under the
// -short of "make test". Why says what takes the time.
func FullRun(tb testing.TB, why string) {
	tb.Helper()
	if testing.Short() {
		tb.Skipf("left to make test-full: %s", why)
	}
}
