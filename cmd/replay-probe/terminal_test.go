package main

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestNoPathOrMetadataDrivesTheTerminal(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no folder there can have such a name")
	}
	const controls = "\x1b\a\r\u009b\u202e\u2066\u200f\u2028"
	dir := t.TempDir()
	store, far := filepath.Join(dir, "store"+controls), filepath.Join(dir, "far"+controls)
	run := func(args ...string) []byte {
		var stdout, stderr bytes.Buffer
		(&app{stdout: &stdout, stderr: &stderr}).run(t.Context(), append(args, "--store", store))
		if said := stdout.String() + stderr.String(); said == "" || strings.ContainsAny(said, controls) {
			t.Errorf("%q printed %q", args, said)
		}
		return stdout.Bytes()
	}
	const word = "مي\u200cخواهم 👩\u200d🔬" // these joiners are part of it
	run("record", "run", "--frames", "1", "--meta", "k="+controls, "--meta", "word="+word)
	for _, args := range [][]string{
		{"push", far}, {"pull", far}, {"pull", far + "absent"}, {"ls"}, {"config", "remote.far", far}, {"config"}, {"du"}, {"fsck"},
		{"export", "run", far + ".reel"}, {"seek", "run", "--png", far + ".png"}, {"import", far + ".reel"},
	} {
		run(args...)
		run(append(args, "--json")...)
	}
	var listed []struct{ Meta map[string]string }
	if err := json.Unmarshal(run("ls", "--json"), &listed); err != nil || listed[0].Meta["k"] != controls {
		t.Errorf("the JSON has %q (%v)", listed, err)
	}
	if text := run("ls"); !bytes.Contains(text, []byte(word)) {
		t.Errorf("ls printed %q", text)
	}
}
