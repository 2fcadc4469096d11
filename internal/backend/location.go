package backend

import (
	"context"
	"errors"
)

// A Location is where a store is, or will be. Making one touches nothing.
type Location struct {
	name string
	open Opener
}

// An Opener connects to a backend.
type Opener func(ctx context.Context, o Options) (Backend, error)

// Options are what every backend is told when it is opened.
type Options struct {
	// Waiting, if set, is told what is being waited for once a wait for a lock
	// has grown long enough to notice.
	Waiting func(what string)
}

// At returns a Location. The name is shown to users, and holds no secret.
func At(name string, open Opener) Location { return Location{name, open} }

// Open connects to the backend at l.
func Open(ctx context.Context, l Location, o Options) (Backend, error) {
	if l.open == nil {
		return nil, errors.New("no location was given for the store")
	}
	return l.open(ctx, o)
}

// String returns the location as a user would write it.
func (l Location) String() string { return l.name }
