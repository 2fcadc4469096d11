package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// A shell runs the program as real processes, in a folder of its own.
type shell struct {
	*testing.T
	dir, store string
}

func newShell(t *testing.T) *shell {
	dir := t.TempDir()
	return &shell{t, dir, filepath.Join(dir, stores.DefaultFolder)}
}

// A process is a run of the program that has been started.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

// start starts a command line, which is split at spaces. It is killed if it outlasts the test, or hangs.
func (sh *shell) start(format string, args ...any) *process {
	sh.Helper()
	ctx, cancel := context.WithTimeout(sh.Context(), 3*time.Minute)
	sh.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, program, strings.Fields(fmt.Sprintf(format, args...))...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = sh.dir, append(os.Environ(), "REEL_STORE="+sh.store), &p.stdout, &p.stderr
	sh.check(p.Start())
	return p
}

// wait returns the exit code, or -1 after a fatal signal.
func (sh *shell) wait(p *process) int {
	sh.Helper()
	err := p.Wait()
	if !errors.As(err, new(*exec.ExitError)) {
		sh.check(err)
	}
	if strings.Contains(p.stderr.String(), "\ngoroutine ") || strings.Contains(p.stderr.String(), "DATA RACE") {
		sh.Fatalf("%v:\n%s", p.Args, &p.stderr)
	}
	return p.ProcessState.ExitCode()
}

// finish waits for a process that must succeed, and returns its stdout.
func (sh *shell) finish(p *process) []byte {
	sh.Helper()
	code := sh.wait(p)
	if code != exitDone {
		sh.Fatalf("%v exits %d:\n%s%s", p.Args, code, &p.stdout, &p.stderr)
	}
	return p.stdout.Bytes()
}

func (sh *shell) run(format string, args ...any) []byte {
	sh.Helper()
	return sh.finish(sh.start(format, args...))
}

// refuse runs a command that must fail, and say why.
func (sh *shell) refuse(why, format string, args ...any) {
	sh.Helper()
	p := sh.start(format, args...)
	code := sh.wait(p)
	if code != exitFailed || !strings.Contains(p.stderr.String(), why) {
		sh.Fatalf("%v exits %d, want 1 and %q:\n%s", p.Args, code, why, &p.stderr)
	}
}

// branch returns what ls says of a branch: nothing, if there is none yet.
func (sh *shell) branch(name string) catalog.Branch {
	sh.Helper()
	p := sh.start("ls --json %s", name)
	if sh.wait(p) != exitDone {
		why := p.stderr.String()
		if !strings.Contains(why, "not found") && !strings.Contains(why, "no store") {
			sh.Fatal(why)
		}
		return catalog.Branch{}
	}
	var rows []catalog.Branch
	sh.check(json.Unmarshal(p.stdout.Bytes(), &rows))
	return rows[0]
}

// await waits until a branch is being recorded past a frame, and returns its durable end.
func (sh *shell) await(name string, past replay.Frame) replay.Frame {
	sh.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		b := sh.branch(name)
		if b.Live && b.Frames > past {
			return b.Frames
		}
	}
	sh.Fatalf("%s never got past frame %d", name, past)
	return 0
}

func (sh *shell) check(err error) {
	sh.Helper()
	if err != nil {
		sh.Fatal(err)
	}
}

// Exit codes, as docs/commands.md gives them.
const (
	exitDone    = 0
	exitFailed  = 1
	exitDamaged = 4
)
