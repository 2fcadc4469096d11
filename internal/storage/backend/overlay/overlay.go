// Package overlay rehearses writes to a store. It reads from another backend,
// keeps all that is written in memory, and changes nothing.
package overlay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/reel/reel/internal/storage/backend"
)

// Of returns the location of an overlay on the store at l. It has no journals and no limit on its size.
func Of(l backend.Location) backend.Location {
	return backend.At(l.String(), func(ctx context.Context, o backend.Options) (backend.Backend, error) {
		below, err := backend.Open(ctx, l, o)
		if err != nil {
			return nil, err
		}
		return &overlay{below: below, changed: map[string][]byte{}}, nil
	})
}

type overlay struct {
	below    backend.Backend
	updating sync.Mutex

	mu      sync.Mutex
	changed map[string][]byte // nil for a file that was removed
}

func (o *overlay) get(name string) (data []byte, changed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	data, changed = o.changed[name]
	return data, changed
}

func (o *overlay) set(name string, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changed[name] = data
}

func (o *overlay) Load(ctx context.Context) ([]byte, error) {
	if data, changed := o.get(backend.Manifest); changed {
		return data, nil
	}
	return o.below.Load(ctx)
}

func (o *overlay) Update(ctx context.Context, edit func(old []byte) ([]byte, error)) error {
	o.updating.Lock()
	defer o.updating.Unlock()
	old, err := o.Load(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, err := edit(old)
	if err == nil && next != nil {
		o.set(backend.Manifest, next)
	}
	return err
}

func (o *overlay) Put(_ context.Context, name string, data []byte, _ int64) error {
	o.set(name, append([]byte{}, data...))
	return nil
}

func (o *overlay) Remove(_ context.Context, name string) error {
	o.set(name, nil)
	return nil
}

func (o *overlay) Open(ctx context.Context, name string) (backend.File, error) {
	data, changed := o.get(name)
	switch {
	case !changed:
		return o.below.Open(ctx, name)
	case data == nil:
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return file{bytes.NewReader(data)}, nil
}

type file struct{ *bytes.Reader }

func (file) Close() error { return nil }

func (o *overlay) List(ctx context.Context, prefix string) ([]backend.FileInfo, error) {
	files, err := o.below.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	files = slices.DeleteFunc(files, func(f backend.FileInfo) bool {
		_, changed := o.changed[f.Name]
		return changed
	})
	for name, data := range o.changed {
		if data != nil && strings.HasPrefix(name, prefix) {
			files = append(files, backend.FileInfo{Name: name, Size: int64(len(data))})
		}
	}
	backend.SortByName(files)
	return files, nil
}

func (o *overlay) Close() error { return o.below.Close() }
