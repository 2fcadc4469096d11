// Package objects keeps content-addressed objects in packs, under one root.
//
// It owns the manifest, transactions, reachability, repacking and collection.
// It follows links and parses no body. Any number of readers, writers and
// collectors, in any number of processes, may use one store at once.
//
// Beside each pack may lie its twin: a small file with a second copy of the objects
// on which much else depends. Reads turn to it where the pack is damaged. See [Options.Vital].
package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/bundle"
	"github.com/reel/reel/internal/storage/backend/folder"
	"github.com/reel/reel/pack"
)

// ID names an object by its content.
type ID = pack.ID

// A Location is where a store is, or will be. Making one touches nothing.
type Location = backend.Location

// Dir is a store in a folder, which processes share through kernel locks.
func Dir(path string) Location { return folder.Dir(path) }

// FS is a store at the top of fsys. Its locks hold within this process only.
func FS(fsys afero.Fs) Location { return folder.FS(fsys) }

// Bundle is the read-only store in a .reel file of the given size.
func Bundle(r io.ReaderAt, size int64) Location { return bundle.At("the bundle", r, size) }

var (
	// ErrNoStore means that there is no store at a location.
	ErrNoStore = errors.New("there is no store")
	// ErrMissing means that no pack holds an object. It comes with
	// [pack.ErrCorrupt], which is the truth unless the object was reached from
	// a root that has since been replaced: see [Store.Read].
	ErrMissing = errors.New("missing")
	// ErrNeedsRecovery means that the manifest is lost, damaged or older than
	// the packs. It comes with [pack.ErrCorrupt], and [Recover] is the way out.
	ErrNeedsRecovery = errors.New("needs to be recovered")
)

// Options say how to open a store.
type Options struct {
	// Create makes the store if there is none.
	Create bool
	// Cap is the cap of a store that gets created: DefaultCap if zero, or NoCap.
	Cap int64
	// Waiting is told what a noticeable wait for a lock is for.
	Waiting func(what string)
	// Vital lists the kinds of object that are kept twice, in a pack and in its twin,
	// unless they are spare or have no links and take over 2 MiB. The first write
	// that has any makes them the store's for good.
	//
	// Collection goes on past an object that is lost, if it cannot have been vital.
	// So all that must outlive such damage has to be reachable by vital objects alone.
	Vital []pack.Kind
	// Pieces lists the kinds of object that are stored with [pack.Hint.Piece].
	Pieces []pack.Kind
	// Upgraded is told when a write has brought the store to a newer format.
	Upgraded func(from, to int)
}

// cacheBytes bounds the decoded pieces of packs that a Store keeps.
const cacheBytes = 32 << 20

// A Store is an open store. It is safe for concurrent use.
type Store struct {
	at      Location
	options Options
	backend backend.Backend
	// The same backend as what it may also be, or nil.
	live  backend.Live
	local backend.Local

	files *openFiles
	cache *pack.Cache

	mu           sync.Mutex
	current      *view
	largestState int64 // see noteState
}

// Open opens the store at a location. Without Create it writes nothing.
func Open(ctx context.Context, at Location, o Options) (*Store, error) {
	s, err := connect(ctx, at, o)
	if err != nil {
		return nil, err
	}
	if err := s.load(ctx, o); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// connect returns a Store that has not read its manifest yet.
func connect(ctx context.Context, at Location, o Options) (*Store, error) {
	b, err := backend.Open(ctx, at, backend.Options{Waiting: o.Waiting})
	if err != nil {
		return nil, err
	}
	s := &Store{at: at, options: o, backend: b, cache: pack.NewCache(cacheBytes)}
	s.live, _ = b.(backend.Live)
	s.local, _ = b.(backend.Local)
	s.files = newOpenFiles(b, s.local != nil)
	return s, nil
}

func (s *Store) load(ctx context.Context, o Options) error {
	_, err := s.reload(ctx)
	if errors.Is(err, ErrNoStore) {
		return s.create(ctx, o, err)
	}
	return err
}

func (s *Store) lostManifest() error {
	return fmt.Errorf("%w: %s has packs but no manifest, so it %w", pack.ErrCorrupt, s.at, ErrNeedsRecovery)
}

// create writes the first manifest if o allows it, and else returns absent.
func (s *Store) create(ctx context.Context, o Options, absent error) error {
	// The manifest is written before any pack, so packs without one are what
	// is left of a store. An empty manifest would make them garbage.
	packs, err := s.backend.List(ctx, backend.Packs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		if !o.Create {
			return absent
		}
		return err
	}
	switch {
	case len(packs) > 0:
	case !o.Create:
		return absent
	default:
		first := manifest{generation: 1, cap: max(o.Cap, 0), vital: o.Vital}
		if o.Cap == 0 {
			first.cap = DefaultCap
		}
		err := s.backend.Update(ctx, func(old []byte) ([]byte, error) {
			if old != nil {
				return nil, nil
			}
			return first.encode(), nil
		})
		if err != nil {
			return fmt.Errorf("create a store at %s: %w", s.at, err)
		}
	}
	_, err = s.reload(ctx)
	if errors.Is(err, ErrNoStore) {
		return s.lostManifest()
	}
	return err
}

// Close releases the store's files and connections.
func (s *Store) Close() error {
	s.files.close()
	return s.backend.Close()
}

// Read calls read with the latest root, which is zero in an empty store.
// Readers take no lock, so a collection may remove what only an old root
// reaches. If read fails with ErrMissing and the store has changed, it runs again.
func (s *Store) Read(ctx context.Context, read func(root ID) error) error {
	v, err := s.reload(ctx)
	for missed := (misses{}); err == nil; {
		err = read(v.root)
		if !missed.mayPass(err) {
			break
		}
		latest, loadErr := s.reload(ctx)
		if loadErr != nil || latest.generation == v.generation {
			break
		}
		v, err = latest, ctx.Err()
	}
	return err
}

// Get returns the object that was written under id, or an error that names
// the object and the damaged file.
func (s *Store) Get(ctx context.Context, id ID) (pack.Object, error) {
	return s.GetInto(ctx, id, nil)
}

// GetInto is Get with a buffer, whose capacity the body uses if it can.
func (s *Store) GetInto(ctx context.Context, id ID, buf []byte) (o pack.Object, err error) {
	err = s.lookUp(ctx, id, func(at place) (err error) {
		o, err = at.reader.Read(at.ordinal, buf)
		return err
	})
	return o, err
}

// Stat describes an object without reading or checking its body.
func (s *Store) Stat(ctx context.Context, id ID) (info pack.Info, err error) {
	err = s.lookUp(ctx, id, func(at place) (err error) {
		info, err = at.reader.Stat(at.ordinal)
		return err
	})
	return info, err
}

func (s storeBridge) LastRoot() ID { return s.view().root }

func (s storeBridge) HasUnfinished() bool { return slices.ContainsFunc(s.view().packs, packInfo.held) }

func (s storeBridge) Lists(ctx context.Context, id ID) bool {
	return s.view().search(ctx, id, func(place) error { return nil }) == nil
}

// lookUp offers each copy of an object to use until one serves, and starts
// again from a newer manifest if none does.
func (s *Store) lookUp(ctx context.Context, id ID, use func(place) error) error {
	if ahead := s.readAheadIn(ctx); ahead != nil && ctx.Err() == nil {
		if served, err := ahead.search(ctx, id, use); served || err != nil {
			return err
		}
	}
	for v := s.view(); ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := v.search(ctx, id, use)
		if !errors.Is(err, pack.ErrCorrupt) {
			return err
		}
		latest, loadErr := s.reload(ctx)
		if loadErr != nil {
			return loadErr
		}
		if latest.generation == v.generation {
			return err
		}
		v = latest
	}
}

// view returns the latest view that this Store has seen.
func (s *Store) view() *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// reload reads the manifest again.
func (s *Store) reload(ctx context.Context) (*view, error) {
	data, err := s.backend.Load(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s", ErrNoStore, s.at)
	} else if err != nil {
		return nil, fmt.Errorf("read the manifest of %s: %w", s.at, err)
	}
	return s.adopt(data)
}

// adopt returns the view of a manifest, and makes it current if it is newer.
func (s *Store) adopt(data []byte) (*view, error) {
	if v := s.view(); v != nil && bytes.Equal(v.file, data) {
		return v, nil
	}
	m, err := decodeManifest(data)
	if errors.Is(err, pack.ErrCorrupt) {
		return nil, fmt.Errorf("%s: %w, so the store %w", s.at, err, ErrNeedsRecovery)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.at, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && m.generation == s.current.generation && m.sum == s.current.sum {
		return s.current, nil
	}
	v := s.newView(m)
	v.file = data
	if s.current == nil || m.generation >= s.current.generation {
		s.current = v
	}
	return v, nil
}
