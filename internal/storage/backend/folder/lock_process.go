package folder

import (
	"context"
	"reflect"
	"sync"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/backend"
)

// processLocks are the locks and leases of one afero.Fs within this process.
type processLocks struct{ fs afero.Fs }

type processKey struct {
	fs    afero.Fs
	id    lockID
	lease string
}

// held has an entry for each lock and lease that is held, and so keeps no idle
// file system alive. The value is the queue of those who wait.
var held = struct {
	sync.Mutex
	queues map[processKey][]chan struct{}
}{queues: map[processKey][]chan struct{}{}}

func newProcessLocks(fsys afero.Fs) processLocks {
	if !reflect.ValueOf(fsys).Comparable() {
		fsys = &struct{ afero.Fs }{fsys} // it equals no other, and cannot be a key itself
	}
	return processLocks{fsys}
}

func (processLocks) prepare() error { return nil }

func (l processLocks) lock(ctx context.Context, id lockID) (func(), error) {
	key := processKey{fs: l.fs, id: id}
	held.Lock()
	queue, busy := held.queues[key]
	if !busy {
		held.queues[key] = nil
		held.Unlock()
		return key.release, nil
	}
	turn := make(chan struct{})
	held.queues[key] = append(queue, turn)
	held.Unlock()
	select {
	case <-turn:
		return key.release, nil
	case <-ctx.Done():
		go func() {
			<-turn
			key.release()
		}()
		return nil, ctx.Err()
	}
}

// release hands the lock to whoever has waited longest.
func (key processKey) release() {
	held.Lock()
	defer held.Unlock()
	if queue := held.queues[key]; len(queue) > 0 {
		close(queue[0])
		held.queues[key] = queue[1:]
	} else {
		delete(held.queues, key)
	}
}

func (l processLocks) lease(_ context.Context, name string) (func(), error) {
	key := processKey{fs: l.fs, lease: name}
	held.Lock()
	defer held.Unlock()
	if _, busy := held.queues[key]; busy {
		return nil, backend.ErrBusy
	}
	held.queues[key] = nil
	return key.release, nil
}

func (l processLocks) leased(name string) (bool, error) {
	held.Lock()
	defer held.Unlock()
	_, busy := held.queues[processKey{fs: l.fs, lease: name}]
	return busy, nil
}
