// Package faultfs is an in-memory afero.Fs for testing what survives a crash.
//
// It promises no more than POSIX does. A file's bytes and length are durable
// once the file is synced. A creation, rename or removal is durable once the
// folder that holds the name is synced. Neither implies the other.
package faultfs

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

// ErrDead is the error of every operation after Crash or Kill.
var ErrDead = errors.New("the file system has crashed")

// A Kind is a kind of file operation.
type Kind string

// The kinds of operation.
const (
	Open     Kind = "open"
	Create   Kind = "create" // an open with O_CREATE
	Read     Kind = "read"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Sync     Kind = "sync"
	Close    Kind = "close"
	Stat     Kind = "stat"
	ReadDir  Kind = "readdir"
	Mkdir    Kind = "mkdir"
	Rename   Kind = "rename"
	Remove   Kind = "remove"
	SetAttr  Kind = "setattr"
)

// An Op is a file operation that is about to happen.
type Op struct {
	// N is the number of operations before this one.
	N    int
	Kind Kind
	// Path is relative and slash-separated, and "." for the root. For a rename
	// it is the new name.
	Path string
}

// An FS is a file system in memory. It and its files are safe for concurrent use.
type FS struct {
	mu         sync.Mutex
	root       *node
	ops        int
	dead       bool
	hook       func(Op) error
	ignoreSync func(path string) bool
	capacity   int64
	size, peak int64
}

// New returns an empty file system.
func New() *FS { return &FS{root: newFolder()} }

// Ops returns the number of operations so far.
func (f *FS) Ops() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ops
}

// Inject has hook called before every operation, in place of any earlier hook.
// An error from it fails the operation; a failed write writes its first half.
// The hook runs with no lock held, so it may block, run on several goroutines
// at once, and call the methods of f.
func (f *FS) Inject(hook func(op Op) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// IgnoreSync makes a sync succeed with no effect on the files and folders that
// match. Match must not call the methods of f.
func (f *FS) IgnoreSync(match func(path string) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ignoreSync = match
}

// SetCapacity makes whatever would take Size past bytes fail with ENOSPC.
// Zero means no bound.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = bytes
}

// Capacity returns what SetCapacity was given.
func (f *FS) Capacity() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.capacity
}

// Size returns the total length of the files that have a name.
func (f *FS) Size() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size
}

// Peak returns the highest Size so far.
func (f *FS) Peak() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.peak
}

// begin counts an operation and runs the hook. It returns with f.mu held,
// whatever the error.
func (f *FS) begin(kind Kind, name string) error {
	f.mu.Lock()
	var err error
	if !f.dead {
		op := Op{f.ops, kind, name}
		f.ops++
		if hook := f.hook; hook != nil {
			f.mu.Unlock()
			err = hook(op)
			f.mu.Lock()
		}
	}
	if f.dead {
		return ErrDead
	}
	return err
}

// do runs one operation under the lock.
func (f *FS) do(kind Kind, name string, op func() error) error {
	err := f.begin(kind, name)
	defer f.mu.Unlock()
	if err == nil {
		err = op()
	}
	return pathError(kind, name, err)
}

func pathError(kind Kind, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(kind), Path: name, Err: err}
}

func clean(name string) string {
	if name = strings.TrimPrefix(path.Clean("/"+filepath.ToSlash(name)), "/"); name == "" {
		return "."
	}
	return name
}
