// Package peer says how long a backend waits for the other end of a network
// connection, and how far it believes what comes from there.
package peer

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/reel/reel/internal/storage/backend"
)

// TimeoutVar names the environment variable that overrides DefaultTimeout.
const TimeoutVar = "REEL_TIMEOUT"

// DefaultTimeout is how long a peer may be silent.
const DefaultTimeout = 30 * time.Second

// Timeout returns how long a peer may be silent.
func Timeout() (time.Duration, error) {
	text := os.Getenv(TimeoutVar)
	if text == "" {
		return DefaultTimeout, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 100*time.Millisecond {
		return 0, fmt.Errorf("$%s is %q: give a time of at least 100ms, such as 45s or 2m", TimeoutVar, text)
	}
	return d, nil
}

// Pause sleeps for a random time before a retry: up to first after attempt 0,
// and up to twice as long after each of the next six.
func Pause(ctx context.Context, first time.Duration, attempt int) error {
	select {
	case <-time.After(rand.N(first << min(attempt, 6))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Printable makes a peer's text one short line that cannot drive a terminal.
func Printable(text string) string {
	const most = 600
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	}), " ")
}

// CheckListing sorts a peer's answer to List, and refuses one that names a file
// outside prefix or has an impossible size.
func CheckListing(files []backend.FileInfo, prefix string) error {
	var total int64
	for _, f := range files {
		name := "/" + strings.ReplaceAll(f.Name, `\`, "/") + "/"
		if !strings.HasPrefix(f.Name, prefix) || strings.HasPrefix(name, "//") || strings.Contains(name, "/../") {
			return fmt.Errorf("it listed the name %q, which is outside what was asked for", Printable(f.Name))
		}
		if f.Size < 0 || f.Size > math.MaxInt64/2-total {
			return fmt.Errorf("it listed %q with the impossible size %d", Printable(f.Name), f.Size)
		}
		total += f.Size
	}
	backend.SortByName(files)
	return nil
}
