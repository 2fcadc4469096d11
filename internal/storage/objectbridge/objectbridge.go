// Package objectbridge is what package replay needs of a store of objects, and
// users of package objects do not. It is a bridge, as docs/architecture.md explains.
package objectbridge

import (
	"context"
	"errors"

	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/pack"
)

// Package objects sets these. Neither allocates.
var (
	// OfStore returns the other methods of an *objects.Store.
	OfStore func(PublicStore) Store
	// OfTx returns the other methods of an *objects.Tx.
	OfTx func(PublicTx) Tx
)

// PublicStore stands for *objects.Store, which cannot be named here since objects imports this package.
type PublicStore interface {
	Read(ctx context.Context, read func(root pack.ID) error) error
}

// PublicTx stands for *objects.Tx.
type PublicTx interface {
	Commit(ctx context.Context, edit func(root pack.ID) (pack.ID, error)) error
}

// A Store is safe for concurrent use. Its methods that return no error answer as
// of the last read or write.
type Store interface {
	// Budget returns how the cap is shared out among writers.
	Budget() budget.Budget
	// KeepReserve sets aside the space that removing and collecting need on a full disk,
	// or as much of it as there is room for. That is less under a small cap, which is
	// given in bytes. Ordinary transactions do the same for the store's own cap.
	KeepReserve(ctx context.Context, capBytes int64) error

	// Accounted returns nil if the manifest knows every commit whose files are in the
	// store, and otherwise an error that wraps objects.ErrNeedsRecovery. It writes nothing.
	Accounted(ctx context.Context) error
	// HasKeptPacks reports whether the store has packs with objects.ErrPackKept.
	HasKeptPacks() bool
	// HasUnfinished reports whether the store keeps packs of a resumable transaction
	// that has not been committed.
	HasUnfinished() bool
	// Lists reports whether the index of a pack lists an object. That is quick either
	// way, and does not say that the object is sound.
	Lists(ctx context.Context, id pack.ID) bool

	// LastRoot returns the root. It may have been replaced since, so it is good for
	// a [ReadAhead], and not for reading.
	LastRoot() pack.ID
	// ReadAhead returns a ReadAhead, and a context with which the store's reads use it until it
	// is stopped. In a folder on this machine it does nothing.
	ReadAhead(ctx context.Context) (context.Context, ReadAhead)
	// Gather is the far side of a [ReadAhead]. It follows the links that a request wants followed,
	// and replies with the parts of packs that reading those objects takes, in the order of reading,
	// up to a few megabytes. It leaves out what the asker has, and what it cannot read itself.
	Gather(ctx context.Context, request []byte) (reply []byte, err error)
}

// A Tx is not safe for concurrent use.
type Tx interface {
	// UseFullPacks, called before the first Put, keeps a resumable transaction from making packs
	// small. It is for work that is about as quick to do again as small packs are to merge.
	UseFullPacks()
	// HasLinks reports whether an object that the transaction has put or found links to others.
	HasLinks(ctx context.Context, id pack.ID) (bool, error)
	// NoteDamage has the commit mark the pack of a file in which the store's Check found damage.
	// A collection then keeps other copies of its objects in preference to that pack's. Put
	// does that by itself only in a local folder, where it reads the copies that it finds.
	NoteDamage(file string)
}

// A ReadAhead fetches objects of a distant store before they are read, so that reading
// many takes few round trips. It only saves time. It is safe for concurrent use.
type ReadAhead interface {
	// Add starts to fetch objects that will be read next, in this order. It does not wait.
	Add(wants ...Want)
	// Stop ends the fetching, and waits for that.
	Stop()
}

// A Want is an object that is going to be read, and perhaps some of what it links to.
type Want struct {
	ID pack.ID
	// Below, if set, is given the object if that has links, and returns what is wanted
	// of them, in the order of reading. It is called once for an ID, on another goroutine.
	Below func(pack.Object) []Want
	// Follow says that all objects of these kinds are wanted below it, as far as links between
	// them lead. A far side can then send those without being asked again. Below still has to want them.
	Follow []pack.Kind
	// Followed says that it is wanted only if it is of one of those kinds.
	Followed bool
}

// More values of objects.MergeEffort, whose own count up from 0.
const (
	// PatientMerge is for the end of a transfer, whose packs would take as long to merge as
	// they took to build. It is a QuickMerge until two dozen packs wait, and then a FullMerge.
	PatientMerge = -1 - iota
	// BusyMerge is for a writer that commits several times a second. It is a FullMerge
	// that waits for more packs, so that each object is rewritten fewer times.
	BusyMerge
)

// ErrPackGone comes with objects.ErrMissing where the cause is that a pack's file is not there.
var ErrPackGone = errors.New("a pack is gone")
