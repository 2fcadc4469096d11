package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/reel/reel/internal/storage/backend/bundle"
	"github.com/reel/reel/objects"
)

// Export writes what o selects as one .reel file. The file is a small read-only
// store: open it at [objects.Bundle] to play it, or to [Sync] from it. It is put
// together in the system's folder for temporary files.
func (s *Store) Export(ctx context.Context, w io.Writer, o SyncOptions) (err error) {
	dir, err := os.MkdirTemp("", "reel-bundle-")
	if err != nil {
		return fmt.Errorf("make a place to build the bundle in: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	staged, err := Open(ctx, objects.Dir(dir), Options{Create: true, Cap: NoCap, Now: s.options.Now})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staged.Close()) }()
	o.KeepBoth = true
	if _, err := Sync(ctx, staged, s, o); err != nil {
		return err
	}
	if _, err := staged.Collect(ctx, CollectOptions{Repack: true}); err != nil {
		return err
	}
	return bundle.Write(ctx, w, staged.backend)
}
