package stores

import (
	"context"
	"errors"
	"os"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/bundle"
	"github.com/reel/reel/replay"
)

// OpenBundle opens the read-only store in the .reel file at path, which errors
// call by name. Closing the store closes the file.
func OpenBundle(ctx context.Context, path, name string, options replay.Options) (*replay.Store, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	at := backend.At(name, func(ctx context.Context, o backend.Options) (backend.Backend, error) {
		info, err := f.Stat()
		if err != nil {
			return nil, err
		}
		b, err := backend.Open(ctx, bundle.At(name, f, info.Size()), o)
		if err != nil {
			return nil, err
		}
		return bundleFile{b, f}, nil
	})
	s, err := replay.Open(ctx, at, options)
	if err != nil {
		f.Close()
		return nil, err
	}
	return s, nil
}

// A bundleFile is a bundle that owns the file which it reads.
type bundleFile struct {
	backend.Backend
	file *os.File
}

func (b bundleFile) Close() error { return errors.Join(b.Backend.Close(), b.file.Close()) }
