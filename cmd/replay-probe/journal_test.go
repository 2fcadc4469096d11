package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADamagedJournalStaysUntilItIsDropped(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	p := sh.start("record run --bot random --speed 8")
	sh.await("run", sh.await("run", 0))
	sh.check(p.Process.Kill())
	sh.wait(p)
	written := sh.branch("run").Frames
	files, err := filepath.Glob(filepath.Join(sh.store, "journals", "*"))
	sh.check(err)
	data, err := os.ReadFile(files[0])
	sh.check(err)
	copy(data[40:], "XXXX")
	sh.check(os.WriteFile(files[0], data, 0o600))

	sh.run("record run --resume --bot random --frames 30")
	sh.run("gc")
	fsck := sh.start("fsck")
	code := sh.wait(fsck)
	if code != 4 || !strings.Contains(fsck.stdout.String(), fmt.Sprintf("costs frames 1 to %d ", written)) ||
		!strings.Contains(fsck.stderr.String(), "gc --drop-damaged") {
		t.Errorf("of %d frames, fsck exits %d and says %s", written, code, fsck.stdout.String())
	}
	sh.run("gc --drop-damaged")
	sh.run("fsck")
	sh.run("verify run")
}
