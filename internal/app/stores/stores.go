// Package stores finds and opens the user's store and its remotes, whether each
// is a folder, a .reel file or on another host, and keeps the store's settings.
package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/remote"
)

// DefaultFolder is the name of the store that is used if none is chosen.
const DefaultFolder = ".reel"

// An Opener opens the user's store. It holds nothing open, and is safe for
// concurrent use. The caller closes each store that it returns.
type Opener struct {
	// Chosen is the address that the user gave, if any: a folder, a .reel file or a remote.
	Chosen string
	// Listener hears the warnings and evictions of the stores that are opened,
	// and all that work which is given this Opener has to tell.
	Listener notify.Listener
}

// Address returns where the store is, or would be made: the chosen place, else
// $REEL_STORE, else the nearest .reel in or above the working folder.
func (o Opener) Address() string {
	named := cmp.Or(o.Chosen, os.Getenv("REEL_STORE"))
	if named != "" {
		return named
	}
	return nearestFolder()
}

func nearestFolder() string {
	dir, err := os.Getwd()
	if err != nil || isFolder(DefaultFolder) {
		return DefaultFolder
	}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		path := filepath.Join(dir, DefaultFolder)
		if isFolder(path) {
			return path
		}
	}
	return DefaultFolder
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Open opens the store, and fails with [replay.ErrNoStore] if there is none.
func (o Opener) Open(ctx context.Context) (*replay.Store, error) {
	s, err := o.openAt(ctx, o.Address(), o.Chosen, replay.Options{})
	if errors.Is(err, replay.ErrNoStore) {
		err = fmt.Errorf("%w; record something first, or name a store with --store or $REEL_STORE", err)
	}
	return s, err
}

// Create opens the store, and makes it if there is none.
func (o Opener) Create(ctx context.Context) (*replay.Store, error) {
	return o.openAt(ctx, o.Address(), o.Chosen, replay.Options{Create: true})
}

// Location returns where the store is, without opening it. A bundle has none.
func (o Opener) Location() (objects.Location, error) {
	if isFile(o.Address()) {
		return objects.Location{}, fault.Usagef("%s is a bundle, which cannot be changed; pull from it into a store", o.Address())
	}
	at, err := remote.Parse(o.Address())
	if err != nil {
		return at, fault.Usage(err)
	}
	return at, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// OpenSpec opens the store and finds a SPEC in it. The caller closes the moment's Store.
func (o Opener) OpenSpec(ctx context.Context, text string) (spec.Moment, error) {
	wanted, err := spec.Parse(text)
	if err != nil {
		return spec.Moment{}, err
	}
	s, err := o.Open(ctx)
	if err != nil {
		return spec.Moment{}, err
	}
	at, err := wanted.Find(ctx, s)
	if err != nil {
		s.Close()
		return spec.Moment{}, err
	}
	return at, nil
}

// ROMPaths returns where the store's recordings have found the game with a hash. They
// are only hints, so there are none if the store cannot be read.
func (o Opener) ROMPaths(ctx context.Context, hash string) []string {
	s, err := o.Open(ctx)
	if err != nil {
		return nil
	}
	defer s.Close()
	paths, _ := replaybridge.OfStore(s).ROMPaths(ctx, hash)
	return paths
}

// openAt opens the store at an address. Advice names it with --store flag, unless that is empty.
func (o Opener) openAt(ctx context.Context, address, flag string, options replay.Options) (*replay.Store, error) {
	options.Warn = o.Listener.Warning
	options.Damaged = func(err error) { o.Listener.Warnf("%v", fault.InStore(flag, err)) }
	options.Evicted = func(e replay.Eviction) {
		o.Listener.Notef("evicted %s (about %s) to stay under the cap; pin what must be kept", e.Recording, spec.Size(e.Bytes))
	}
	if isFile(address) {
		return OpenBundle(ctx, address, "the bundle", options)
	}
	at, err := remote.Parse(address)
	if err != nil {
		return nil, fault.Usage(err)
	}
	return replay.Open(ctx, at, options)
}
