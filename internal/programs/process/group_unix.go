//go:build unix

package process

import (
	"fmt"
	"os"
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
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	// A guard within the group ends it when the guard's input ends, as that does if
	// this program is killed. It may fail to start if the group has ended already.
	guard := shell("read line; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: cmd.Process.Pid}
	_, err := guard.StdinPipe()
	if err == nil {
		_ = guard.Start()
	}
	return group{sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = guard.Wait()
	})}, nil
}

// ending says how a process ended. A shell reports its command's fatal signal as 128 plus its number.
func ending(status *os.ProcessState) string {
	const lastSignal = 31
	signal := status.ExitCode() - 128
	if signal > 0 && signal <= lastSignal {
		return fmt.Sprintf("%v: %v", status, syscall.Signal(signal))
	}
	return status.String()
}
