package objects

import (
	"fmt"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/pack"
)

// An absence is one thing that could not be read: an object, or a pack's file.
type absence struct {
	object ID
	file   string
}

// A missingError is ErrMissing and pack.ErrCorrupt. Either the thing is lost,
// or a collection has removed it since the manifest was read.
type missingError struct {
	what   absence
	damage error // of a pack that holds the object, or may; nil if none does
}

func (e *missingError) Error() string {
	switch {
	case e.damage != nil:
		return fmt.Sprintf("cannot read object %.16s: %v", e.what.object.String(), e.damage)
	case e.what.file != "":
		return fmt.Sprintf("%v: the file %s is %v", pack.ErrCorrupt, e.what.file, ErrMissing)
	}
	return fmt.Sprintf("%v: object %s is %v", pack.ErrCorrupt, e.what.object, ErrMissing)
}

func (e *missingError) Is(target error) bool {
	return target == ErrMissing || target == pack.ErrCorrupt || target == objectbridge.ErrPackGone && e.what.file != ""
}

func (e *missingError) Unwrap() error { return e.damage }

// misses counts, over the tries at some work, how often each thing was missing.
type misses map[absence]int

// mayPass reports whether err has a miss that a collection could explain. What is
// missing under one root after another is lost, and in a store that others keep
// writing to nothing else would end the tries.
func (m misses) mayPass(err error) bool {
	const lostAfter = 3
	absent := map[absence]bool{}
	addAbsences(absent, err)
	passing := false
	for what := range absent {
		m[what]++
		passing = passing || m[what] < lostAfter
	}
	return passing
}

// addAbsences adds all that err and the errors within it report as missing.
func addAbsences(to map[absence]bool, err error) {
	switch e := err.(type) { //nolint:errorlint // errors.As would stop at the first.
	case *missingError:
		to[e.what] = true
	case interface{ Unwrap() error }:
		addAbsences(to, e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			addAbsences(to, inner)
		}
	default:
		if err == ErrMissing { //nolint:errorlint // A caller's own, at the end of the chain.
			to[absence{}] = true
		}
	}
}
