package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/backend"
)

// A lockID names one of a store's two locks.
type lockID int

const (
	commitLock lockID = iota
	spaceLock
	lockCount
)

func (id lockID) String() string { return [lockCount]string{"commit", "space"}[id] }

// noticeable is how long a wait lasts before Options.Waiting hears of it.
const noticeable = time.Second

// A locker provides a store's locks and leases.
type locker interface {
	// prepare creates whatever lock would need room for on a full disk.
	prepare() error
	lock(ctx context.Context, id lockID) (unlock func(), err error)
	lease(ctx context.Context, name string) (release func(), err error)
	leased(name string) (bool, error)
}

func (s *store) lock(ctx context.Context, id lockID) (unlock func(), err error) {
	what := fmt.Sprintf("the %s lock of %s, which another writer holds", id, s.name)
	defer s.options.Announce(what, noticeable)()
	unlock, err = s.locks.lock(ctx, id)
	if err != nil && errors.Is(err, ctx.Err()) {
		return nil, fmt.Errorf("waiting for %s: %w", what, err)
	}
	return unlock, explain(err)
}

func (s *store) Lease(ctx context.Context, name string) (release func(), err error) {
	if err := backend.CheckLease(name); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	done := s.options.Announce(fmt.Sprintf("a stopped process that is looking at the lease %s of %s", name, s.name), noticeable)
	unlock, err := s.locks.lease(ctx, name)
	done()
	if err != nil {
		return nil, explain(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		unlock()
		return nil, fmt.Errorf("%s: %w", s.name, fs.ErrClosed)
	}
	if s.leases == nil {
		s.leases = map[string]func(){}
	}
	s.leases[name] = sync.OnceFunc(func() {
		s.mu.Lock()
		delete(s.leases, name)
		s.mu.Unlock()
		unlock()
	})
	return s.leases[name], nil
}

func (s *store) Leased(ctx context.Context, name string) (bool, error) {
	if err := backend.CheckLease(name); err != nil {
		return false, err
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	return s.locks.leased(name)
}

func (s *store) Close() error {
	s.mu.Lock()
	leases := s.leases
	s.leases, s.closed = nil, true
	s.mu.Unlock()
	for _, release := range leases {
		release()
	}
	return nil
}
