package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The rows that ratios are taken from.
const (
	rowImport     = "reel import"
	rowRepack     = "reel gc --repack"
	rowPlain      = "XOR and zstd"
	rowAggressive = "git gc --aggressive"
	rowRestic     = "restic backup"
	rowXZ         = "xz -9, one stream"
)

// Peers names the programs that reel can be measured beside.
func Peers() []string { return []string{"git", "restic", "borg", "xz"} }

var peers = map[string]struct {
	version string // the argument that prints it
	measure func(*trial)
}{
	"git":    {"--version", (*trial).git},
	"restic": {"version", (*trial).restic},
	"borg":   {"--version", (*trial).borg},
	"xz":     {"--version", (*trial).xz},
}

// A trial is one program at work on one corpus. After an error it does nothing more.
type trial struct {
	ctx     context.Context
	program string
	corpus  corpus
	states  string // the working folder, which holds only the corpus's states
	home    string // stands for the user's home, configuration and cache folders
	repo    string
	env     []string
	stdin   io.Reader
	stdout  io.Writer
	rows    []Row
	err     error
}

// run runs the program with nothing of the user's environment but what finds and starts it.
func (t *trial) run(args ...string) (took Seconds) {
	if t.err != nil {
		return 0
	}
	cmd := exec.CommandContext(t.ctx, t.program, args...)
	for _, key := range []string{"PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "GOMAXPROCS"} {
		value, ok := os.LookupEnv(key)
		if ok {
			cmd.Env = append(cmd.Env, key+"="+value)
		}
	}
	for _, key := range []string{"HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "TMPDIR", "TMP"} {
		cmd.Env = append(cmd.Env, key+"="+t.home)
	}
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = t.states, append(cmd.Env, t.env...), t.stdin, t.stdout, &stderr
	took, err := timed(cmd.Run)
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %.500s", filepath.Base(t.program), args[0], err, bytes.TrimSpace(stderr.Bytes()))
		t.err = cmp.Or(t.ctx.Err(), err)
	}
	return took
}

// row notes a time, and the present size of a file or folder.
func (t *trial) row(name string, took Seconds, path string) {
	if t.err == nil {
		var size int64
		size, t.err = folderBytes(path)
		t.rows = append(t.rows, Row{name, size, took})
	}
}

func (t *trial) version(argument string) string {
	var out strings.Builder
	t.stdout = &out
	t.run(argument)
	line, _, _ := strings.Cut(out.String(), "\n")
	return strings.TrimSpace(line)
}

func (t *trial) reel() {
	step := func(name string, args ...string) {
		t.row(name, t.run(append(args, "--store", t.repo)...), t.repo)
		if t.err == nil {
			t.err = t.corpus.heldBy(t.ctx, t.repo)
		}
	}
	step(rowImport, "import", t.corpus.dir)
	step(rowRepack, "gc", "--repack", "--cap", "none")
}

// git counts only the folder of packs, which leaves out hooks, refs and the index.
func (t *trial) git() {
	t.env = []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_DIR=" + t.repo, "GIT_WORK_TREE=" + t.states,
		"GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=",
	}
	t.run("init", "--quiet")
	t.run("config", "gc.auto", "0")
	t.run("config", "maintenance.auto", "false")
	added := t.run("add", "--all", "--force") + t.run("commit", "--quiet", "--message", "states")
	t.row("git add, commit", added, filepath.Join(t.repo, "objects"))
	t.row(rowAggressive, t.run("gc", "--quiet", "--aggressive"), filepath.Join(t.repo, "objects", "pack"))
}

func (t *trial) restic() {
	t.env = []string{"RESTIC_REPOSITORY=" + t.repo, "RESTIC_PASSWORD=bench", "RESTIC_CACHE_DIR=" + t.home}
	t.run("init", "--quiet")
	t.row(rowRestic, t.run("backup", "--quiet", "."), t.repo)
}

// borg gets chunks of about 4 KiB, since a state is smaller than one of its usual 2 MiB.
func (t *trial) borg() {
	t.env = []string{"BORG_REPO=" + t.repo, "BORG_BASE_DIR=" + t.home}
	t.run("init", "--encryption=none")
	took := t.run("create", "--chunker-params=buzhash,10,23,12,4095", "--compression=zstd,3", "::states", ".")
	t.row("borg create, 4 KiB chunks", took, filepath.Join(t.repo, "data"))
}

func (t *trial) xz() {
	out, err := os.Create(t.repo)
	t.err = err
	if err != nil {
		return
	}
	t.stdin, t.stdout = t.corpus.stream(), out
	took := t.run("-9", "--threads=1", "--stdout")
	t.err = cmp.Or(t.err, out.Close())
	t.row(rowXZ, took, t.repo)
}
