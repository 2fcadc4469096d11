package objects

import (
	"context"
	"errors"
	"io"
	"io/fs"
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

var errClosed = errors.New("the store is closed")

// openFiles reads packs through files that it opens on demand.
type openFiles struct {
	backend backend.Backend
	local   bool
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

func newOpenFiles(b backend.Backend, local bool) *openFiles {
	ctx, cancel := context.WithCancel(context.Background())
	return &openFiles{backend: b, local: local, ctx: ctx, cancel: cancel, files: map[string]*openFile{}}
}

func (o *openFiles) readAt(ctx context.Context, name string, p []byte, offset int64) (int, error) {
	if !o.local {
		return o.readDistant(ctx, name, p, offset)
	}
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

// readDistant makes a read that ends with ctx or with the Store. Across a
// network there is no open file to share, since each read is a request of its own.
func (o *openFiles) readDistant(ctx context.Context, name string, p []byte, offset int64) (int, error) {
	if o.ctx.Err() != nil {
		return 0, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.ctx, cancel)()
	f, err := o.backend.Open(ctx, name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}

func (o *openFiles) acquire(name string) (*openFile, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return nil, errClosed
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
	f.users--
	if f.users == 0 {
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

// readFile returns as much as there is of a file in the folder of packs, up to size bytes.
func (s *Store) readFile(ctx context.Context, name string, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := s.files.readDistant(ctx, backend.Packs+name, data, 0)
	if err == io.EOF || errors.Is(err, fs.ErrNotExist) { //nolint:errorlint // A wrapped EOF is a lost connection.
		err = nil
	}
	return data[:n], err
}
