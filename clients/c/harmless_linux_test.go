package c_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/reel/reel/internal/testkit/needs"
)

// field returns a value from a file of /proc/PID, or "" if the process has gone.
func field(p *os.Process, file, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Pid, file))
	if match := regexp.MustCompile(`(?m)^` + name + `:\s*(\S+)`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func state(p *os.Process) string { return field(p, "status", "State") }

// descriptors returns what each of a process's descriptors is open to.
func descriptors(p *os.Process) map[int]string {
	open := map[int]string{}
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Pid))
	for _, link := range links {
		fd, _ := strconv.Atoi(filepath.Base(link))
		open[fd], _ = os.Readlink(link)
	}
	return open
}

// written returns the bytes that the game has written to anything.
func (g *game) written() int {
	n, _ := strconv.Atoi(field(g.cmd.Process, "io", "wchar"))
	return n
}

// freeze stops every thread of the recorder.
func (g *game) freeze(recorder *os.Process) {
	_ = recorder.Signal(syscall.SIGSTOP)
	g.eventually("the recorder stopped", func() bool {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", recorder.Pid))
		return !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
			return field(recorder, "task/"+thread.Name()+"/status", "State") != "T"
		})
	})
}

// killAndThaw kills the game, lets its frozen recorder go on, and waits for that to finish.
func (g *game) killAndThaw(recorder *os.Process) {
	_ = g.cmd.Process.Kill()
	g.eventually("the game died", func() bool { return state(g.cmd.Process) == "Z" })
	_ = recorder.Signal(syscall.SIGCONT)
	_ = g.cmd.Wait()
}

// playsOn checks that recording ends with that code, that each call then says so, and that the game exits cleanly.
func (g *game) playsOn(code int, why ...string) {
	g.Helper()
	g.eventually("the recorder failed", func() bool {
		got, _ := g.do("play", 30)
		return got != ok
	})
	for _, call := range []string{"input", "value", "frame", "mark", "meta", "report", "on-crash", "wait"} {
		g.want(code, call, 1)
	}
	g.want(code, "play", 1000)
	g.want(0, "due")
	contains(g.T, g.want(ok, "error"), why...)
	g.want(code, "stop")
	g.quit()
}

func TestANullRecorderIsHarmless(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, l language) {
		g := newFolder(t).game(l, 0, 64)
		if text := g.want(ok, "name") + g.want(ok, "warning"); text != "" {
			t.Errorf("no recorder has the name or warning %q", text)
		}
		g.playsOn(usage, "no recorder")
	})
}

func TestTheGamePlaysOnWithoutARecorder(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, script, store string
		code                int
		why                 string
	}{
		{"missing", "", "store", missing, "cannot start ./recorder: No such file"},
		{"exits at once", "exit 2", "store", gone, "without a word"},
		{"another program", "exec yes", "store", 1, "not a replay-probe"},
		{"a later protocol", `printf 'reel\2\0\0\0'; exec sleep 600`, "store", 1, "version 1"},
		{"a huge message", `printf 'reel\1\0\0\0W\377\377\377\377'; exec sleep 600`, "store", 1, "too long"},
		{"an empty error", `printf 'reel\1\0\0\0X\0\0\0\0'`, "store", 1, ""},
		{"a store that is a file", `exec replay-probe "$@"`, "recorder/store", 1, "not a directory"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			g := newFolder(t).game(c99, 0, 3<<20)
			if test.script != "" {
				g.script("recorder", test.script)
			}
			g.want(ok, "start", "./recorder", test.store, "run")
			g.playsOn(test.code, test.why)
		})
	}
}

func TestTheGamePlaysOnWhenItsRecorderIsKilled(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, l language) {
		g := newFolder(t).game(l, 0, 3<<20)
		recorder := g.start()
		g.want(ok, "play", 100)
		g.wait(ok)
		_ = recorder.Kill()
		g.playsOn(gone, "killed")
		if frames := g.only("store").Frames; frames < 100 {
			t.Errorf("%d frames are left of the 100 that reel_wait vouched for", frames)
		}
	})
}

func TestTheGameGivesUpOnAStuckRecorder(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64<<10)
	g.want(ok, "be-awkward") // the timer cuts each wait short
	g.want(ok, "patience", 300)
	recorder := g.start()
	g.want(ok, "on-crash", 30, "crash.reel")
	g.wait(ok)
	g.freeze(recorder)
	g.want(stuck, "wait", 20)
	g.want(ok, "play", 1)
	g.playsOn(stuck, "stuck") // which also waits for the recorder's end
	if _, err := os.Stat(g.path("crash.reel")); err == nil {
		t.Error("the recorder took being given up for a crash")
	}
}

func TestTheGamePlaysOnWhenTheDiskIsFull(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		needs.Missing(t, "the right to mount a tmpfs ("+err.Error()+")", "running the tests as root")
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	g := f.game(c99, 0, 64)
	g.want(ok, "start", "replay-probe", disk+"/store", "run")
	g.want(ok, "play", 100)
	g.wait(ok)
	if os.WriteFile(disk+"/filler", make([]byte, 2<<20), 0o644) == nil {
		t.Fatal("the disk is not full")
	}
	g.playsOn(diskFull, "space")
	g.probe(disk+"/store", "verify", "run@100", "--machine", g.machine)
}

func TestAMistakeOfTheGamesEndsTheRecordingAndIsNoCrash(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64)
	g.start()
	g.want(ok, "play", 10)
	g.want(usage, "frame")
	g.playsOn(usage, "no reel_input")
	if marks := ask[[]mark](g.folder, "store", "mark", "run"); len(marks) > 0 || g.only("store").Frames != 10 {
		t.Errorf("the store has %+v and the marks %+v, want 10 frames and none", g.only("store"), marks)
	}
}

func TestTheGamesProcessIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{"due", "be-awkward", "close-stdio"} {
		t.Run(setup, func(t *testing.T) {
			t.Parallel()
			g := newFolder(t).game(c99, 0, 3<<20)
			g.want(ok, setup)
			process := g.cmd.Process
			look := func() string {
				children := read(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", process.Pid))
				signals := field(process, "status", "SigIgn") + " " + field(process, "status", "SigCgt")
				return fmt.Sprintf("signals %s, blocked %x, children [%s]", signals, blocked(process), children)
			}
			before, open := look(), descriptors(process)

			recorder := g.start()
			g.want(ok, "play", 100)
			g.wait(ok)
			if during := look(); during != before {
				t.Errorf("the game had %s, and now has %s", before, during)
			}
			for fd := range descriptors(process) {
				flags, _ := strconv.ParseInt(field(process, fmt.Sprint("fdinfo/", fd), "flags"), 8, 64)
				if open[fd] == "" && (fd <= 2 || flags&syscall.O_CLOEXEC == 0) {
					t.Errorf("descriptor %d, with the flags %o, is a standard one or would be inherited", fd, flags)
				}
			}
			for fd, target := range descriptors(recorder) {
				if target == "/dev/full" {
					t.Errorf("the recorder has the game's file as descriptor %d", fd)
				}
			}
			if field(recorder, "status", "NSsid") == field(process, "status", "NSsid") {
				t.Error("the recorder is in the game's session")
			}

			g.want(ok, "stop")
			if after := look(); after != before || fmt.Sprint(descriptors(process)) != fmt.Sprint(open) {
				t.Errorf("the game had %s and %v, and is left with %s and %v", before, open, after, descriptors(process))
			}
			g.quit()
			g.eventually("the recorder exited", func() bool { return strings.Contains("Z", state(recorder)) })
			g.probe("store", "verify", "run@100", "--machine", g.machine)
		})
	}
}

// blocked returns the signals that a process blocks, less SIGALRM, which is blocked while its handler runs.
func blocked(p *os.Process) uint64 {
	mask, _ := strconv.ParseUint(field(p, "status", "SigBlk"), 16, 64)
	return mask &^ (1 << (syscall.SIGALRM - 1))
}
