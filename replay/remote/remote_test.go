package remote_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/replay/remote"
)

func TestParseFindsFolders(t *testing.T) {
	for _, path := range []string{"store", "./a:b", "/tmp/me@host:x", `..\a:b`, `.\me@host:x`} {
		l, err := remote.Parse(path)
		bt.Must(t, err)
		if bt.OpenLocal(t, l); l.String() != path {
			t.Errorf("%q is shown as %q", path, l)
		}
	}
	home, err := os.UserHomeDir()
	bt.Must(t, err)
	if l, err := remote.Parse("~/runs"); l.String() != filepath.Join(home, "runs") {
		t.Errorf("~/runs is %q (%v)", l, err)
	}
}

func TestParseTellsSSHWhereToGo(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for ssh needs a Unix shell")
	}
	t.Setenv("REEL_SSH", `printf >&2 '%s ' ran`) // it connects to nothing, and its words come back in the error
	t.Setenv("REEL_SSH_PROGRAM", "")
	for text, want := range map[string]string{
		"box:runs":                 "box replay-probe serve-store runs",
		"me@box:~/a@b:c":           "me@box replay-probe serve-store ~/'a@b:c'",
		"me@corp@box:/srv":         "me@corp@box replay-probe serve-store /srv",
		`DOM\me@box:x`:             `DOM\me@box replay-probe serve-store x`,
		`ssh://DOM\me@box/x`:       `DOM\me@box replay-probe serve-store /x`,
		"me@[::1]:runs":            "me@::1 replay-probe serve-store runs",
		"ssh://box/srv/100%":       "box replay-probe serve-store '/srv/100%'",
		"ssh://me@box:2222/~/runs": "-p 2222 me@box replay-probe serve-store ~/runs",
		"SSH://[::1]:22/a":         "-p 22 ::1 replay-probe serve-store /a",
	} {
		l, err := remote.Parse(text)
		bt.Must(t, err)
		_, err = backend.Open(t.Context(), l, backend.Options{})
		bt.Says(t, err, "ran "+want)
	}
}

func TestParseFindsBuckets(t *testing.T) {
	for text, want := range map[string]string{"s3://bucket": "s3://bucket", "s3://bucket/a/b@c/": "s3://bucket/a/b@c"} {
		if l, err := remote.Parse(text); l.String() != want {
			t.Errorf("%q is %q (%v), want %q", text, l, err, want)
		}
	}
}

func TestParseRefusesBadRemotesWithoutEchoingSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "empty",
		"-v:runs":                     "not a host",
		"ssh://-v/runs":               "not a host",
		":runs":                       "not a host",
		`me@DOM\box:x`:                "not a host",
		`DOM\first last@box:x`:        "user's name",
		`me\@box:x`:                   "user's name",
		`DOM\me:hunter2@box:x`:        "password",
		"box:":                        "no folder",
		"ssh://box":                   "no folder",
		"ssh://box:runs":              "ssh://HOST/~/PATH",
		"ssh://box:99999/a":           "port",
		"s3://":                       "not a bucket",
		"s3://bucket/a/../b":          "only dots",
		"s3://localhost:9000/bucket":  "$AWS_ENDPOINT_URL",
		"https://box/a?token=hunter2": "not a kind of remote",
		"s3://bucket/a?key=hunter2":   "no options",
		"ssh://me:hunter2@box/a":      "password",
		"ssh://me:hunter2/x@box/a":    "password",
		"me:hunter2@box:runs":         "password",
		"s3://key:hunter2@bucket/a":   "password",
		"s3://key:1/hunter2@bucket/a": "password",
		"s3://hunter2@bucket/a":       "password",
	} {
		_, err := remote.Parse(text)
		if bt.Says(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in %q", err)
		}
	}
}
