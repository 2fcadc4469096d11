// Package folder keeps a store in a folder, on disk or in an afero.Fs:
//
//	manifest      swapped by renaming manifest.new over it
//	reserve       space to give up when the disk is full
//	packs/        files that never change
//	journals/     files that grow
//	locks/        empty files for kernel locks, on disk only
//
// Two locks order the writers. One is held for the length of an Update. The
// other, under which no lock is taken, is held while a writer adds up the
// store's size and lengthens a file to claim its share.
package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/backend"
)

const (
	manifestFile = backend.Manifest
	manifestTemp = "manifest.new"
	reserveFile  = backend.Reserve
	locksFolder  = "locks"

	// The user's umask narrows these.
	fileMode   = 0o666
	folderMode = 0o777
)

// Dir returns the location of a folder on disk. It opens as a backend.Local.
func Dir(path string) backend.Location {
	return backend.At(path, func(_ context.Context, o backend.Options) (backend.Backend, error) {
		if path == "" {
			return nil, errors.New("the store's path is empty")
		}
		root, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		locks := &kernelLocks{dir: filepath.Join(root, locksFolder)}
		return &store{fs: diskFS(), root: root, name: path, onDisk: true, locks: locks, options: o}, nil
	})
}

// FS returns the location of the folder "." in fsys. It opens as a
// backend.Local whose locks and leases hold within this process only, among
// all the backends on an equal fsys.
func FS(fsys afero.Fs) backend.Location {
	if fsys == nil {
		return backend.Location{}
	}
	locks := newProcessLocks(fsys)
	return backend.At(fsys.Name(), func(_ context.Context, o backend.Options) (backend.Backend, error) {
		return &store{fs: fsys, root: ".", name: fsys.Name(), locks: locks, options: o}, nil
	})
}

type store struct {
	fs      afero.Fs
	root    string
	name    string
	onDisk  bool
	locks   locker
	options backend.Options

	prepared atomic.Bool
	capacity atomic.Pointer[capacity]
	durable  atomic.Pointer[[]byte] // the last manifest that this backend swapped in and synced

	mu     sync.Mutex
	leases map[string]func()
	closed bool
}

var _ backend.Local = (*store)(nil)

func (s *store) path(name string) string { return filepath.Join(s.root, filepath.FromSlash(name)) }

// explain marks the failures that come of a full or read-only disk.
func explain(err error) error {
	if isDiskFull(err) && !errors.Is(err, backend.ErrDiskFull) {
		return fmt.Errorf("%w: %w", backend.ErrDiskFull, err)
	}
	if errors.Is(err, syscall.EROFS) && !errors.Is(err, backend.ErrReadOnly) {
		return fmt.Errorf("%w: %w", backend.ErrReadOnly, err)
	}
	return err
}

func (s *store) Update(ctx context.Context, edit func(old []byte) ([]byte, error)) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	unlock, err := s.lock(ctx, commitLock)
	if err != nil {
		return err
	}
	defer unlock()
	old, err := s.Load(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, err := edit(old)
	if err != nil {
		return err
	}
	if err := backend.CheckManifest(next); err != nil {
		return err
	}
	if next != nil {
		if err := s.swap(next); err != nil {
			_ = s.fs.Remove(s.path(manifestTemp)) // the next swap overwrites it otherwise
			return explain(err)
		}
	}
	// Even with nothing to change: the caller now relies on a manifest whose
	// writer may have died between its rename and its sync.
	if err := s.syncFolder(s.root); err != nil {
		return explain(err)
	}
	s.durable.Store(new(bytes.Clone(next)))
	return nil
}

// syncManifest makes the manifest durable, unless it is known to be.
func (s *store) syncManifest(ctx context.Context) error {
	manifest, err := s.Load(ctx)
	durable := s.durable.Load()
	if err == nil && durable != nil && bytes.Equal(manifest, *durable) {
		return nil
	}
	return s.syncFolder(s.root)
}

func (s *store) swap(manifest []byte) error {
	f, err := s.fs.Create(s.path(manifestTemp))
	if err != nil {
		return err
	}
	if err := finish(f, manifest, true); err != nil {
		return err
	}
	return patiently(func() error { return s.fs.Rename(s.path(manifestTemp), s.path(manifestFile)) })
}

// finish writes data, syncs it if asked to, and closes f.
func finish(f afero.File, data []byte, sync bool) error {
	_, err := f.WriteAt(data, 0)
	if err == nil && sync {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	return err
}

func (s *store) Remove(ctx context.Context, name string) error {
	return s.retire(ctx, []string{name}, s.fs.Remove)
}

func (s *store) RemoveAll(ctx context.Context, names []string) error {
	return s.retire(ctx, names, s.fs.Remove)
}

func (s *store) Rename(ctx context.Context, from, to string) error {
	if err := backend.CheckName(to); err != nil {
		return err
	}
	return s.retire(ctx, []string{from}, func(path string) error { return s.fs.Rename(path, s.path(to)) })
}

// retire durably takes the names of files away with unlink, unless they are gone already.
func (s *store) retire(ctx context.Context, names []string, unlink func(path string) error) error {
	for _, name := range names {
		if err := check(ctx, name); err != nil {
			return err
		}
	}
	// The manifest that no longer needs the files must be durable first, and its
	// writer may have died before it saw to that.
	if slices.ContainsFunc(names, func(name string) bool { return careFor(name).removal }) {
		if err := s.syncManifest(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return explain(err)
		}
	}
	unsynced := map[string]bool{}
	for _, name := range names {
		durably := careFor(name).removal && !s.isEmpty(name)
		err := s.goneIfStale(patiently(func() error { return unlink(s.path(name)) }))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return explain(err)
		}
		if err == nil && durably {
			unsynced[filepath.Dir(s.path(name))] = true
		}
	}
	for dir := range unsynced {
		if err := s.syncFolder(dir); err != nil {
			return explain(err)
		}
	}
	return nil
}

// isEmpty reports whether a file is known to hold nothing, so that it may come back after a power cut.
func (s *store) isEmpty(name string) bool {
	info, err := s.fs.Stat(s.path(name))
	return err == nil && info.Size() == 0
}

// A capacity is the size of the device, as it was at some time.
type capacity struct {
	bytes int64
	at    time.Time
}

func (s *store) Capacity() int64 {
	if sized, ok := s.fs.(interface{ Capacity() int64 }); ok {
		return sized.Capacity()
	}
	if last := s.capacity.Load(); last != nil && time.Since(last.at) < time.Second {
		return last.bytes // a commit asks for each object that it writes
	}
	for dir := s.root; s.onDisk; dir = filepath.Dir(dir) {
		if size, err := deviceSize(dir); err == nil {
			s.capacity.Store(&capacity{size, time.Now()})
			return size
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return 0
}

func check(ctx context.Context, name string) error {
	if err := backend.CheckName(name); err != nil {
		return err
	}
	return ctx.Err()
}
