// Package fault sorts errors into the kinds that a front end tells apart, as the
// command line does with its exit codes, and says what to do about common ones.
package fault

import (
	"errors"
	"fmt"

	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// A Kind is why something failed.
type Kind int

// The kinds of failure. Each is its exit code, which scripts rely on.
const (
	Failed   Kind = iota + 1 // for a reason that is none of the others
	Misused                  // the request is wrong in itself, such as a malformed name
	Diverged                 // a replay is not as it was recorded
	Damaged                  // stored bytes are not as they were written
	Conflict                 // a branch has two futures
)

// A sortedError is an error whose maker chose its kind, and gave any advice.
type sortedError struct {
	kind Kind
	error
}

func (e sortedError) Unwrap() error { return e.error }

// Errorf is [fmt.Errorf] for an error of the given kind.
func Errorf(kind Kind, format string, args ...any) error {
	return sortedError{kind, fmt.Errorf(format, args...)}
}

// Usage marks err, if there is one, as [Misused].
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return sortedError{Misused, err}
}

// Usagef describes a mistake in a request.
func Usagef(format string, args ...any) error { return Errorf(Misused, format, args...) }

// KindOf returns the kind of an error that is not nil.
func KindOf(err error) Kind {
	var sorted sortedError
	switch {
	case errors.As(err, &sorted):
		return sorted.kind
	case errors.Is(err, replay.ErrCorrupt):
		return Damaged
	case errors.Is(err, replay.ErrConflict):
		return Conflict
	case errors.Is(err, replay.ErrDiverged):
		return Diverged
	case errors.Is(err, replay.ErrBadName), errors.Is(err, query.ErrExpression):
		return Misused
	}
	return Failed
}

// ExitCode returns that of a command which ended with err.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	return int(KindOf(err))
}

// Advice returns what to do about the errors that any request can meet, to be
// put straight after the error's text. For other errors it is empty.
func Advice(err error) string {
	switch {
	case errors.As(err, new(sortedError)): // its maker has said
	case errors.Is(err, replay.ErrCorrupt):
		return "; " + WayOut("", err)
	case errors.Is(err, replay.ErrNoReserve):
		return "; delete some other file on that disk first"
	case errors.Is(err, replay.ErrDiskFull):
		return "; free some space on that disk, or with rm and gc if du shows a reserve"
	case errors.Is(err, replay.ErrNotFound):
		return "; ls lists what there is, and gc --history what was evicted"
	}
	return ""
}
