// Package notify carries warnings, notes and progress from running work to
// whichever front end asked for it.
package notify

import (
	"fmt"

	"github.com/reel/reel/replay"
)

// A Listener is what a front end wants to be told. Any field may be nil, and any
// may be called from several goroutines at once.
type Listener struct {
	// Warning is told of trouble that does not stop the work.
	Warning func(message string)
	// Note is told of what is no trouble, such as a file that an import passes over.
	Note func(message string)
	// Task is told that work which may last has begun, such as "recording". It
	// returns the Meter for that work.
	Task func(label string, unit Unit) Meter
}

// A Unit is what a Meter counts.
type Unit string

// The units.
const (
	Frames Unit = "frames"
	Bytes  Unit = "bytes"
	Steps  Unit = ""
)

// A Meter follows one task.
type Meter interface {
	// Set says how much is done, and of how much: 0 or less if that is not known.
	// It may be called on every frame, and from any goroutine.
	Set(done, total int64)
	// Stop says that the task is over, done or not.
	Stop()
}

// InFrames returns a Meter's Set in the form that package replay's options take for Progress.
func InFrames(m Meter) func(done, total replay.Frame) {
	return func(done, total replay.Frame) { m.Set(int64(done), int64(total)) }
}

// Warnf formats a warning, and passes it on.
func (l Listener) Warnf(format string, args ...any) {
	if l.Warning != nil {
		l.Warning(fmt.Sprintf(format, args...))
	}
}

// Notef formats a note, and passes it on.
func (l Listener) Notef(format string, args ...any) {
	if l.Note != nil {
		l.Note(fmt.Sprintf(format, args...))
	}
}

// Begin starts a task. The caller stops the Meter, which is never nil.
func (l Listener) Begin(label string, unit Unit) Meter {
	if l.Task == nil {
		return unwatched{}
	}
	return l.Task(label, unit)
}

type unwatched struct{}

func (unwatched) Set(_, _ int64) {}
func (unwatched) Stop()          {}
