package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
)

// scriptPrograms are on the $PATH of every test in this package. A test file may add to them in init.
var scriptPrograms = map[string]func(){program: main}

// scriptCommands are what scripts can use beyond testscript's own. A test file may add to them in init.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"exits": scriptExits,
	"json":  scriptJSON,
	"rom":   scriptROM,
	"needs": scriptNeeds,
}

func TestMain(m *testing.M) {
	// The race detector would otherwise sleep for a second as each process ends.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, scriptPrograms)
}

// TestScripts runs each file in testdata. Run one with -run TestScripts/NAME.
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

// runScripts runs the scripts in a folder, with further KEY=VALUE settings.
func runScripts(t *testing.T, dir string, env ...string) {
	testscript.Run(t, testscript.Params{
		Dir:  dir,
		Cmds: scriptCommands,
		Setup: func(e *testscript.Env) error {
			core, err := filepath.Abs("../../emu/libretro/testdata/awkward.c")
			e.Values[testKey{}] = e.T()
			e.Vars = append(e.Vars, "REEL_CORES="+os.Getenv("REEL_CORES"), "AWKWARD_CORE="+core)
			e.Vars = append(e.Vars, env...)
			return err
		},
	})
}

type testKey struct{}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

// exits CODE PROGRAM ARGS... runs a program that must end with that code, and not by a panic.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	err := ts.Exec(args[1], args[2:]...)
	if errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] || strings.Contains(ts.ReadFile("stderr"), "\ngoroutine ") {
		ts.Fatalf("the exit code is %d, want %s and no panic", code, args[0])
	}
}

// json PATH VALUE... checks that stdout is one JSON value with each VALUE, as
// compact JSON, at its PATH: keys and indexes between dots, or "length".
func scriptJSON(ts *testscript.TestScript, neg bool, args []string) {
	var root any
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	decoder.UseNumber()
	ts.Check(decoder.Decode(&root))
	if decoder.More() || len(args)%2 != 0 {
		ts.Fatalf("want one JSON value on stdout, and a value for each path")
	}
	for ; len(args) > 0; args = args[2:] {
		value, err := jsonAt(root, args[0])
		ts.Check(err)
		got, err := json.Marshal(value)
		ts.Check(err)
		if (string(got) == args[1]) == neg {
			ts.Fatalf("%s is %s", args[0], got)
		}
	}
}

func jsonAt(value any, path string) (any, error) {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		found := false
		switch v := value.(type) {
		case map[string]any:
			value, found = v[step]
		case []any:
			i, err := strconv.Atoi(step)
			if step == "length" {
				value, found = len(v), true
			} else if err == nil && i < len(v) {
				value, found = v[i], true
			}
		}
		if !found {
			return nil, fmt.Errorf("there is no %q on the way to %s", step, path)
		}
	}
	return value, nil
}

// rom SYSTEM FILE writes a test ROM, and skips the script if its core cannot run.
func scriptROM(ts *testscript.TestScript, _ bool, args []string) {
	testrom.Path(testOf(ts), args[0])
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), testrom.Build(args[0]), 0o666))
}

// needs PROGRAM PACKAGE skips the script if a program from a Debian package is missing.
func scriptNeeds(ts *testscript.TestScript, _ bool, args []string) {
	needs.Program(testOf(ts), args[0], "sudo apt install "+args[1])
}
