package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/reel/reel/internal/storage/backend"
)

// An Address says where a store is. User and Port may be left to ssh's own
// configuration. A relative Path starts at the far user's home.
type Address struct {
	User, Host string
	Port       int
	Path       string
}

var (
	// These leave out whatever ssh could take for an option, or a ProxyCommand
	// hand to a shell. A user may have a Windows domain, as in DOM\me.
	hostName = regexp.MustCompile(`^[\pL\pN_:][\pL\pN_.:%+-]*$`)
	userName = regexp.MustCompile(`^(([\pL\pN_][\pL\pN_.-]*\\)?[\pL\pN_][\pL\pN_.@+-]*)?$`)

	homePrefix = regexp.MustCompile(`^~(\w[\w.-]*)?(/|$)`)
	plainWord  = regexp.MustCompile(`^[\w./-]*$`)
)

// At returns the location of a store that opens as a backend.Live and
// backend.Keeper. Name is the address as the user wrote it.
func At(name string, a Address) (backend.Location, error) {
	var err error
	switch {
	case !hostName.MatchString(a.Host):
		err = fmt.Errorf("%q is not a host's name", a.Host)
	case !userName.MatchString(a.User):
		err = errors.New("the user's name before the @ starts with a dash or has a character that ssh cannot be given safely")
	case a.Port < 0 || a.Port > 65535:
		err = fmt.Errorf("%d is not a port", a.Port)
	case a.Path == "":
		err = fmt.Errorf("no folder is named on %s", a.Host)
	case strings.ContainsFunc(a.Path, unicode.IsControl):
		err = fmt.Errorf("the path %q has a control character", a.Path)
	}
	if err != nil {
		return backend.Location{}, err
	}
	return backend.At(name, func(ctx context.Context, o backend.Options) (backend.Backend, error) {
		c, err := dial(ctx, a)
		if err != nil {
			return nil, err
		}
		return newClient(c, o), nil
	}), nil
}

func farProgram() string { return cmp.Or(os.Getenv("REEL_SSH_PROGRAM"), "replay-probe") }

// arguments returns what follows the ssh command.
func (a Address) arguments() (args []string) {
	if a.Port != 0 {
		args = append(args, "-p", strconv.Itoa(a.Port))
	}
	destination := a.Host
	if a.User != "" {
		destination = a.User + "@" + a.Host
	}
	return append(args, destination, quotePath(farProgram())+" serve-store "+quotePath(a.Path))
}

// quoter keeps out of the quotes what sh, csh or fish would act on within them.
var quoter = strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`, `\`, `'\\'`)

// quotePath makes path one word for the far shell, which expands a leading ~
// and nothing else.
func quotePath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	home := homePrefix.FindString(path)
	if rest := path[len(home):]; !plainWord.MatchString(rest) {
		return home + "'" + quoter.Replace(rest) + "'"
	}
	return path
}
