package s3

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/testserver"
)

// withProcess gives the default profile, in the file that a variable names, a
// credential_process that runs a shell script. It comes after the server's settings.
func withProcess(t *testing.T, variable, arguments, script string) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for a sign-on tool needs a Unix shell")
	}
	dir := t.TempDir()
	program, profile := filepath.Join(dir, "sign on"), filepath.Join(dir, "profile")
	bt.Must(t, os.WriteFile(program, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	bt.Must(t, os.WriteFile(profile, fmt.Appendf(nil, "[default]\r\ncredential_process = %q %s\r\n", program, arguments), 0o600))
	testserver.Env{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", variable + "=" + profile}.Set(t)
}

func TestCredentialsComeFromAProcessAndAreRenewedWhenTheyExpire(t *testing.T) {
	// The key is the arguments, the number of runs, and whether the tool may ask a metadata service.
	const script = `echo >>"$0.runs"
echo "{\"Version\": 1, \"AccessKeyId\": \"$2$(grep -c '' "$0.runs")$AWS_EC2_METADATA_DISABLED\", \"SecretAccessKey\": \"s\", \"SessionToken\": \"t\" $1}"`
	for _, tt := range []struct{ variable, arguments, want string }{
		{"AWS_CONFIG_FILE", "", "[1true 1true]"},
		{"AWS_SHARED_CREDENTIALS_FILE", `', "Expiration": "2999-01-01T00:00:00Z"' "key"`, "[key1true key1true]"},
		{"AWS_CONFIG_FILE", `', "Expiration": "2001-01-01T00:00:00+00:00"'`, "[1true 2true]"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			keys := make(chan string, 2)
			serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Amz-Security-Token") == "t" {
					keys <- regexp.MustCompile(`Credential=(\w*)`).FindStringSubmatch(r.Header.Get("Authorization"))[1]
				}
				startObject(w, 1)
				_, _ = io.WriteString(w, "m")
			})
			withProcess(t, tt.variable, tt.arguments, script)
			b := bt.Open(t, at(t, "bucket", ""))
			bt.WantManifest(t, b, "m")
			bt.WantManifest(t, b, "m")
			if len(keys) != 2 {
				t.Fatalf("%d requests had the token", len(keys))
			}
			if got := fmt.Sprint([]string{<-keys, <-keys}); got != tt.want {
				t.Errorf("the requests were signed by %s", got)
			}
		})
	}
}

func TestAFailingCredentialProcessIsNamedAndItsOutputIsNot(t *testing.T) {
	for want, script := range map[string]string{
		"exit status 3":   "echo hunter2; exit 3",
		"did not print":   "echo hunter2",
		"Version 1":       `echo '{"Version": 2, "AccessKeyId": "k", "SecretAccessKey": "hunter2"}'`,
		"SecretAccessKey": `echo '{"Version": 1, "AccessKeyId": "hunter2"}'`,
		"printed over":    "exec yes hunter2",
		"denied access":   `echo '{"Version": 1, "AccessKeyId": "key", "SecretAccessKey": "secret", "SessionToken": "hunter2"}'`,
	} {
		t.Run(want, func(t *testing.T) {
			serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusForbidden)
				_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code><Message>not with hunter2</Message></Error>")
			})
			withProcess(t, "AWS_CONFIG_FILE", "", `test -e "$0.ran" && exit 9; : >"$0.ran"; `+script)
			_, err := bt.Open(t, at(t, "bucket", "")).Load(t.Context())
			if bt.Says(t, err, want, `credential_process of the AWS profile "default"`); strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the secret is in %q", err)
			}
		})
	}
}
