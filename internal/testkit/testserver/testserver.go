// Package testserver runs real SSH and S3 servers on loopback for the length
// of a test. Each has its own keys and folders, and reads none of the user's.
package testserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Env is the environment that leads a client to a server, as KEY=VALUE.
type Env []string

// Set puts e in this process's environment until the test ends.
func (e Env) Set(tb testing.TB) {
	for _, pair := range e {
		key, value, _ := strings.Cut(pair, "=")
		tb.Setenv(key, value)
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// FreePort returns a loopback port on which nothing listens.
func FreePort(tb testing.TB) int { return freePorts(tb, 1)[0] }

// freePorts returns n different free ports.
func freePorts(tb testing.TB, n int) (ports []int) {
	tb.Helper()
	for range n {
		l, err := net.Listen("tcp", loopback(0))
		if err != nil {
			tb.Fatal(err)
		}
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// shortTempDir is tb.TempDir with a path that has room for a socket's name.
func shortTempDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "reel")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func writeFile(tb testing.TB, path, text string) {
	tb.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
}

// run starts a server in dir and waits until it is ready. Since another
// process may take a port first, a server that ends is made and started again.
func run(tb testing.TB, dir string, command func() *exec.Cmd, ready func(log string) bool) {
	tb.Helper()
	path := filepath.Join(dir, "log")
	readLog := func() string {
		text, _ := os.ReadFile(path)
		return string(text[max(0, len(text)-4000):])
	}
	deadline := time.After(90 * time.Second)
attempts:
	for range 3 {
		log, err := os.Create(path)
		if err != nil {
			tb.Fatal(err)
		}
		cmd := command()
		cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, dieWithParent()
		started, exited := make(chan error), make(chan struct{})
		go func() {
			defer close(exited)
			runtime.LockOSThread() // the parent that the server dies with is this thread
			defer runtime.UnlockOSThread()
			started <- cmd.Start()
			_ = cmd.Wait()
		}()
		err = <-started
		_ = log.Close()
		if err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(func() {
			_ = cmd.Process.Kill()
			<-exited
		})
		for !ready(readLog()) {
			select {
			case <-exited:
				continue attempts
			case <-deadline:
				break attempts
			case <-time.After(25 * time.Millisecond):
			}
		}
		return
	}
	tb.Fatalf("the server did not start:\n%s", readLog())
}
