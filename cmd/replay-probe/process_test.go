//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel/internal/app/record"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay"
)

// sameAsUnbroken checks that a branch of the random bot ends where one unbroken run would.
func (sh *shell) sameAsUnbroken(name string) {
	sh.Helper()
	sh.run("fsck")
	sh.run("verify %s", name)
	sh.run("record unbroken --store unbroken --bot random --frames %d", sh.branch(name).Frames)
	if !bytes.Equal(sh.run("seek %s --state -", name), sh.run("seek unbroken --store unbroken --state -")) {
		sh.Errorf("%s does not end as an unbroken run does", name)
	}
}

func TestAKilledRecorderIsResumedUnaided(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.run("record run --bot random --frames 10")
	// The first kills land in start-up, and in the recovery from the kill before.
	for i, delay := range []time.Duration{0, 10, 30, 60, 0, 20, 50, 150} {
		kept := sh.branch("run").Frames
		p := sh.start("record run --resume --bot random --speed 8")
		if i%4 == 3 {
			kept = sh.await("run", kept)
		}
		time.Sleep(delay * time.Millisecond)
		sh.check(p.Process.Kill())
		code := sh.wait(p)
		if code != -1 {
			t.Fatalf("the recorder had ended by itself with %d: %s", code, &p.stderr)
		}
		b := sh.branch("run")
		if b.Live || b.Frames < kept {
			t.Fatalf("after kill %d ls says %+v, and %d frames were durable", i, b, kept)
		}
	}
	end := sh.branch("run").Frames
	sh.run("record run --resume --bot random --frames 45")
	got := sh.branch("run").Frames
	if got != end+45 {
		t.Errorf("45 frames after %d the branch ends at %d", end, got)
	}
	sh.sameAsUnbroken("run")
}

func TestAKillWhileTheStoreIsMadeLeavesItUsable(t *testing.T) {
	t.Parallel()
	began := time.Now()
	newShell(t).run("record run --frames 0")
	whole := time.Since(began)
	for part := range time.Duration(6) {
		sh := newShell(t)
		p := sh.start("record run --bot random")
		time.Sleep(whole * (part + 3) / 8)
		sh.check(p.Process.Kill())
		sh.wait(p)
		sh.run("record next --frames 1")
		sh.run("fsck")
	}
}

func TestASignalStopsARecorderAndKeepsEveryFrame(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		sh := newShell(t)
		p := sh.start("record run --bot random --speed 8 --json")
		sh.await("run", 0)
		sh.check(p.Process.Signal(signal))
		_ = p.Process.Signal(signal) // as timeout does; it may have ended by now
		var result record.Result
		sh.check(json.Unmarshal(sh.finish(p), &result))
		b := sh.branch("run")
		if !result.Interrupted || b.Frames != result.Frames || b.Live {
			t.Errorf("after %v record says %+v, and ls %+v", signal, result, b)
		}
		sh.sameAsUnbroken("run")
	}
}

func TestASecondSignalQuitsAtOnce(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	// A script that never ends holds the program up. Opening it waits until the program has.
	fifo := filepath.Join(sh.dir, "endless")
	sh.check(syscall.Mkfifo(fifo, 0o600))
	p := sh.start("record run --inputs endless")
	script, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	sh.check(err)
	defer script.Close()
	sh.check(p.Process.Signal(syscall.SIGINT))
	go func() {
		for p.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	code := sh.wait(p)
	if code != exitFailed || !strings.Contains(p.stderr.String(), "interrupted again") {
		t.Errorf("it exits %d: %s", code, &p.stderr)
	}
}

func TestABranchHasOneWriter(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	p := sh.start("record run --bot random --speed 4")
	durable := sh.await("run", 0)
	for _, line := range []string{"record run --resume --frames 1", "record run --resume --bot random --frames 1", "rm run", "mv run other"} {
		sh.refuse("being recorded", "%s", line)
	}
	for _, name := range []string{"run", "run/root", "r*"} {
		dry := sh.start("rm %s --dry-run", name)
		sh.finish(dry)
		if !strings.Contains(dry.stderr.String(), "run/root is being recorded") {
			t.Errorf("a dry run of rm %s says %q", name, &dry.stderr)
		}
	}
	// Reading it, forking it and pushing it are all allowed.
	sh.run("branch run@%d --name side", durable)
	sh.run("record run/side --resume --frames 5")
	sh.run("push copy")
	sh.run("seek run@%d --store copy", durable)
	sh.check(p.Process.Signal(syscall.SIGTERM))
	sh.finish(p)
	sh.sameAsUnbroken("run/root")
}

// beside runs a command while another process is stopped. The stopped one may
// hold the store's lock, so it goes on after a while in any case.
func (sh *shell) beside(stopped *process, line string) {
	sh.Helper()
	sh.check(stopped.Process.Signal(syscall.SIGSTOP))
	resume := func() { _ = stopped.Process.Signal(syscall.SIGCONT) } // it may have ended
	timer := time.AfterFunc(2*time.Second, resume)
	sh.run("%s", line)
	timer.Stop()
	resume()
}

func TestAStoppedRecorderLosesNothingToGC(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	// All that the recorder writes is stored already, and is about to be collected.
	sh.run("record twin --bot random --frames 6000")
	p := sh.start("record run --bot random --speed 8")
	var durable replay.Frame
	for _, line := range []string{"rm twin", "gc --repack", "gc --cap 1kB"} {
		durable = sh.await("run", durable)
		sh.beside(p, line)
	}
	sh.check(p.Process.Signal(syscall.SIGTERM))
	sh.finish(p)
	got := sh.branch("run").Frames
	if got < durable {
		t.Errorf("the branch ends at %d, and %d frames were durable", got, durable)
	}
	sh.sameAsUnbroken("run")
}

func TestAStoppedGCLosesNothingOfARecorder(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.run("record twin --bot random --frames 6000")
	sh.run("record run --frames 0")
	began := time.Now()
	sh.run("gc --repack")
	whole := time.Since(began)
	const rounds = 5
	for round := range time.Duration(rounds) {
		if round == 2 {
			// Thinning leaves keyframes to collect, which the recorder then finds stored.
			sh.run("record twin --resume --frames 0 --tiers=100000")
		}
		p := sh.start("gc --repack")
		time.Sleep(whole * (round + 2) / (rounds + 2))
		sh.beside(p, "record run --resume --bot random --frames 1000")
		sh.finish(p)
	}
	got := sh.branch("run").Frames
	if got != rounds*1000 {
		t.Errorf("the branch ends at %d", got)
	}
	sh.run("verify twin")
	sh.sameAsUnbroken("run")
}

func TestASignalEndsACoreThatHangsAndKeepsEveryFrame(t *testing.T) {
	needs.FullRun(t, "the core is given two seconds")
	t.Parallel()
	sh := newShell(t)
	testrom.Puppet(t, sh.dir)
	sh.check(os.WriteFile(filepath.Join(sh.dir, "game.pup"), []byte("*"), 0o666))
	const machine = "--rom game.pup --core ./puppet_libretro.so"
	p := sh.start("record run %s --core-option act=spin --core-option frame=5", machine)
	sh.await("run", 3)
	sh.check(p.Process.Signal(syscall.SIGTERM))
	code, said := sh.wait(p), p.stderr.String()
	if b := sh.branch("run"); code != exitFailed || !strings.Contains(said, "the core hung") || b.Frames != 4 || b.Live {
		t.Errorf("record ended with %d, saying %q, and ls says %+v", code, said, b)
	}
	sh.run("verify run %s", machine)
}
