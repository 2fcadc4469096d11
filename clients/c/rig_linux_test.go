// These are the tests of reel.h, the flight recorder for C and C++ engines: see docs/c.md.
package c_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel/internal/testkit/needs"
)

// forever bounds each wait that must end. It is long, so that load alone never reaches it.
const forever = 3 * time.Minute

// The codes and flags of reel.h.
const (
	ok       = 0
	usage    = 2
	diskFull = 10
	missing  = 64
	gone     = 65
	stuck    = 66

	noChecksum  = 1
	noSnapshots = 2
)

// built holds the programs that the tests build, and is first on their PATH.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "reel-c-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	os.Setenv("PATH", built+string(os.PathListSeparator)+os.Getenv("PATH"))
	m.Run()
}

// A language is a compiler and the flags that choose its standard.
type language struct {
	name, compiler string
	flags          []string
}

var (
	c99 = language{"c99", "gcc", []string{"-std=c99"}}
	cpp = language{"c++", "g++", []string{"-x", "c++", "-std=c++11"}}

	strict    = []string{"-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion", "-Wcast-qual"}
	sanitized = []string{"-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-pthread"}
)

func inBothLanguages(t *testing.T, test func(*testing.T, language)) {
	t.Parallel()
	for _, l := range []language{c99, cpp} {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
}

var builds sync.Map // a program's name to the func() error that builds it once

// build runs a compiler that takes -o first, once for each name, and returns the program's path.
func build(t *testing.T, name string, compiler []string, args ...string) string {
	t.Helper()
	path := filepath.Join(built, name)
	once, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		cmd := exec.Command(compiler[0], compiler[1:]...)
		cmd.Args = append(append(cmd.Args, "-o", path), args...)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		return nil
	}))
	if err := once.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

// compile builds C sources with every warning as an error.
func (l language) compile(t *testing.T, name string, flags []string, sources ...string) string {
	t.Helper()
	compiler := []string{needs.Program(t, l.compiler, "apt-get install gcc g++ musl-tools gcc-mingw-w64-x86-64-win32")}
	for _, source := range append(sources, "reel.h") {
		read(t, source) // so that go test's cache knows of it
	}
	compiler = append(append(append(compiler, l.flags...), strict...), flags...)
	return build(t, l.name+"-"+name, compiler, sources...)
}

func replayProbe(t *testing.T) string {
	t.Helper()
	return build(t, "replay-probe", []string{"go", "build"}, "../../cmd/replay-probe")
}

func (l language) gems(t *testing.T) string {
	t.Helper()
	replayProbe(t)
	return l.compile(t, "gems", sanitized, "example/gems.c")
}

func (l language) driven(t *testing.T) string {
	t.Helper()
	replayProbe(t)
	return l.compile(t, "driven", sanitized, "testdata/driven.c", "testdata/implementation.c")
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// A folder is where a test's programs run.
type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), forever)
	f.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = f.dir
	cmd.WaitDelay = forever
	return cmd
}

// run returns once the program has exited, and any recorder that it started has let go of its stderr.
func (f folder) run(program string, args ...string) (stdout, stderr string, exit int) {
	f.Helper()
	var out, errs strings.Builder
	cmd := f.command(program, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		f.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// probe runs a command of replay-probe that must succeed, and returns its output.
func (f folder) probe(store string, args ...string) string {
	f.Helper()
	stdout, stderr, exit := f.run(replayProbe(f.T), append([]string{"--store", store}, args...)...)
	if exit != 0 {
		f.Fatalf("replay-probe %q: exit %d\n%s%s", args, exit, stdout, stderr)
	}
	return stdout
}

// ask is probe with --json.
func ask[T any](f folder, store string, args ...string) (answer T) {
	f.Helper()
	if err := json.Unmarshal([]byte(f.probe(store, append(args, "--json")...)), &answer); err != nil {
		f.Fatal(err)
	}
	return answer
}

type branch struct {
	Recording         string
	Frames, Keyframes int
	Live              bool
	Meta              map[string]string
}

type mark struct {
	Name, Note string
	Frame      int
}

// only returns the one branch of a store.
func (f folder) only(store string) branch {
	f.Helper()
	branches := ask[[]branch](f, store, "ls")
	if len(branches) != 1 {
		f.Fatalf("%s has %+v, want one branch", store, branches)
	}
	return branches[0]
}

// script writes a shell script, and returns its path.
func (f folder) script(name, body string) string {
	f.Helper()
	// A fork in another test would inherit the open file, and the script could then not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(f.path(name), []byte("#!/bin/sh\n"+body+"\n"), 0o755); err != nil {
		f.Fatal(err)
	}
	return f.path(name)
}

func (f folder) eventually(what string, holds func() bool) {
	f.Helper()
	for end := time.Now().Add(forever); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			f.Fatalf("it never came about that %s", what)
		}
	}
}

// A game is a running testdata/driven.c, in a process group of its own.
type game struct {
	folder
	cmd      *exec.Cmd
	commands io.WriteCloser
	answers  *bufio.Reader
	stderr   bytes.Buffer
	machine  string // the command for --machine
}

func (f folder) game(l language, flags, stateSize int) *game {
	f.Helper()
	g := &game{folder: f, cmd: f.command(l.driven(f.T), strconv.Itoa(flags), strconv.Itoa(stateSize))}
	g.machine = g.cmd.String() + " serve"
	g.cmd.Stderr = &g.stderr
	g.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	g.commands, _ = g.cmd.StdinPipe()
	answers, _ := g.cmd.StdoutPipe()
	g.answers = bufio.NewReader(answers)
	if err := g.cmd.Start(); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() {
		g.commands.Close()
		_ = g.cmd.Wait()
	})
	return g
}

func (g *game) tell(words ...any) {
	line := strings.Repeat("\t%v", len(words))[1:]
	fmt.Fprintln(g.commands, strings.ReplaceAll(fmt.Sprintf(line, words...), "\n", "\x01"))
}

func (g *game) do(words ...any) (code int, text string) {
	g.Helper()
	g.tell(words...)
	line, err := g.answers.ReadString('\n')
	if err != nil {
		g.Fatalf("the game died at %v: %v\n%s", words, g.cmd.Wait(), &g.stderr)
	}
	number, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	code, _ = strconv.Atoi(number)
	return code, text
}

// want gives a command, checks its code, and returns its text.
func (g *game) want(want int, words ...any) string {
	g.Helper()
	code, text := g.do(words...)
	if code != want {
		_, why := g.do("error")
		_, warning := g.do("warning")
		g.Fatalf("%v returned %d, want %d (error %q, warning %q)", words, code, want, why, warning)
	}
	return text
}

// wait has the game call reel_wait.
func (g *game) wait(want int) {
	g.Helper()
	g.want(want, "wait", forever.Milliseconds())
}

// start records "run" in "store", and returns the process of the recorder once that has begun.
func (g *game) start() (recorder *os.Process) {
	g.Helper()
	g.want(ok, "start", g.script("recorder", `echo $$ > pid; exec replay-probe "$@"`), "store", "run")
	g.wait(ok)
	pid, err := strconv.Atoi(strings.TrimSpace(read(g.T, g.path("pid"))))
	if err != nil {
		g.Fatal(err)
	}
	recorder, _ = os.FindProcess(pid)
	g.Cleanup(func() { _ = recorder.Signal(syscall.SIGCONT) })
	return recorder
}

// quit ends the game, which the sanitizers must find clean, and waits for its recorder.
func (g *game) quit() {
	g.Helper()
	g.do("stop")
	g.commands.Close()
	if err := g.cmd.Wait(); err != nil {
		g.Fatalf("the game: %v\n%s", err, &g.stderr)
	}
}

// kill signals the game's whole process group, and waits for its recorder.
func (g *game) kill(signal syscall.Signal) {
	g.Helper()
	if err := syscall.Kill(-g.cmd.Process.Pid, signal); err != nil {
		g.Fatal(err)
	}
	_ = g.cmd.Wait()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}
