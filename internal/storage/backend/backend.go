// Package backend says what a store needs from the place that holds its files.
//
// A store is one manifest, which is swapped atomically, and files that are
// named "packs/NAME" or "journals/NAME". The implementations are the packages
// below this one, and all of them pass the suite in backendtest.
package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// The folders that hold named files.
const (
	Packs    = "packs/"
	Journals = "journals/"
)

// PackSuffix ends the name of a pack.
const PackSuffix = ".pack"

// Three sorts of file in the folder of packs need less care than a pack, which
// saves a folder on disk most of their syncs. Their removal is not durable at once.
const (
	// A claim is empty. Its name is durable before any byte of the next pack is.
	ClaimSuffix = ".claim"
	// A twin's name becomes durable with that of the next pack, or at once if its own pack is there already.
	TwinSuffix = ".twin"
	// A receipt is not made durable at all.
	ReceiptSuffix = ".receipt"
)

// The files beside those folders.
const (
	Manifest = "manifest"
	// Reserve is what a Local backend gives up on a full disk.
	Reserve = "reserve"
)

// MaxManifest bounds the manifest's size, in bytes.
const MaxManifest = 16 << 20

var (
	// ErrBusy means that someone else holds a lease.
	ErrBusy = errors.New("in use by another writer")
	// ErrDiskFull means that the device or a quota refused a write.
	ErrDiskFull = errors.New("the disk is full")
	// ErrReadOnly means that the backend cannot be written to at all.
	ErrReadOnly = errors.New("the store is read-only")
)

// A LimitError says that a write was refused, with nothing written, because
// the store would have grown past the limit given with it.
type LimitError struct{ Used, Need, Limit int64 }

func (e *LimitError) Error() string {
	return fmt.Sprintf("%d more bytes do not fit: %d of %d are in use", e.Need, e.Used, e.Limit)
}

// IsOverLimit reports whether err is or wraps a *LimitError.
func IsOverLimit(err error) bool {
	var over *LimitError
	return errors.As(err, &over)
}

// A Backend holds one store's files. It is safe for concurrent use, also by
// several processes. What is absent gives an error that wraps fs.ErrNotExist.
// Opening a backend and reading from it create nothing, and need neither free
// space nor write permission.
type Backend interface {
	// Load returns the manifest.
	Load(ctx context.Context) ([]byte, error)

	// Update replaces the manifest with what edit makes of it, atomically and
	// durably. Old is nil when there is none, and the store's place is then
	// created. If edit returns nil or an error, nothing changes.
	//
	// Edit may call any method but Update. It runs again whenever the swap
	// lost a race or its outcome is unknown, so it may be shown a manifest
	// that already holds its own change. After an error from the swap itself,
	// either manifest may be in place.
	Update(ctx context.Context, edit func(old []byte) ([]byte, error)) error

	// Put durably writes a file under a name that was never used before. If
	// limit is positive and all the store's bytes would then exceed it, Put
	// returns a *LimitError. A failed Put may leave a partial file.
	Put(ctx context.Context, name string, data []byte, limit int64) error

	// Open opens a file that no longer changes, for ranged reads. It may put
	// off noticing that the file is absent until the first read. Reads stop
	// when ctx ends.
	Open(ctx context.Context, name string) (File, error)

	// Remove deletes a file. It is no error if there is none. It first makes
	// the manifest durable, whose writer may have died before it saw to that.
	// An empty file may come back after a power cut.
	Remove(ctx context.Context, name string) error

	// List returns the files whose names start with prefix, sorted by name.
	// The empty prefix lists every file that takes space in the store, the
	// manifest and strangers included.
	List(ctx context.Context, prefix string) ([]FileInfo, error)

	// Close releases connections and any leases that are still held.
	Close() error
}

// A File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.Closer
}

// FileInfo describes a file.
type FileInfo struct {
	Name string
	Size int64
}

// SortByName puts files in the order of [Backend.List].
func SortByName(files []FileInfo) {
	slices.SortFunc(files, func(a, b FileInfo) int { return strings.Compare(a.Name, b.Name) })
}

// TotalSize returns the bytes that files take together.
func TotalSize(files []FileInfo) (size int64) {
	for _, f := range files {
		size += f.Size
	}
	return size
}

// Live is a backend on which recorders can run, and whose users can therefore
// tell whether a writer is alive: a folder, here or over SSH.
type Live interface {
	Backend

	// Lease takes the named lease without waiting for its holder, or returns
	// ErrBusy. It ends with release or with the death of the process. Two
	// leases of one name exclude each other within a process too.
	Lease(ctx context.Context, name string) (release func(), err error)

	// Leased reports whether anyone holds the lease. It writes nothing, and
	// never makes someone else's Lease fail.
	Leased(ctx context.Context, name string) (bool, error)

	// Tail returns a growing file's bytes from offset to its end, all of them
	// durable.
	Tail(ctx context.Context, name string, offset int64) ([]byte, error)
}

// Local is a folder on this machine. Its Update runs edit once, under a lock.
type Local interface {
	Live

	// Create makes an empty file, whose name is durable after its first Sync.
	Create(ctx context.Context, name string) (Appender, error)

	// RemoveAll is Remove for many files, with the syncs of one. A power cut
	// before it returns may leave any of them.
	RemoveAll(ctx context.Context, names []string) error

	// Rename durably gives a file a name in the same folder that is not in use.
	// Like Remove, it does nothing if the file is absent.
	Rename(ctx context.Context, from, to string) error

	// SetReserve makes the file named "reserve" take size bytes of real disk
	// space, under the same limit as Put. Size 0 gives the space up, and works
	// on a full disk. It is cheap when the size is already right. With
	// ErrDiskFull it leaves as much reserve as there was room for.
	SetReserve(ctx context.Context, size, limit int64) error

	// Capacity returns the size of the device, or 0 if it is not known.
	Capacity() int64
}

// An Appender is a file that grows by grants. It is not safe for concurrent use.
type Appender interface {
	// Grow adds n zero bytes to the file's length, under the same limit as
	// Put. That length is the grant: it counts toward the store's size at once.
	Grow(ctx context.Context, n, limit int64) error
	// Write writes after what was written before, and within the grant.
	io.Writer
	// Sync makes what was written durable.
	Sync() error
	io.Closer
}

// A Keeper is a backend whose far side looks after the store itself, so that
// packs need not cross the network to be merged or collected.
type Keeper interface {
	// Keep has the far side seal the journals of dead writers, merge small
	// packs, and collect and thin until need more bytes fit under its cap, if
	// they can. It evicts no recording.
	Keep(ctx context.Context, need int64) error
}

// MaxGather bounds a request to a Gatherer, and its reply, in bytes.
const MaxGather = 32 << 20

// A Gatherer is a backend whose far side can work out which parts of its packs
// some objects take. Package objects gives the form of requests and replies.
type Gatherer interface {
	// Gather writes the far side's reply to w as it arrives. It fails with
	// [errors.ErrUnsupported] if the connection is sound and there is no reply to be had.
	Gather(ctx context.Context, request []byte, w io.Writer) error
}

var (
	fileName  = regexp.MustCompile(`^(packs|journals)/[0-9a-z][0-9a-z.-]{0,95}$`)
	leaseName = regexp.MustCompile(`^[0-9a-z][0-9a-z-]{0,95}$`)
)

// CheckName refuses a file name that a store would never use.
func CheckName(name string) error {
	if !fileName.MatchString(name) {
		return fmt.Errorf("%q is not the name of a store's file", name)
	}
	return nil
}

// CheckManifest refuses a manifest that is too large to be read back.
func CheckManifest(data []byte) error {
	if len(data) > MaxManifest {
		return fmt.Errorf("a manifest of %d bytes is over the limit of %d", len(data), MaxManifest)
	}
	return nil
}

// CheckLease refuses a lease name that a store would never use.
func CheckLease(name string) error {
	if !leaseName.MatchString(name) {
		return fmt.Errorf("%q is not the name of a lease", name)
	}
	return nil
}
