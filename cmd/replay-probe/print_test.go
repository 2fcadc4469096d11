package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/reel/reel/replay"
)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range (&app{stdout: io.Discard, stderr: io.Discard}).root().Commands() {
		if !cmd.Hidden && !strings.Contains(cmd.Example, program+" "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
		cmd.InheritedFlags() // which merges them
		for word := range strings.FieldsSeq(cmd.Example) {
			name, ok := strings.CutPrefix(word, "--")
			if ok && cmd.Flag(strings.Split(name, "=")[0]) == nil {
				t.Errorf("the example of %s uses %s, which it does not have", cmd.Name(), word)
			}
		}
	}
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range (&app{stdout: io.Discard, stderr: io.Discard}).root().Commands() {
		if cmd.Hidden {
			continue
		}
		if !bytes.Contains(manual, []byte("`"+cmd.Name())) {
			t.Errorf("docs/commands.md lacks %s", cmd.Name())
		}
		// Commands that have a page of their own are only pointed to.
		if bytes.Contains(manual, []byte("### `"+cmd.Name())) {
			cmd.Flags().VisitAll(func(f *pflag.Flag) {
				if !bytes.Contains(manual, []byte("--"+f.Name)) {
					t.Errorf("docs/commands.md lacks %s --%s", cmd.Name(), f.Name)
				}
			})
		}
	}
}

func TestLargeTreesAreDrawnWholeAndNarrow(t *testing.T) {
	const branches = 20_000
	for shape, parentOf := range map[string]func(int) string{
		"chain": func(i int) string { return when(i > 0, fmt.Sprint("b", i-1)) },
		"fan":   func(i int) string { return when(i > 0, "b0") },
		"ring":  func(i int) string { return fmt.Sprint("b", (i+1)%branches) },
	} {
		var all []replay.BranchInfo
		for i := range branches {
			all = append(all, replay.BranchInfo{Name: replay.Name{Branch: fmt.Sprint("b", i)}, Parent: parentOf(i)})
		}
		seen, visits := map[string]bool{"": true}, 0
		walkTree(all, func(b replay.BranchInfo, twigs string) {
			if visits > 0 && !seen[b.Parent] || len(twigs) > 100 {
				t.Fatalf("in a %s, %s comes before its parent or after %d bytes", shape, b.Name.Branch, len(twigs))
			}
			seen[b.Name.Branch] = true
			visits++
		})
		if visits != branches || len(seen) != branches+1 {
			t.Errorf("a %s has %d lines for %d branches", shape, visits, len(seen)-1)
		}
	}
}
