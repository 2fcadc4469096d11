// Package replay records deterministic machines frame by frame, so that any
// moment can be revisited and played on differently.
//
// Frame N is the machine after N steps, and entry N is what took frame N-1 to
// frame N. A recording is a header and a tree of branches. A branch is a log of
// entries, with keyframes: snapshots that make seeking quick.
//
// [Store.Create] and [Store.Resume] return a [Recorder]. [Store.Play] returns a
// [Player], and [Store.History] reads a branch without a machine. [Store.Fork]
// starts another future, a [Batch] makes thousands, [Store.Collect] frees space, and [Sync] copies
// recordings between stores.
//
// A type that holds state says whether it is safe for concurrent use. The rest, such as
// options, entries and reports, are plain values, which any number of goroutines may read.
package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
)

// Errors to test for with [errors.Is].
var (
	// ErrNotFound means that there is no such recording, branch or keyframe.
	ErrNotFound = errors.New("not found")
	// ErrNoStore means that there is no store at a location.
	ErrNoStore = objects.ErrNoStore
	// ErrExists means that a name is taken.
	ErrExists = errors.New("already exists")
	// ErrBadName means that a name breaks the rules given at [Name].
	ErrBadName = schema.ErrBadName
	// ErrBusy means that a branch is being recorded.
	ErrBusy = backend.ErrBusy
	// ErrCorrupt means that stored bytes are damaged or missing.
	ErrCorrupt = pack.ErrCorrupt
	// ErrNeedsRecovery means that the manifest is lost, damaged or older than the
	// packs. It comes with ErrCorrupt, and [Recover] is the way out.
	ErrNeedsRecovery = objects.ErrNeedsRecovery
	// ErrNewerFormat means that a later version of this package wrote the store.
	ErrNewerFormat = pack.ErrNewerFormat
	// ErrConflict means that a sync would have overwritten history.
	ErrConflict = errors.New("history would be overwritten")
	// ErrDiverged means that a replay did not give the frames that were recorded.
	ErrDiverged = errors.New("the replay diverged")
	// ErrWrongMachine means that a machine or its ROM is not the recording's.
	ErrWrongMachine = errors.New("wrong machine")
	// ErrNoLog means that a recording consists of imported states alone.
	ErrNoLog = errors.New("imported states have no log")
	// ErrDiskFull means that the device refused a write.
	ErrDiskFull = backend.ErrDiskFull
	// ErrNoReserve comes with ErrDiskFull when the store has no space set aside
	// with which to remove or collect anything.
	ErrNoReserve = objects.ErrNoReserve
	// ErrOverCap means that a transfer does not fit under the receiver's cap.
	ErrOverCap = errors.New("does not fit under the cap")
)

// NoCap stands for the cap of a store that may grow without limit.
const NoCap = objects.NoCap

// Options say how to open a store. The functions may be called from any goroutine.
type Options struct {
	// Create makes the store if there is none.
	Create bool
	// Cap is the cap of a store that gets created, in bytes: 1 GiB if zero, or NoCap.
	Cap int64
	// Warn is told what users should know although the work goes on: a damaged
	// keyframe, a long wait, a cap that cannot be held.
	Warn func(message string)
	// Damaged, if set, is told in place of Warn of what syncs, listings and the cap
	// leave out or cannot do because of damage. Each error wraps ErrCorrupt.
	Damaged func(error)
	// Evicted is told of each recording that this Store deletes to hold the cap.
	Evicted func(Eviction)
	// Now is the clock that dates recordings. It is time.Now if nil.
	Now func() time.Time
}

// A Store holds recordings. It is safe for concurrent use, and any number of
// processes may use the same one.
type Store struct {
	removalsKept int // defaultRemovalsKept, but in tests

	at      objects.Location
	options Options
	objects *objects.Store
	pages   *frametable.Cache[Frame]
	// recent has the names and descriptions by which Histories were last opened.
	recent    *objectCache
	capPolicy *capPolicy

	backend backend.Backend
	// These are the backend again, each where it can do that much, and else nil.
	live   backend.Live   // has journals and leases
	local  backend.Local  // is a folder on this machine
	keeper backend.Keeper // holds its own cap, at the far end

	mu        sync.Mutex
	recorders []*Recorder // that are open
	batches   []*Batch    // that are open
	closed    bool
}

// pageCacheBytes bounds the memory of the table pages that a Store keeps decoded.
const pageCacheBytes = 16 << 20

// Open opens the store at a location. Without Create it writes nothing, and
// fails with ErrNoStore if there is none.
func Open(ctx context.Context, at objects.Location, o Options) (*Store, error) {
	s, opened, err := connect(ctx, at, o)
	if err != nil {
		return nil, err
	}
	s.objects, err = objects.Open(ctx, opened, s.objectOptions())
	if err != nil {
		return nil, err
	}
	return s, nil
}

// connect returns a Store without its objects, and the location at which to open those.
func connect(ctx context.Context, at objects.Location, o Options) (*Store, objects.Location, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Store{removalsKept: defaultRemovalsKept, at: at, options: o, pages: frametable.NewCache[Frame](pageCacheBytes)}
	s.capPolicy, s.recent = &capPolicy{store: s}, newObjectCache(nil)
	b, err := backend.Open(ctx, at, backend.Options{Waiting: func(what string) { s.warn("waiting for %s", what) }})
	if err != nil {
		return nil, at, err
	}
	s.backend = b
	s.live, _ = b.(backend.Live)
	s.local, _ = b.(backend.Local)
	s.keeper, _ = b.(backend.Keeper)
	opened := backend.At(at.String(), func(context.Context, backend.Options) (backend.Backend, error) { return b, nil })
	return s, opened, nil
}

func (s *Store) objectOptions() objects.Options {
	return objects.Options{
		Create: s.options.Create, Cap: s.options.Cap, Vital: schema.VitalKinds, Pieces: []pack.Kind{schema.KindPiece},
		Upgraded: func(from, to int) {
			s.warn("%s was upgraded from format %d to %d, which older versions of reel cannot open", s.at, from, to)
		},
	}
}

// Close releases the store. It first finishes each Recorder and Batch that is still open:
// all that one has taken is durable on return, or the error says that it is not,
// and its later calls fail. Do not call Close from a function in [Options].
func (s *Store) Close() error {
	err := s.stopRecorders()
	return errors.Join(err, s.closeBatches(), s.objects.Close())
}

// Cap returns the most that the store may take, in bytes, or NoCap.
func (s *Store) Cap() int64 { return s.objects.Cap() }

// SetCap durably changes the cap. The next recorder or collection enforces it.
func (s *Store) SetCap(ctx context.Context, bytes int64) error { return s.objects.SetCap(ctx, bytes) }

func (s *Store) warn(format string, args ...any) {
	if s.options.Warn != nil {
		s.options.Warn(fmt.Sprintf(format, args...))
	}
}

// timeAfter returns the time in Unix nanoseconds, or the moment after before if the
// clock is not past that. So every write changes its branch, and orders its
// metadata, whatever the clocks of this machine and of others say.
func (s *Store) timeAfter(before int64) int64 {
	now := s.options.Now()
	if now.After(time.Unix(0, before)) {
		return max(now.UnixNano(), 0)
	}
	return max(before+1, before)
}
