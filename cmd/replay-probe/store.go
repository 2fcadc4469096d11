package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/remote"
)

const defaultStore = ".reel"

// storeAddress returns where the store is, or would be made.
func (a *app) storeAddress() string {
	if chosen := cmp.Or(a.store, os.Getenv("REEL_STORE")); chosen != "" {
		return chosen
	}
	dir, err := os.Getwd()
	for here := true; err == nil; here = false {
		path := filepath.Join(dir, defaultStore)
		if info, err := os.Stat(path); err == nil && info.IsDir() && !here {
			return path
		} else if err == nil && info.IsDir() || filepath.Dir(dir) == dir {
			break
		}
		dir = filepath.Dir(dir)
	}
	return defaultStore
}

// openStore opens the store, and fails if there is none. The caller closes it.
func (a *app) openStore(ctx context.Context) (*replay.Store, error) {
	s, err := a.openAt(ctx, a.storeAddress(), replay.Options{})
	if errors.Is(err, replay.ErrNoStore) {
		err = fmt.Errorf("%w; record something first, or name a store with --store or $REEL_STORE", err)
	}
	return s, err
}

// createStore opens the store, and makes it if there is none. The caller closes it.
func (a *app) createStore(ctx context.Context) (*replay.Store, error) {
	return a.openAt(ctx, a.storeAddress(), replay.Options{Create: true})
}

// openAt opens the store in a folder, a .reel file or a remote. Its warnings
// and evictions go to stderr.
func (a *app) openAt(ctx context.Context, address string, o replay.Options) (*replay.Store, error) {
	at, err := locate(address)
	if err != nil {
		return nil, err
	}
	o.Warn = func(message string) { a.warnf("%s", message) }
	o.Evicted = func(e replay.Eviction) {
		a.notef("evicted %s (about %s) to stay under the cap; pin what must be kept", e.Recording, spec.Size(e.Bytes))
	}
	return replay.Open(ctx, at, o)
}

func locate(address string) (objects.Location, error) {
	info, err := os.Stat(address)
	if err != nil || !info.Mode().IsRegular() {
		at, err := remote.Parse(address)
		return at, usage(err)
	}
	f, err := os.Open(address) // it is read until the process ends
	if err != nil {
		return objects.Location{}, err
	}
	return objects.Bundle(f, info.Size()), nil
}

// A moment is a frame of a branch, in an open store that the caller closes.
type moment struct {
	store   *replay.Store
	history *replay.History
	frame   replay.Frame
	spec    spec.Spec
}

// openSpec opens the store and finds a SPEC in it.
func (a *app) openSpec(ctx context.Context, arg string) (moment, error) {
	if _, err := spec.Parse(arg); err != nil {
		return moment{}, usage(err)
	}
	s, err := a.openStore(ctx)
	if err != nil {
		return moment{}, err
	}
	m, err := findSpec(ctx, s, arg)
	if err != nil {
		s.Close()
	}
	return m, err
}

// findSpec finds a SPEC in a store. A frame outside the branch is an error.
func findSpec(ctx context.Context, s *replay.Store, arg string) (m moment, err error) {
	if m.spec, err = spec.Parse(arg); err != nil {
		return m, usage(err)
	}
	if m.history, err = s.History(ctx, m.spec.Name); err != nil {
		return m, err
	}
	m.store = s
	m.frame, err = m.spec.When.In(m.history)
	return m, err
}
