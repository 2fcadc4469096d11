package serve

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/notify"
)

var tokenPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{16,128}$`)

// readOrMakeToken returns the token in a file. If there is no such file, it writes one that only the user can read.
func readOrMakeToken(path string, l notify.Listener) (string, error) {
	token := rand.Text()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return readToken(path, l)
	}
	if err != nil {
		return "", fmt.Errorf("make the token file: %w", err)
	}
	_, err = fmt.Fprintln(f, token)
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(fmt.Errorf("make the token file: %w", err), os.Remove(path))
	}
	return token, nil
}

func readToken(path string, l notify.Listener) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read the token file: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, 1024))
	if err != nil {
		return "", fmt.Errorf("read the token file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if !tokenPattern.MatchString(token) {
		return "", fault.Usagef("%s holds no token, which is 16 to 128 letters, digits, - and _; name a file that is not there to have one made", path)
	}
	if info, err := f.Stat(); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		l.Warnf("other users can read the token in %s; chmod 600 keeps them out", path)
	}
	return token, nil
}

// lastingAddress returns an address on loopback that follows from a token, since a bookmark needs
// its port to last too. The ports are below those that systems hand out as free ones.
func lastingAddress(token string) string {
	const first, count = 20000, 12000
	sum := sha256.Sum256([]byte(token))
	return fmt.Sprint("127.0.0.1:", first+binary.LittleEndian.Uint32(sum[:])%count)
}
