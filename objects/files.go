package objects

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/backend"
)

const (
	// fileLifetime is how long a pack stays open. Closing every file that often
	// means that no reader, busy or idle, keeps a deleted pack's space in use.
	fileLifetime = 500 * time.Millisecond
	maxOpenFiles = 128
)

// openFiles reads packs through files that it opens on demand.
type openFiles struct {
	backend backend.Backend
	ctx     context.Context // ends with the Store
	cancel  context.CancelFunc

	mu    sync.Mutex
	files map[string]*openFile
	timer *time.Timer
}

type openFile struct {
	backend.File
	users int // reads under way, plus one while it is in the map
}

func newOpenFiles(b backend.Backend) *openFiles {
	ctx, cancel := context.WithCancel(context.Background())
	return &openFiles{backend: b, ctx: ctx, cancel: cancel, files: map[string]*openFile{}}
}

func (o *openFiles) readAt(name string, p []byte, offset int64) (int, error) {
	f, err := o.acquire(name)
	if err != nil {
		return 0, err
	}
	n, err := f.ReadAt(p, offset)
	o.mu.Lock()
	defer o.mu.Unlock()
	f.release()
	return n, err
}

func (o *openFiles) acquire(name string) (*openFile, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return nil, errors.New("the store is closed")
	}
	f := o.files[name]
	if f == nil {
		if len(o.files) >= maxOpenFiles {
			o.releaseLocked()
		}
		file, err := o.backend.Open(o.ctx, name)
		if err != nil {
			return nil, err
		}
		f = &openFile{File: file, users: 1}
		o.files[name] = f
		if o.timer == nil {
			o.timer = time.AfterFunc(fileLifetime, o.release)
		}
	}
	f.users++
	return f, nil
}

func (f *openFile) release() {
	if f.users--; f.users == 0 {
		_ = f.Close() // nothing was written
	}
}

// release closes each file as soon as no read is using it.
func (o *openFiles) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.releaseLocked()
}

func (o *openFiles) releaseLocked() {
	for _, f := range o.files {
		f.release()
	}
	clear(o.files)
	if o.timer != nil {
		o.timer.Stop()
		o.timer = nil
	}
}

func (o *openFiles) close() {
	o.cancel()
	o.release()
}
