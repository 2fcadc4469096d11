package testrom

import (
	_ "embed" // for the core's source
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/reel/reel/internal/testkit/needs"
)

//go:embed testdata/puppet.c
var puppetSource string

// Offsets in the puppet's RAM, beside [Frames].
const (
	PuppetBoots = 2 // the first byte of its battery save, plus one
	PuppetBytes = 3 // the sum of the bytes in the game's files, sheets aside
	PuppetFiles = 4 // how many files it read
	PuppetName  = 5 // the name of the first, up to a zero
)

// Puppet builds a core in dir, and returns its path. The core takes .pup, .nes,
// .cue, .m3u and .zip files, and any bytes for a state. Its options are:
//
//	act     what it does: crash, abort, exit, overflow, crash-a-thread, spin or sleep;
//	        start-late (MUST_INITIALIZE), forget (INCOMPLETE) or turn-pal
//	in      where it fails: run, load, save, restore or unload
//	frame   when it acts, or is ready: 1, 5, 45 or 200
//	header  "old" declares its quirks by the number that older libretro.h has
func Puppet(tb testing.TB, dir string) string {
	tb.Helper()
	if runtime.GOOS != "linux" {
		tb.Skip("the core is built for Linux")
	}
	Path(tb, "NES") // which ends the test in a build that runs no cores
	path := filepath.Join(dir, "puppet_libretro.so")
	cc := exec.Command(needs.Program(tb, "cc", "apt install gcc"), "-shared", "-fPIC", "-pthread", "-o", path, "-x", "c", "-")
	cc.Stdin = strings.NewReader(puppetSource)
	if out, err := cc.CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return path
}
