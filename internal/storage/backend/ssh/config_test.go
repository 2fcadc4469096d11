package ssh

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/testserver"
)

func TestSettingsForInteractiveSessionsDoNotBreakATransfer(t *testing.T) {
	s := startServer(t)
	t.Setenv("REEL_TIMEOUT", "10")
	path := regexp.MustCompile(`-F '(.*)'`).FindStringSubmatch(os.Getenv("REEL_SSH"))[1]
	plain, err := os.ReadFile(path)
	bt.Must(t, err)
	for name, settings := range map[string]string{
		"a terminal":          "RequestTTY force",
		"a remote command":    "RemoteCommand echo hello",
		"a local command":     "PermitLocalCommand yes\nLocalCommand echo hello",
		"a port that is busy": fmt.Sprintf("ExitOnForwardFailure yes\nLocalForward 127.0.0.1:%d 127.0.0.1:%d", s.Port, testserver.FreePort(t)),
	} {
		t.Run(name, func(t *testing.T) {
			bt.Must(t, os.WriteFile(path, append(slices.Clip(plain), settings+"\n"...), 0o600))
			const awkward = "\r\n~.\x03\x04\x11\x13"
			b := bt.Open(t, farFolder(t, t.TempDir()))
			bt.Must(t, b.Update(t.Context(), bt.Set(awkward)))
			bt.WantManifest(t, b, awkward)
		})
	}
}

func TestOnlyOpenSSHIsGivenItsOptions(t *testing.T) {
	for line, want := range map[string]bool{
		"": true, "ssh -i key": true, "/usr/bin/ssh": true, `'/my tools/ssh' -v`: true, `"C:\Open SSH\ssh.exe" -v`: true, "A=1 B=2 ssh": true,
		"plink -batch": false, "tsh ssh": false, "./my-ssh": false, "ssh-wrapper": false, "/opt/ssh/connect": false,
	} {
		t.Setenv("REEL_SSH", line)
		if args := command([]string{"host"}).Args; slices.Contains(args, "-oRequestTTY=no") != want || args[len(args)-1] != "host" {
			t.Errorf("%q is run as %q", line, args)
		}
	}
}
