// Package replaybridge is what the command, the viewer and queries need of package
// replay, and its users do not. It is a bridge, as docs/architecture.md explains.
package replaybridge

import (
	"context"
	"iter"
)

// Package replay sets these.
var (
	// OfStore returns the other methods of a *replay.Store.
	OfStore func(PublicStore) Store
	// ValueSpans yields spans of up to 4,096 frames of a *replay.History, which together
	// are the frames from one to another.
	ValueSpans func(ctx context.Context, h PublicHistory, from, to int64) iter.Seq2[ValueSpan, error]
)

// PublicStore stands for *replay.Store, which cannot be named here since replay imports this package.
type PublicStore interface {
	Pin(ctx context.Context, recording string, pinned bool) error
}

// PublicHistory stands for *replay.History.
type PublicHistory interface {
	Refresh(ctx context.Context) error
}

// A Store is safe for concurrent use.
type Store interface {
	// CountBranches returns how many branches the store has, or limit if that is less.
	// It reads only their names, and no more of them than it counts.
	CountBranches(ctx context.Context, limit int) (int, error)
	// RecordingNames returns the names of the recordings that start with prefix. It reads nothing
	// but names, and passes over those that are lost to damage.
	RecordingNames(ctx context.Context, prefix string) ([]string, error)
	// ROMPaths returns each place where a recording of the store has found the game with a
	// hash. That helps one which came by a sync, and so has no ROMPath of its own. The files
	// may have changed since. It reads no branch, and passes over what is damaged.
	ROMPaths(ctx context.Context, hash string) ([]string, error)
}

// A Lister lists one recording again and again, for a view that follows it. Until something
// is committed to the store it reads only the branches that have journals, however many
// others there are. It is not safe for concurrent use. Listing is replay.Listing.
type Lister[Listing any] interface {
	// List is replay.Store.List for the recording. The result must not be changed. It is the same
	// pointer as before if nothing has been committed since, and no branch has a journal.
	List(ctx context.Context) (*Listing, error)
}

// Listers is what a [Store] is too, for replay.Listing.
type Listers[Listing any] interface {
	Lister(recording string) Lister[Listing]
}

// NewLister returns a Lister of a recording. It reads nothing yet.
func NewLister[Listing any](s PublicStore, recording string) Lister[Listing] {
	return OfStore(s).(Listers[Listing]).Lister(recording)
}

// A ValueSpan is some frames whose values are stored together, or that have none. It
// tells their bounds without decoding them, so that a search can pass it over. It reads
// through its History, so it is not safe for concurrent use with that.
type ValueSpan interface {
	// Frames returns its first frame and its last.
	Frames() (from, to int64)
	// Bounds returns numbers that no value of a name in the span lies outside of, or NaN
	// if it has none. Gaps says that some frames may lack it.
	Bounds(name string) (least, most float64, gaps bool)
	// Values is replay.History.Values for the frames of the span.
	Values(ctx context.Context, name string) ([]float64, error)
}
