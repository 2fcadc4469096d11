package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reel/reel/internal/programs/protocol"
)

func TestAClientKeepsItsStoreWhenItChangesFolder(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.run("record run --frames 1")
	sh.check(os.Mkdir(filepath.Join(sh.dir, "below"), 0o777))
	call := `{"call": "command", "args": ["pin", "run"], "dir": "below"}`
	cmd := exec.CommandContext(t.Context(), program, "connect", "--store", filepath.Base(sh.store))
	cmd.Dir, cmd.Stdin = sh.dir, bytes.NewReader(protocol.AppendParts(protocol.Greeting(), protocol.Tell, []byte(call)))
	replies, err := cmd.Output()
	if err != nil || !sh.branch("run").Pinned {
		t.Errorf("the recording is not pinned, and the client is told %q: %v", replies, err)
	}
}
