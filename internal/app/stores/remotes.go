package stores

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/remote"
)

// RemotePrefix starts the key of a named remote: the setting "remote.lab" holds
// the address for which "lab" stands.
const RemotePrefix = "remote."

var remoteName = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

// isRemoteName counts the length itself: as part of the pattern, that would add
// milliseconds to the start of every command.
func isRemoteName(name string) bool {
	return utf8.RuneCountInString(name) <= 64 && remoteName.MatchString(name)
}

// OpenRemote opens another store, given its address or its name among the
// remotes, and returns its address too.
func (o Opener) OpenRemote(ctx context.Context, nameOrAddress string, options replay.Options) (*replay.Store, string, error) {
	address := nameOrAddress
	if isRemoteName(nameOrAddress) {
		remotes, err := o.Remotes(ctx)
		if err != nil {
			return nil, "", err
		}
		address = cmp.Or(remotes[nameOrAddress], address)
	}
	s, err := o.openAt(ctx, address, address, options)
	return s, address, fault.InStore(address, err)
}

// Remotes returns the address of each named remote. Without a store there are none.
func (o Opener) Remotes(ctx context.Context) (map[string]string, error) {
	config, err := o.Config(ctx)
	if errors.Is(err, replay.ErrNoStore) {
		return nil, nil
	}
	return config.Remotes, err
}

// remoteToKeep returns the setting for an address that a user gave: nothing for
// "none", and otherwise its [Absolute] form.
func remoteToKeep(address string) (string, error) {
	if strings.EqualFold(address, "none") {
		return "", nil
	}
	if _, err := remote.Parse(address); err != nil { // which refuses passwords
		return "", fault.Usage(err)
	}
	return Absolute(address)
}

// Absolute returns a store's address in a form that means the same from any working folder.
func Absolute(address string) (string, error) {
	first, _, _ := strings.Cut(filepath.ToSlash(address), "/")
	if filepath.IsAbs(address) || first == "~" || strings.Contains(first, ":") {
		return address, nil
	}
	return filepath.Abs(address)
}
