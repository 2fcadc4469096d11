// Package remote finds stores in folders, over SSH and in S3 buckets. It is
// apart from package replay so that only those who sync link an S3 client.
package remote

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/storage/backend/folder"
	"github.com/reel/reel/internal/storage/backend/s3"
	"github.com/reel/reel/internal/storage/backend/ssh"
	"github.com/reel/reel/objects"
)

var (
	urlForm     = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]+)://(.*)$`)
	scpForm     = regexp.MustCompile(`(?s)^(?:([^/:]+)@)?(\[[^/\]]*\]|[^/:]*):(.*)$`)
	windowsPath = regexp.MustCompile(`^\.{0,2}\\`)
	portForm    = regexp.MustCompile(`^([^@]*@)?(\[[^\]]*\]|[^:@]*)(:[0-9]+)?$`)
	scpPassword = regexp.MustCompile(`^[^/:@]+:[^/]*@[^/:]+:`)

	// It quotes nothing, so that a password reaches no log.
	errPassword = errors.New("a remote cannot hold a password or a key: use an SSH key or agent, or the AWS_ environment variables")
)

// Parse returns the location of the store that remote names, and touches nothing:
//
//	PATH                             a folder; write ./a:b if it has a colon before any slash
//	[USER@]HOST:PATH                 over SSH, from the far home unless PATH is absolute
//	ssh://[USER@]HOST[:PORT]/PATH    over SSH; /~/PATH starts at the far home
//	s3://BUCKET[/PREFIX]             in a bucket
//
// Paths are taken as written, with no percent-decoding.
//
// SSH runs the user's ssh, or the shell command in $REEL_SSH, and needs
// replay-probe on the far side, or the program at $REEL_SSH_PROGRAM. S3 takes
// its credentials, region and endpoint from the usual AWS_ variables or a
// profile, which may have a credential_process. Both give up on a server that has been silent for 30 seconds,
// or for $REEL_TIMEOUT.
func Parse(remote string) (objects.Location, error) {
	if remote == "" {
		return objects.Location{}, errors.New("the remote is empty")
	}
	m := urlForm.FindStringSubmatch(remote)
	if m != nil {
		return parseURL(remote, strings.ToLower(m[1]), m[2])
	}
	m = scpForm.FindStringSubmatch(remote)
	if m == nil || windowsPath.MatchString(remote) || filepath.VolumeName(remote) != "" {
		return parseFolder(remote)
	}
	if scpPassword.MatchString(remote) {
		return objects.Location{}, errPassword
	}
	return ssh.At(remote, ssh.Address{User: m[1], Host: strings.Trim(m[2], "[]"), Path: m[3]})
}

// parseFolder expands a leading ~, which no shell has seen in a stored remote.
func parseFolder(path string) (objects.Location, error) {
	rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/")
	if ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return objects.Location{}, fmt.Errorf("%s: %w", path, err)
		}
		path = filepath.Join(home, rest)
	}
	return folder.Dir(path), nil
}

func parseURL(remote, scheme, rest string) (objects.Location, error) {
	authority, path, _ := strings.Cut(rest, "/")
	m := portForm.FindStringSubmatch(authority)
	// A password may itself hold a slash, which puts its @ in the path.
	if m == nil && strings.Contains(rest, "@") || m != nil && strings.Contains(m[1], ":") {
		return objects.Location{}, errPassword
	}
	switch scheme {
	case "s3":
		if strings.Contains(authority, "@") || strings.Contains(authority, ":") && strings.Contains(path, "@") {
			return objects.Location{}, errPassword
		}
		if strings.Contains(rest, "?") {
			return objects.Location{}, errors.New("an s3:// remote takes no options after a ?: use the AWS_ environment variables")
		}
		if strings.Contains(authority, ":") {
			return objects.Location{}, errors.New("s3:// is followed by a bucket, not a server: name the server in $AWS_ENDPOINT_URL")
		}
		return s3.At(authority, path)
	case "ssh":
		if m == nil {
			return objects.Location{}, fmt.Errorf("%q is not [USER@]HOST[:PORT]; a path from the far home is written ssh://HOST/~/PATH", authority)
		}
		a := ssh.Address{User: strings.TrimSuffix(m[1], "@"), Host: strings.Trim(m[2], "[]"), Path: path}
		if m[3] != "" {
			port, err := strconv.ParseUint(m[3][1:], 10, 16)
			if err != nil || port == 0 {
				return objects.Location{}, errors.New("the remote's port is not between 1 and 65535")
			}
			a.Port = int(port)
		}
		if path != "" && !strings.HasPrefix(path, "~") {
			a.Path = "/" + path
		}
		return ssh.At(remote, a)
	}
	return objects.Location{}, fmt.Errorf("%s:// is not a kind of remote: use a folder, HOST:PATH, ssh:// or s3://", scheme)
}
