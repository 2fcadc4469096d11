//go:build unix

package bot

import (
	"os/exec"
	"sync"
	"syscall"
)

// A group is a process and all that it starts. Being a process group of its own,
// it does not get the terminal's Ctrl-C, which would look like a crash.
type group struct{ end func() }

func shell(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

func startGroup(cmd *exec.Cmd) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	return group{sync.OnceFunc(func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })}, nil
}
