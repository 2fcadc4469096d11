package ssh

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/folder"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/testserver"
)

// TestMain lets the test binary stand in for replay-probe on the far side.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "serve-store" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	b, err := backend.Open(ctx, folder.Dir(os.Args[2]), backend.Options{})
	if err == nil {
		err = Serve(ctx, os.Stdin, os.Stdout, b.(backend.Live), Services{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startServer(t *testing.T) *testserver.SSHServer {
	s := testserver.SSH(t, "GORACE=atexit_sleep_ms=0")
	s.Env.Set(t)
	self, err := os.Executable()
	bt.Must(t, err)
	t.Setenv("REEL_SSH_PROGRAM", self)
	return s
}

func farFolder(t *testing.T, path string) backend.Location {
	l, err := At("far", Address{Host: "127.0.0.1", Path: path})
	bt.Must(t, err)
	return l
}

func TestConformsThroughSSHD(t *testing.T) {
	startServer(t)
	bt.RunLive(t, func(t *testing.T) backend.Location { return farFolder(t, t.TempDir()) })
}

func TestPathsReachTheFarSideAsWritten(t *testing.T) {
	s := startServer(t)
	const odd = `it's a "b" $HOME; *\! ` + "`id`"
	for path, want := range map[string]string{"~/a b": "a b", "rel/x": "rel/x", "-rf": "-rf", odd: odd, "~/" + odd + "2": odd + "2", "~$x": "~$x"} {
		bt.Must(t, bt.Open(t, farFolder(t, path)).Update(t.Context(), bt.Set(path)))
		bt.WantManifest(t, bt.Open(t, folder.Dir(filepath.Join(s.Home, want))), path)
	}
}

func TestFailuresToConnectNameTheCause(t *testing.T) {
	s := startServer(t)
	ssh := os.Getenv("REEL_SSH")
	script := func(name, text string) string {
		path := filepath.Join(s.Home, name)
		bt.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o700))
		return path
	}
	for _, tt := range []struct{ want, variable, value string }{
		{"cannot run the ssh program", "REEL_SSH", filepath.Join(s.Home, "no-ssh")},
		{"the ssh program that $REEL_SSH names", "REEL_SSH", "'/no such/ssh' -v"},
		{"the connection was refused", "REEL_SSH", fmt.Sprint(ssh, " -p ", testserver.FreePort(t))},
		{"authentication failed", "REEL_SSH", ssh + " -o PubkeyAuthentication=no"},
		{"key is unknown", "REEL_SSH", ssh + " -o UserKnownHostsFile=/dev/null"},
		{"there is no replay-probe to run", "REEL_SSH_PROGRAM", "~/bin/replay-probe"},
		{`"Welcome!" in place of a greeting: a shell start-up file`, "REEL_SSH_PROGRAM", script("banner", "echo Welcome!; cat >/dev/null")},
		{"unknown command", "REEL_SSH_PROGRAM", script("old", "echo unknown command >&2; exit 2")},
		{"speaks version 2", "REEL_SSH_PROGRAM", script("new", "echo reel-store 2; cat >/dev/null")},
		{"$REEL_TIMEOUT is", "REEL_TIMEOUT", "soon"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			t.Setenv(tt.variable, tt.value)
			_, err := backend.Open(t.Context(), farFolder(t, "store"), backend.Options{})
			bt.Says(t, err, tt.want)
		})
	}
	t.Run("silence", func(t *testing.T) {
		t.Setenv("REEL_TIMEOUT", "500ms")
		t.Setenv("REEL_SSH_PROGRAM", script("mute", "cat >/dev/null"))
		_, err := backend.Open(t.Context(), farFolder(t, "store"), backend.Options{})
		bt.Says(t, err, "went silent for 500ms")
	})
}

func TestUnsafeAddressesAreRefused(t *testing.T) {
	for want, a := range map[string]Address{
		`"-v" is not a host`:  {Host: "-v", Path: "a"},
		`"a;b" is not a host`: {Host: "a;b", Path: "a"},
		"user's name":         {User: "-v", Host: "h", Path: "a"},
		"not a port":          {Host: "h", Port: 1 << 16, Path: "a"},
		"no folder":           {Host: "h"},
		"control character":   {Host: "h", Path: "a\nb"},
	} {
		_, err := At("far", a)
		bt.Says(t, err, want)
	}
}

func TestArguments(t *testing.T) {
	t.Setenv("REEL_SSH_PROGRAM", "")
	got := fmt.Sprintf("%q", Address{User: "me", Host: "::1", Port: 22, Path: "~you/a b"}.arguments())
	if want := `["-p" "22" "me@::1" "replay-probe serve-store ~you/'a b'"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
