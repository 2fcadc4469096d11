package backend

import (
	"context"
	"errors"
	"time"

	released "github.com/reel/reel/internal/backend"
)

// A Location is where a store is, or will be. Making one touches nothing.
type Location = released.Location

// An Opener connects to a backend.
type Opener func(ctx context.Context, o Options) (Backend, error)

// Options are what every backend is told when it is opened.
type Options struct {
	// Waiting, if set, is told what is being waited for once a wait for a lock
	// has grown long enough to notice.
	Waiting func(what string)
}

// Announce tells Waiting of a wait, unless done is called within patience. Once done
// has returned, Waiting is neither running nor going to be called.
func (o Options) Announce(what string, patience time.Duration) (done func()) {
	if o.Waiting == nil {
		return func() {}
	}
	told := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(told)
		o.Waiting(what)
	})
	return func() {
		if !timer.Stop() {
			<-told
		}
	}
}

// At returns a Location. The name is shown to users, and holds no secret.
func At(name string, open Opener) Location { return released.At(name, open) }

// Open connects to the backend at l.
func Open(ctx context.Context, l Location, o Options) (Backend, error) {
	open, _ := released.OpenerOf(l).(Opener)
	if open == nil {
		return nil, errors.New("no location was given for the store")
	}
	return open(ctx, o)
}
