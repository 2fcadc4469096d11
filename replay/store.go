// Package replay records deterministic machines frame by frame, so that any
// moment can be revisited and played on differently.
//
// Frame N is the machine after N steps, and entry N is what took frame N-1 to
// frame N. A recording is a header and a tree of branches. A branch is a log of
// entries, with keyframes: snapshots that make seeking quick.
//
// [Store.Create] and [Store.Resume] return a [Recorder]. [Store.Play] returns a
// [Player], and [Store.History] reads a branch without a machine. [Store.Fork]
// starts another future, [Store.Collect] frees space, and [Sync] copies
// recordings between stores.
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
	"github.com/reel/reel/refs"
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
	ErrBadName = errors.New("bad name")
	// ErrBusy means that a branch is being recorded.
	ErrBusy = backend.ErrBusy
	// ErrCorrupt means that stored bytes are damaged or missing.
	ErrCorrupt = pack.ErrCorrupt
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
	// Evicted is told of each recording that this Store deletes to hold the cap.
	Evicted func(Eviction)
	// Now is the clock that dates recordings. It is time.Now if nil.
	Now func() time.Time
}

// A Store holds recordings. It is safe for concurrent use, and any number of
// processes may use the same one.
type Store struct {
	at      objects.Location
	options Options
	backend backend.Backend
	objects *objects.Store
	pages   pageCache

	mu      sync.Mutex
	overrun overrun
}

// Open opens the store at a location. Without Create it writes nothing, and
// fails with ErrNoStore if there is none.
func Open(ctx context.Context, at objects.Location, o Options) (*Store, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Store{at: at, options: o}
	b, err := backend.Open(ctx, at, backend.Options{Waiting: func(what string) { s.warn("waiting for %s", what) }})
	if err != nil {
		return nil, err
	}
	s.backend = b
	opened := backend.At(at.String(), func(context.Context, backend.Options) (backend.Backend, error) { return b, nil })
	s.objects, err = objects.Open(ctx, opened, objects.Options{Create: o.Create, Cap: o.Cap})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close releases the store. Close its Recorders first.
func (s *Store) Close() error { return s.objects.Close() }

// Cap returns the most that the store may take, in bytes, or NoCap.
func (s *Store) Cap() int64 { return s.objects.Cap() }

// SetCap durably changes the cap. The next recorder or collection enforces it.
func (s *Store) SetCap(ctx context.Context, bytes int64) error { return s.objects.SetCap(ctx, bytes) }

func (s *Store) warn(format string, args ...any) {
	if s.options.Warn != nil {
		s.options.Warn(fmt.Sprintf(format, args...))
	}
}

// after returns the time in Unix nanoseconds, or the moment after before if the
// clock is not past that. So every write changes its branch, and orders its
// metadata, whatever the clocks of this machine and of others say.
func (s *Store) after(before int64) int64 {
	now := s.options.Now()
	if now.After(time.Unix(0, before)) {
		return max(now.UnixNano(), 0)
	}
	return max(before+1, before)
}

// maxConflicts bounds how often a change is worked out again because another
// writer moved one of its refs first.
const maxConflicts = 200

// An edit works out a change to the refs under root, putting the objects it needs.
type edit func(tx *objects.Tx, root objects.ID, c *change) error

// A change is what one commit does to the refs.
type change struct {
	updates []refs.Update
	// emptied names recordings of which no branch may be left afterwards.
	emptied []string
	// rechecks fail with refs.ErrConflict if a later root than the edit saw has
	// gained something that matters, under a name that the edit cannot know.
	rechecks []func(root objects.ID) error
}

func (c *change) set(ref string, old, to objects.ID) {
	c.updates = append(c.updates, refs.Update{Name: ref, Old: old, New: to})
}

// update commits one edit in a transaction of its own.
func (s *Store) update(ctx context.Context, o objects.TxOptions, e edit) error {
	return s.objects.Update(ctx, o, func(tx *objects.Tx) error { return s.commit(ctx, tx, e) })
}

// commit works an edit out against the latest root and commits it, as often as
// other writers make that necessary. A change without updates commits nothing.
func (s *Store) commit(ctx context.Context, tx *objects.Tx, e edit) error {
	for try := 0; ; try++ {
		var c change
		var seen objects.ID
		err := s.objects.Read(ctx, func(root objects.ID) error {
			c, seen = change{}, root
			return e(tx, root, &c)
		})
		if err == nil && len(c.updates) > 0 {
			err = tx.Commit(ctx, func(root objects.ID) (objects.ID, error) {
				for i := 0; root != seen && i < len(c.rechecks); i++ {
					if err := c.rechecks[i](root); err != nil {
						return root, err
					}
				}
				return c.apply(ctx, tx, root)
			})
		}
		if !errors.Is(err, refs.ErrConflict) || try == maxConflicts {
			return err
		}
	}
}

func (c *change) apply(ctx context.Context, tx *objects.Tx, root objects.ID) (objects.ID, error) {
	root, err := refs.Apply(ctx, tx, root, c.updates...)
	if err != nil {
		return root, err
	}
	for _, recording := range c.emptied {
		if err := requireNone(ctx, tx, root, recordingRef(recording)); err != nil {
			return root, err
		}
	}
	return root, nil
}

// requireNone fails with refs.ErrConflict if any ref starts with prefix.
func requireNone(ctx context.Context, g refs.Getter, root objects.ID, prefix string) error {
	for ref, err := range refs.List(ctx, g, root, prefix) {
		if err == nil {
			err = fmt.Errorf("%q was %w", ref.Name, refs.ErrConflict)
		}
		return err
	}
	return nil
}
