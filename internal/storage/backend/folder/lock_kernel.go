package folder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/reel/reel/internal/storage/backend"
)

const (
	queueSuffix = ".queue"
	leaseSuffix = ".lease"
	sweepFile   = "sweep"

	// sweepEvery is how many leases a backend takes between sweeps.
	sweepEvery = 256
)

// kernelLocks are locks on empty files, which end with their process.
//
// A lease is an exclusive lock on a file of its own. Those who only look take
// a shared lock, so a taker can tell them from a holder and try again. A file
// is unlinked only by its holder or by the one sweeper, each while it has the
// file locked, and a taker checks that the file it locked still has the name.
type kernelLocks struct {
	dir    string
	once   sync.Once
	turns  [lockCount]chan struct{} // so that one goroutine at a time waits in the kernel
	leases atomic.Uint64
}

func (l *kernelLocks) file(name string, flag int) *flock.Flock {
	return flock.New(filepath.Join(l.dir, name), flock.SetFlag(flag), flock.SetPermissions(fileMode))
}

func (l *kernelLocks) create(name string) *flock.Flock { return l.file(name, os.O_RDWR|os.O_CREATE) }

func (l *kernelLocks) prepare() error {
	for id := range lockCount {
		for _, name := range []string{id.String(), id.String() + queueSuffix} {
			f, err := os.OpenFile(filepath.Join(l.dir, name), os.O_RDONLY|os.O_CREATE, fileMode)
			if err != nil {
				return err
			}
			_ = f.Close()
		}
	}
	return nil
}

func (l *kernelLocks) lock(ctx context.Context, id lockID) (func(), error) {
	l.once.Do(func() {
		for i := range l.turns {
			l.turns[i] = make(chan struct{}, 1)
		}
	})
	select {
	case l.turns[id] <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The kernel lets a process that unlocks and locks again overtake one that
	// waits. It cannot here, since the waiter holds the queue.
	queue, lock := l.create(id.String()+queueSuffix), l.create(id.String())
	unlock := func() {
		_ = lock.Unlock()
		<-l.turns[id]
	}
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = queue.Lock()
		if err == nil {
			err = lock.Lock()
			_ = queue.Unlock()
		}
	}()
	select {
	case <-done:
		if err != nil {
			unlock()
			return nil, err
		}
		return unlock, nil
	case <-ctx.Done():
		go func() { // the system call cannot be called off
			<-done
			unlock()
		}()
		return nil, ctx.Err()
	}
}

func (l *kernelLocks) lease(ctx context.Context, name string) (func(), error) {
	if l.leases.Add(1)%sweepEvery == 1 {
		l.sweep()
	}
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		f := l.create(name + leaseSuffix)
		ok, err := try(f.TryLock)
		if err != nil {
			return nil, err
		}
		if ok {
			ok, err = stillNamed(f)
			if ok {
				return func() { discard(f) }, nil
			}
			_ = f.Unlock()
		} else {
			ok, err = l.leased(name)
			if ok {
				return nil, backend.ErrBusy
			}
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *kernelLocks) leased(name string) (bool, error) {
	f := l.file(name+leaseSuffix, os.O_RDONLY)
	free, err := afresh(func() (bool, error) { return try(f.TryRLock) })
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return !free, f.Unlock()
}

// sweep removes the lease files of dead processes. What it misses takes no
// space, and is left to the next sweep.
func (l *kernelLocks) sweep() {
	sweeper := l.create(sweepFile)
	if ok, _ := sweeper.TryLock(); !ok {
		return
	}
	defer sweeper.Close()
	entries, _ := os.ReadDir(l.dir)
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), leaseSuffix) {
			continue
		}
		f := l.file(e.Name(), os.O_RDONLY)
		if free, _ := f.TryRLock(); !free {
			continue
		}
		if named, _ := stillNamed(f); named {
			discard(f)
		} else {
			_ = f.Unlock()
		}
	}
}

func try(lock func() (bool, error)) (ok bool, err error) {
	err = patiently(func() error {
		ok, err = lock()
		return err
	})
	return ok, err
}

// stillNamed reports whether f's path leads to the file that f has locked.
func stillNamed(f *flock.Flock) (bool, error) {
	locked, err := f.Stat()
	if isStale(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	named, err := os.Stat(f.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && os.SameFile(locked, named), err
}

// discard unlinks and unlocks a lease file.
func discard(f *flock.Flock) {
	if runtime.GOOS == "windows" {
		// Nobody can unlink a file there while anybody has it open.
		_ = f.Unlock()
		_ = os.Remove(f.Path())
		return
	}
	_ = os.Remove(f.Path())
	_ = f.Unlock()
}
