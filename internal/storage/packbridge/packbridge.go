// Package packbridge is what package objects needs of a pack, and users of
// package pack do not: twins, reads that a context ends, and reads of a pack of
// which only parts have arrived. It is a bridge, as docs/architecture.md explains.
package packbridge

import (
	"context"
	"errors"
)

// Impl is set by package pack, to a [Packs] of its own types. This package cannot
// name those, since pack imports it.
var Impl any

// Packs is to be instantiated with *pack.Reader, pack.ReaderOptions and pack.Info.
// It is safe for concurrent use.
type Packs[Reader, Options, Info any] interface {
	// Open is pack.NewReader for a Source. The context bounds Open alone.
	Open(ctx context.Context, file Source, size int64, o Options) (Reader, error)
	// WithContext returns a Reader of the same pack, with the same cache, whose
	// reads of its Source stop when ctx ends.
	WithContext(ctx context.Context, r Reader) Reader

	// Twin returns the bytes of the pack's twin, from which the objects that vital
	// picks can be read without the pack: see [Source].
	//
	// A mere list of objects that are not vital, all in this pack, is useless without
	// the pack. The twin guards it against damage and not against the file's loss.
	Twin(r Reader, vital func(Info) bool) ([]byte, error)
	// CheckTwin checks every byte of a twin, and returns the size of its pack.
	CheckTwin(data []byte) (packSize int64, err error)
	// Damaged reports whether r has met damage so far, even such as cost nothing.
	Damaged(r Reader) bool

	// TailSize returns how many of its last bytes opening a pack of the given size reads.
	TailSize(size int64) int64
	// Within returns a Reader of the same pack that asks atHand before it uses any part
	// of the file but its tail, cached or not, and fails with [ErrNotAtHand] on a no. That
	// shows which bytes a read takes, without waiting for any of them.
	Within(r Reader, atHand func(offset, size int64) bool) Reader
	// Reach uses every part of the file that a Read of an ordinal would, and rebuilds no
	// body. Past a part that is not at hand it goes on to all those that it can know of.
	// Reached has the outcomes of earlier calls, so that each delta is followed once.
	Reach(r Reader, ordinal int, reached map[int]error) error
	// LoadIndex brings all the buckets into the cache with one read, for a caller who is going to
	// look for many objects. With ids it brings the pages of IDs too, which a hit takes.
	LoadIndex(r Reader, ids bool)
}

// A Source is a pack's file, for reads that a context can cancel.
type Source interface {
	// ReadAt is as in [io.ReaderAt].
	ReadAt(ctx context.Context, p []byte, offset int64) (int, error)
	// Twin returns the bytes that [Packs.Twin] gave for this pack, or what is left
	// of them, or nil. It is called only once damage has been met.
	Twin(ctx context.Context) ([]byte, error)
}

// ErrNotAtHand is the error of a Reader from [Packs.Within] that needs a part of
// its file which is not at hand.
var ErrNotAtHand = errors.New("that part of the pack is not at hand")
