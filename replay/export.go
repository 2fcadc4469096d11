package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/reel/reel/internal/storage/backend/bundle"
	"github.com/reel/reel/objects"
)

// Export writes what o selects as one .reel file. The file is a small read-only
// store: open it at [objects.Bundle] to play it, or to [Sync] from it. It is put
// together in the system's folder for temporary files. To make w durable is the
// caller's work.
//
// Damaged branches are left out as by [Sync]. If the error is a [LeftOut], w has a
// whole file of all the others.
func (s *Store) Export(ctx context.Context, w io.Writer, o SyncOptions) error {
	o.KeepBoth = true
	o.Repair = false
	var damage LeftOut
	err := s.writeBundle(ctx, w, func(staged *Store) error {
		report, err := Sync(ctx, staged, s, o)
		if err != nil && !errors.As(err, &damage) {
			return err
		}
		if len(damage) > 0 && !slices.ContainsFunc(report.Branches, func(b SyncedBranch) bool { return b.Result != SyncDamaged }) {
			return damage[0]
		}
		return nil
	})
	if err != nil {
		return err
	}
	return damage.Err()
}

// writeBundle writes as one file what fill puts in an empty store.
func (s *Store) writeBundle(ctx context.Context, w io.Writer, fill func(staged *Store) error) (err error) {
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
	if err := fill(staged); err != nil {
		return err
	}
	if _, err := staged.Collect(ctx, CollectOptions{Repack: true}); err != nil {
		return err
	}
	return bundle.Write(ctx, w, staged.backend)
}
