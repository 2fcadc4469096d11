package s3

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/testserver"
)

func startObject(w http.ResponseWriter, size int) {
	w.Header().Set("Last-Modified", time.Unix(0, 0).UTC().Format(http.TimeFormat))
	w.Header().Set("Content-Length", fmt.Sprint(size))
}

func TestARefusedConnectionIsNamed(t *testing.T) {
	endpoint := fmt.Sprint("http://127.0.0.1:", testserver.FreePort(t))
	testserver.S3Env(endpoint).Set(t)
	_, err := bt.Open(t, at(t, "bucket", "a")).Load(t.Context())
	bt.Says(t, err, "s3://bucket/a", "cannot connect to "+endpoint, "refused")
	if passing(err) {
		t.Error("it would be retried")
	}
}

func TestASilentServerEndsInAnError(t *testing.T) {
	t.Setenv("REEL_TIMEOUT", "150ms")
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.Method == http.MethodHead:
			return
		case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/packs/a"):
			startObject(w, 10)
			_, _ = io.WriteString(w, "half")
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	})
	b, ctx := bt.Open(t, at(t, "bucket", "")), t.Context()
	_, readErr := bt.Read(ctx, b, "packs/a", 10)
	_, listErr := b.List(ctx, "")
	for _, err := range []error{readErr, listErr, b.Put(ctx, "packs/a", []byte("a"), 0), b.Update(ctx, bt.Set("m"))} {
		bt.Says(t, err, "went silent for 150ms")
	}
}

func TestASlowServerIsNotSilent(t *testing.T) {
	t.Setenv("REEL_TIMEOUT", "2")
	serve(t, func(w http.ResponseWriter, _ *http.Request) {
		startObject(w, 25)
		for range 25 {
			time.Sleep(100 * time.Millisecond)
			_, _ = io.WriteString(w, "x")
			w.(http.Flusher).Flush()
		}
	})
	bt.WantManifest(t, bt.Open(t, at(t, "bucket", "")), strings.Repeat("x", 25))
}

func TestALyingServerIsRefused(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("list-type"):
			_, _ = io.WriteString(w, "<ListBucketResult><Contents><Key>a/packs/../x</Key><Size>1</Size></Contents></ListBucketResult>")
		case strings.HasSuffix(r.URL.Path, "/manifest"):
			startObject(w, backend.MaxManifest+1)
		default:
			startObject(w, 1)
			w.Header().Set("Content-Range", "bytes 5-5/9")
			w.WriteHeader(http.StatusPartialContent)
			_, _ = io.WriteString(w, "x")
		}
	})
	b := bt.Open(t, at(t, "bucket", "a"))
	_, err := b.List(t.Context(), backend.Packs)
	bt.Says(t, err, `"packs/../x"`)
	_, err = b.Load(t.Context())
	bt.Says(t, err, "over the limit")
	_, err = bt.Read(t.Context(), b, "packs/a", 1)
	bt.Says(t, err, "did not send the range")
}

func TestNoMessageHoldsASecret(t *testing.T) {
	serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code><Message>not with hunter2</Message></Error>")
	})
	broken := filepath.Join(t.TempDir(), "config")
	bt.Must(t, os.WriteFile(broken, []byte("[default]\nhunter2\n"), 0o600))
	for _, tt := range []struct{ variable, value, want string }{
		{"AWS_SESSION_TOKEN", "hunter2", "denied access"},
		{"AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1:1", "no user, password or path"},
		{"AWS_CONFIG_FILE", broken, "cannot read " + broken},
		{"AWS_SECRET_ACCESS_KEY", "", "no credentials"},
	} {
		t.Run(tt.variable, func(t *testing.T) {
			t.Setenv(tt.variable, tt.value)
			b, err := backend.Open(t.Context(), at(t, "bucket", ""), backend.Options{})
			if err == nil {
				defer b.Close()
				_, err = b.Load(t.Context())
			}
			if bt.Says(t, err, tt.want); strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the secret is in %q", err)
			}
		})
	}
}

func TestSettingsComeFromAProfileUnlessTheEnvironmentHasThem(t *testing.T) {
	dir := t.TempDir()
	testserver.S3Env("").Set(t)
	for variable, text := range map[string]string{
		"AWS_CONFIG_FILE":             "[profile work]\nregion = \"north\"\nendpoint_url = http://127.0.0.1:1\n[profile sso]\nsso_session = work\n",
		"AWS_SHARED_CREDENTIALS_FILE": "[work]\naws_access_key_id = key\naws_secret_access_key = a#b\n",
	} {
		t.Setenv(variable, filepath.Join(dir, variable))
		bt.Must(t, os.WriteFile(os.Getenv(variable), []byte(text), 0o600))
	}
	want := func(want string) {
		t.Helper()
		c, err := readConfig()
		bt.Must(t, err)
		if got := strings.Join([]string{c.keys.AccessKeyID, c.keys.SecretAccessKey, c.region, c.endpoint.Host}, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	testserver.Env{"AWS_PROFILE=work", "AWS_ENDPOINT_URL=http://127.0.0.1:2", "AWS_ENDPOINT_URL_S3=http://127.0.0.1:3/"}.Set(t)
	want(testserver.AccessKey + " " + testserver.SecretKey + " us-east-1 127.0.0.1:3")
	testserver.Env{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_REGION=", "AWS_ENDPOINT_URL=", "AWS_ENDPOINT_URL_S3="}.Set(t)
	want("key a#b north 127.0.0.1:1")
	t.Setenv("AWS_PROFILE", "sso")
	_, err := readConfig()
	bt.Says(t, err, "no credentials", `"sso"`, "credential_process")
}
