package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/internal/storage/backend"
)

// errStale means that a collection removed something that a write relied on.
// Nothing was committed, and the write starts again.
var errStale = errors.New("a collection overtook this write")

// A session writes packs that the manifest does not list yet. They carry its
// name, and are safe from collectors once it is announced: by a lease where the
// backend has them, and else by an entry in the manifest. For example, the
// session 5e0c… writes packs/5e0c…-1.pack and packs/5e0c…-2.pack.
type session struct {
	store     *Store
	name      string
	count     int
	announced bool     // whether others can tell that it is alive
	claimed   bool     // whether the claim's file has been written
	inDoubt   bool     // whether packs went into a swap that is not known to have worked
	release   func()   // ends the lease
	unnamed   []string // files that no manifest can list
}

func (s *Store) newSession() *session { return &session{store: s, name: randomName()} }

func sessionLease(session string) string { return "write-" + session }

// claim must be called before put, and outside any swap.
func (w *session) claim(ctx context.Context) error {
	if err := w.announce(ctx); err != nil || w.claimed {
		return err
	}
	err := w.store.backend.Put(ctx, backend.Packs+claimOf(w.name), nil, 0)
	if err != nil {
		return fmt.Errorf("write to %s: %w", w.store.at, err)
	}
	w.claimed = true
	return nil
}

// announce lets others see that the session is alive.
func (w *session) announce(ctx context.Context) (err error) {
	if w.announced {
		return nil
	}
	if w.store.live != nil {
		w.release, err = w.store.live.Lease(ctx, sessionLease(w.name))
	} else {
		err = w.store.swap(ctx, func(_ *view, next *manifest) error {
			next.pending = append(next.pending, pendingWriter{w.name, time.Now().Unix()})
			return nil
		})
	}
	w.announced = err == nil
	return err
}

// put durably writes a pack and its twin, if the store then stays within limit.
func (w *session) put(ctx context.Context, built builtPack, limit int64) (packInfo, error) {
	w.count++
	p := packInfo{
		name: fmt.Sprintf("%s-%d%s", w.name, w.count, backend.PackSuffix),
		size: int64(len(built.data)), twinSize: int64(len(built.twin)), objects: int64(built.objects), best: built.best,
	}
	b, twinFile, twinLimit := w.store.backend, backend.Packs+twinOf(p.name), limit
	if limit > 0 {
		twinLimit = max(1, limit-p.size)
	}
	var err error
	if built.twin != nil {
		err = b.Put(ctx, twinFile, built.twin, twinLimit)
	}
	if err == nil {
		err = b.Put(ctx, backend.Packs+p.name, built.data, limit)
		if err != nil {
			_ = b.Remove(ctx, twinFile) // to leave its room for the next try
		}
	}
	if !backend.IsOverLimit(err) {
		w.unnamed = append(w.unnamed, p.name)
	}
	if err != nil {
		return packInfo{}, fmt.Errorf("write a pack in %s: %w", w.store.at, err)
	}
	return p, nil
}

// putUrgently writes a pack that leads to more free space, within the margin
// that is kept for such writes. If mustFit is set it passes the cap when nothing
// else would help: in a store that has outgrown its cap, or for a pack from the
// days of a larger one.
func (w *session) putUrgently(ctx context.Context, built builtPack, mustFit bool) (p packInfo, err error) {
	limit := w.store.budget().Collector()
	p, err = w.put(ctx, built, limit)
	if !backend.IsOverLimit(err) || !mustFit {
		return p, err
	}
	settled, listErr := w.settledSize(ctx)
	if listErr != nil {
		return p, listErr
	}
	size, listErr := w.store.Size(ctx)
	if listErr != nil {
		return p, listErr
	}
	// Past the cap, the packs that are not listed may be those of a write that waits for this one.
	if settled+built.bytes() > limit || size > w.store.budget().Cap {
		return w.put(ctx, built, 0)
	}
	return p, err
}

// settledSize returns the store's size without the packs that others have yet
// to list or to delete.
func (w *session) settledSize(ctx context.Context) (size int64, err error) {
	files, err := w.store.backend.List(ctx, "")
	if err != nil {
		return 0, err
	}
	v, err := w.store.reload(ctx)
	if err != nil {
		return 0, err
	}
	for _, f := range files {
		name, isPack := packOf(strings.TrimPrefix(f.Name, backend.Packs))
		if !isPack || v.entry(name) != nil || sessionOf(name) == w.name {
			size += f.Size
		}
	}
	return size, nil
}

// list adds packs to a manifest that is about to be swapped in. From here on
// they may be named, whatever the swap returns, so close leaves them alone. The
// caller resets inDoubt once the swap has worked.
func (w *session) list(next *manifest, packs []packInfo) error {
	if w.release == nil && w.announced && !next.isPending(w.name) {
		return errStale
	}
	w.inDoubt = true
	for _, p := range packs {
		if next.entry(p.name) == nil {
			next.packs = append(next.packs, p)
		}
		w.unnamed = slices.DeleteFunc(w.unnamed, func(name string) bool { return name == p.name })
	}
	return nil
}

// withdraw removes the session's claim from the last manifest that it writes.
func (w *session) withdraw(next *manifest) {
	next.pending = slices.DeleteFunc(next.pending, func(p pendingWriter) bool { return p.session == w.name })
}

// close deletes the packs that were never listed, and ends the claim. If it fails
// to, or if a swap has left it in doubt, the claim's file stays for removeDebris.
func (w *session) close(ctx context.Context) {
	ctx, cancel := finishing(ctx)
	defer cancel()
	err := w.store.removePacks(ctx, w.unnamed)
	if w.claimed && err == nil && !w.inDoubt {
		_ = w.store.backend.Remove(ctx, backend.Packs+claimOf(w.name))
	}
	if w.release != nil {
		w.release()
	} else if w.store.view().isPending(w.name) {
		_ = w.store.swap(ctx, func(_ *view, next *manifest) error {
			w.withdraw(next)
			return nil
		})
	}
	*w = session{store: w.store, name: randomName()}
}

// finishing returns a context for a little work that should be done even if ctx has ended.
func finishing(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// removePacks deletes packs that the manifest does not list, and their twins.
func (s *Store) removePacks(ctx context.Context, names []string) error {
	var files []string
	for _, name := range names {
		files = append(files, name, twinOf(name))
	}
	return s.removeFiles(ctx, files)
}
