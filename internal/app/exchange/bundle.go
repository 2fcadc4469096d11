package exchange

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// bundleMagic starts a .reel file.
const bundleMagic = "REELBNDL"

// A Bundle is an open .reel file.
type Bundle struct {
	Listings []replay.Listing
	path     string
	store    *replay.Store
}

// OpenBundle opens a .reel file and lists it. The caller must close it.
func OpenBundle(ctx context.Context, path string) (*Bundle, error) {
	store, err := stores.OpenBundle(ctx, path, path, replay.Options{})
	if err != nil {
		return nil, fault.InStore(path, err)
	}
	b := &Bundle{path: path, store: store}
	if b.Listings, err = b.store.List(ctx, ""); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), b.Close())
	}
	return b, nil
}

// Close closes the file.
func (b *Bundle) Close() error { return b.store.Close() }

// Import copies what the store lacks of the bundle, as a pull does: where a
// branch has another future in the store, both are kept. A name that is not
// empty is given to the bundle's one recording.
func (b *Bundle) Import(ctx context.Context, store *replay.Store, name string, progress func(replay.Frame, int64)) (replay.SyncReport, error) {
	var before []replay.Listing
	if name != "" {
		if len(b.Listings) != 1 {
			return replay.SyncReport{}, fmt.Errorf("%s holds %d recordings, which cannot share the name %q", b.path, len(b.Listings), name)
		}
		if err := requireFree(ctx, store, name); err != nil {
			return replay.SyncReport{}, err
		}
		var err error
		if before, err = store.List(ctx, ""); err != nil {
			return replay.SyncReport{}, err
		}
	}
	report, err := replay.Sync(ctx, store, b.store, replay.SyncOptions{KeepBoth: true, Progress: progress})
	var damage *replay.DamageError
	if errors.As(err, &damage) && damage.Store == b.store {
		return report, fault.InStore(b.path, err)
	}
	if err != nil {
		return report, fmt.Errorf("%s: %w", b.path, err)
	}
	if name == "" || len(report.Branches) == 0 {
		return report, nil
	}
	arrived := report.Branches[0].To.Recording
	for _, l := range before {
		if l.Name == arrived {
			return report, nil // the store had this recording, and keeps its name for it
		}
	}
	if err := store.Move(context.WithoutCancel(ctx), replay.Name{Recording: arrived}, replay.Name{Recording: name}); err != nil {
		return report, fmt.Errorf("%s was imported as %s, and cannot be renamed: %w", b.path, arrived, err)
	}
	for i := range report.Branches {
		report.Branches[i].To.Recording = name
	}
	return report, nil
}

func requireFree(ctx context.Context, store *replay.Store, recording string) error {
	_, err := store.List(ctx, recording)
	switch {
	case err == nil:
		return fmt.Errorf("recording %q %w", recording, replay.ErrExists)
	case errors.Is(err, replay.ErrNotFound):
		return nil
	}
	return err
}
