package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() {
	scriptCommands["collect"] = scriptCollect
	scriptCommands["released"] = scriptReleased
}

// released returns the lines of one kind in surface.list, each without that first word.
func released(t testing.TB, kind string) []string {
	text, err := os.ReadFile("testdata/released/surface.list")
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(string(text)) {
		rest, found := strings.CutPrefix(strings.TrimSpace(line), kind+" ")
		if found {
			lines = append(lines, rest)
		}
	}
	if len(lines) == 0 {
		t.Fatalf("surface.list lists no %s", kind)
	}
	return lines
}

// commandsAndFlags describes cmd and all below it in the lines of surface.list.
func commandsAndFlags(cmd *cobra.Command) []string {
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	cmd.InheritedFlags() // which merges them
	lines := []string{"command " + cmd.CommandPath()}
	for _, alias := range cmd.Aliases {
		lines = append(lines, "command "+cmd.Parent().CommandPath()+" "+alias)
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		flag := "flag " + cmd.CommandPath() + " --" + f.Name
		lines = append(lines, flag)
		if f.Shorthand != "" {
			lines = append(lines, flag+" -"+f.Shorthand)
		}
	})
	for _, below := range cmd.Commands() {
		lines = append(lines, commandsAndFlags(below)...)
	}
	return lines
}

func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	root := (&app{stdout: io.Discard, stderr: io.Discard}).root()
	root.SetArgs([]string{cobra.ShellCompRequestCmd, ""}) // cobra adds this command only when it is run
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	present := commandsAndFlags(root)
	for _, kind := range []string{"command", "flag"} {
		for _, line := range released(t, kind) {
			if !slices.Contains(present, kind+" "+line) {
				t.Errorf("the released %s %q is gone", kind, line)
			}
		}
	}
}

// The scripts run each command until it has printed every key, the optional ones too.
func TestReleasedKeysArePrinted(t *testing.T) {
	scripts, err := filepath.Glob("testdata/released/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	var checked []string
	for _, script := range scripts {
		text, err := os.ReadFile(script)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			commands, found := strings.CutPrefix(line, "released ")
			if found {
				checked = append(checked, strings.Fields(commands)...)
			}
		}
	}
	for _, line := range released(t, "key") {
		if !slices.Contains(checked, strings.Fields(line)[0]) {
			t.Errorf("no script checks the key %q", line)
		}
	}
	runScripts(t, "testdata/released")
}

// collect COMMAND ARGS... runs a command with --json until it has printed its
// result, whatever its exit code, and adds the result's keys to $KEYS_OF_COMMAND.
func scriptCollect(ts *testscript.TestScript, _ bool, args []string) {
	ctx, stop := context.WithCancel(testOf(ts).Context())
	defer stop()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, slices.Concat(args, []string{"--json"})...)
	cmd.Dir, cmd.Stderr = ts.MkAbs("."), &stderr
	cmd.Env = append(os.Environ(), "REEL_STORE=.reel", "PATH="+ts.Getenv("PATH"))
	stdout, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	var result any
	err = json.NewDecoder(stdout).Decode(&result)
	if args[0] == "serve" {
		stop()
	}
	exit := cmd.Wait()
	if err != nil {
		ts.Fatalf("no JSON (%v, %v): %s", err, exit, &stderr)
	}
	variable := "KEYS_OF_" + args[0]
	ts.Setenv(variable, ts.Getenv(variable)+" "+strings.Join(keyPaths("", result), " "))
}

// keyPaths lists the keys in a JSON value: {"a":[{"b":1}]} has .a and .a[].b.
func keyPaths(above string, value any) (paths []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			paths = append(paths, above+"."+key)
			paths = append(paths, keyPaths(above+"."+key, inner)...)
		}
	case []any:
		for _, inner := range value {
			paths = append(paths, keyPaths(above+"[]", inner)...)
		}
	}
	return paths
}

// released COMMAND... checks that collect has seen every released key of those commands.
func scriptReleased(ts *testscript.TestScript, _ bool, commands []string) {
	var gone []string
	for _, line := range released(testOf(ts), "key") {
		command, path, _ := strings.Cut(line, " ")
		printed := strings.Fields(ts.Getenv("KEYS_OF_" + command))
		if slices.Contains(commands, command) && !slices.Contains(printed, path) {
			gone = append(gone, line)
		}
	}
	if len(gone) > 0 {
		ts.Fatalf("these released keys are gone:\n%s", strings.Join(gone, "\n"))
	}
}
