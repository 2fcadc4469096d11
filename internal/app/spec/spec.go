// Package spec reads and writes the notations that people use with reel: a
// moment in a recording, a set of frames, a size and a count.
package spec

import (
	"errors"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// A Spec is RECORDING[/BRANCH][@WHEN]. Name.Branch is empty if none was given.
type Spec struct {
	Name replay.Name
	When When
}

// Parse reads a Spec. Its errors are [fault.Misused].
func Parse(s string) (Spec, error) {
	nameText, whenText, timed := strings.Cut(s, "@")
	name, err := replay.ParseName(nameText)
	if err != nil || !timed {
		return Spec{Name: name}, fault.Usage(err)
	}
	when, err := ParseWhen(whenText)
	return Spec{name, when}, fault.Usage(err)
}

// ParseNames reads names of the form RECORDING[/BRANCH]. Its errors are [fault.Misused].
func ParseNames(texts []string) ([]replay.Name, error) {
	names := make([]replay.Name, len(texts))
	for i, text := range texts {
		name, err := replay.ParseName(text)
		if err != nil {
			return nil, fault.Usage(err)
		}
		names[i] = name
	}
	return names, nil
}

// A When is a [query.When] that can be a flag.
type When struct{ query.When }

// ParseWhen is [query.ParseWhen].
func ParseWhen(s string) (When, error) {
	w, err := query.ParseWhen(s)
	return When{w}, err
}

// Given reports whether w was typed, and is not just the default.
func (w When) Given() bool { return w.String() != "" }

// In returns the frame that w means in a branch. A moment outside it is an error,
// and a mark that the branch lacks is [fault.Misused].
func (w When) In(h *replay.History) (replay.Frame, error) {
	frame, err := w.When.In(h)
	if errors.Is(err, query.ErrNoMoment) {
		err = fault.Usage(err)
	}
	return frame, err
}

// Set reads s as [ParseWhen] does.
func (w *When) Set(s string) (err error) {
	*w, err = ParseWhen(s)
	return err
}

// Type names the flag's value in help.
func (When) Type() string { return "WHEN" }
