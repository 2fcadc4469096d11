package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/reel/reel/internal/testkit/needs"
)

// onSmallDisk puts the shell's store on a disk of 1 MB, and returns the disk's folder.
func (sh *shell) onSmallDisk() string {
	disk := sh.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"); err != nil {
		needs.Missing(sh, "the right to mount a tmpfs ("+err.Error()+")", "running the tests as root")
	}
	sh.Cleanup(func() { sh.check(syscall.Unmount(disk, syscall.MNT_DETACH)) })
	sh.store = filepath.Join(disk, "store")
	return disk
}

// fill takes whatever space a disk has left.
func (sh *shell) fill(disk string) {
	f, err := os.CreateTemp(disk, "filler")
	sh.check(err)
	defer f.Close()
	_, err = f.Write(make([]byte, 2<<20))
	if !errors.Is(err, syscall.ENOSPC) {
		sh.Fatalf("filling the disk: %v", err)
	}
}

func TestAFullDiskStopsOnlyTheRecorder(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	disk := sh.onSmallDisk()
	sh.run("record spare --bot random --seed 1 --frames 3000 --keyframe-every 2")
	sh.refuse("disk is full", "record run --bot random --keyframe-every 1")
	end := sh.branch("run").Frames
	if end == 0 {
		t.Fatal("the recorder kept nothing")
	}

	sh.fill(disk)
	sh.refuse("no space left", "seek run --png %s/at.png", disk)
	left, _ := filepath.Glob(filepath.Join(disk, "*.p*"))
	if len(left) > 0 {
		t.Errorf("the failed seek left %v", left)
	}
	for _, line := range []string{"seek run --png at.png", "verify run", "fsck", "du", "gc"} {
		sh.run("%s", line)
	}
	sh.fill(disk)
	sh.run("rm spare")
	sh.run("gc")
	sh.run("record run --resume --bot random --frames 30")
	got := sh.branch("run").Frames
	if got != end+30 {
		t.Errorf("30 frames after %d the branch ends at %d", end, got)
	}
	sh.sameAsUnbroken("run")
}

func TestAReadOnlyStoreCanBeRead(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	disk := sh.onSmallDisk()
	// A killed recorder leaves a journal, which readers cannot seal.
	p := sh.start("record run --bot random --speed 8")
	end := sh.await("run", 0)
	sh.check(p.Process.Kill())
	sh.wait(p)
	want := sh.run("seek run@%d --ram -", end)

	sh.check(syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	if !bytes.Equal(sh.run("seek run@%d --ram -", end), want) {
		t.Error("the frame is not what it was")
	}
	for _, line := range []string{"ls", "log run", "verify run", "fsck", "du", "config", "gc --dry-run", "gc --history", "push copy"} {
		sh.run("%s", line)
	}
	sh.refuse("read-only", "record other --frames 1")
	sh.refuse("read-only", "rm run")
}
