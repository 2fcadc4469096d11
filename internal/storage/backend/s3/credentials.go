package s3

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/term"
)

const (
	// signOnTime is how long a credential process has, which may wait for its user.
	signOnTime       = 5 * time.Minute
	maxProcessOutput = 64 << 10
)

// A keyring is a [credentials.Provider] of fixed keys, or of those that a profile's
// credential_process prints. It stands in for minio-go's providers, which may ask a
// metadata or sign-on service. It is safe for use by one [credentials.Credentials].
type keyring struct {
	source  string // where the credentials come from
	command string // empty for fixed keys
	keys    credentials.Value
	expiry  credentials.Expiry

	mu      sync.Mutex
	secrets []string // all that it has held
}

// A noCredentials says why a credential process gave none. It holds none of its output.
type noCredentials string

func (e noCredentials) Error() string { return string(e) }

func (k *keyring) hold(key, secret, token string) {
	k.keys = credentials.Value{AccessKeyID: key, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.secrets = append(k.secrets, token, secret, key)
}

// redact takes the credentials out of a server's message.
func (k *keyring) redact(text string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, secret := range k.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}

func (k *keyring) IsExpired() bool { return !k.keys.Expiration.IsZero() && k.expiry.IsExpired() }

func (k *keyring) Retrieve() (credentials.Value, error) { return k.RetrieveWithCredContext(nil) }

func (k *keyring) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	if k.command == "" {
		return k.keys, nil
	}
	ctx := context.Background()
	if cc != nil && cc.Context != nil {
		ctx = cc.Context
	}
	if problem := k.renew(ctx); problem != "" {
		return credentials.Value{}, noCredentials(k.source + " " + problem)
	}
	return k.keys, nil
}

// renew runs the process and holds the keys that it prints, or else says what went wrong.
func (k *keyring) renew(ctx context.Context) (problem string) {
	ctx, cancel := context.WithTimeout(ctx, signOnTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", k.command)
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(ctx, "cmd.exe", "/C", k.command)
	}
	var out boundedBuffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, os.Stderr, time.Second
	if term.IsTerminal(int(os.Stdin.Fd())) {
		cmd.Stdin = os.Stdin // it may ask for a code
	}
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	err := cmd.Run()
	var printed struct {
		Version                                    int
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
	switch {
	case out.full:
		return fmt.Sprintf("printed over %d KiB", maxProcessOutput>>10)
	case ctx.Err() != nil:
		return fmt.Sprintf("did not end within %v", signOnTime)
	case err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Success()): // it may leave an agent running
		return fmt.Sprintf("failed: %v", err)
	case json.Unmarshal(out.data.Bytes(), &printed) != nil || printed.Version != 1 || printed.AccessKeyID == "" || printed.SecretAccessKey == "":
		return "did not print JSON with Version 1, an AccessKeyId and a SecretAccessKey"
	}
	k.hold(printed.AccessKeyID, printed.SecretAccessKey, printed.SessionToken)
	k.keys.Expiration = printed.Expiration
	k.expiry.SetExpiration(printed.Expiration, credentials.DefaultExpiryWindow)
	return ""
}

// A boundedBuffer refuses more than maxProcessOutput bytes.
type boundedBuffer struct {
	data bytes.Buffer
	full bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxProcessOutput {
		b.full = true
		return 0, bytes.ErrTooLarge
	}
	return b.data.Write(p)
}
