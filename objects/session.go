package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// errStale means that a collection removed something that a write relied on.
// Nothing was committed, and the write starts again.
var errStale = errors.New("a collection overtook this write")

// abandonedAfter is when a collector gives up on a pending writer. Were that
// writer still alive, its commit would notice and start again.
const abandonedAfter = 24 * time.Hour

// A session writes packs that the manifest does not list yet. They carry its
// name, and are safe from collectors while it is claimed: by a lease where the
// backend has them, and else by an entry in the manifest. For example, the
// session 5e0c… writes packs/5e0c…-1.pack and packs/5e0c…-2.pack.
type session struct {
	store   *Store
	name    string
	count   int
	claimed bool
	release func()   // ends the lease
	unnamed []string // files that no manifest can list
}

func (s *Store) newSession() *session { return &session{store: s, name: randomName()} }

func sessionLease(session string) string { return "write-" + session }

// claim must be called before put, and outside any swap.
func (w *session) claim(ctx context.Context) (err error) {
	if w.claimed {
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
	w.claimed = err == nil
	return err
}

// A draft is a finished pack that is still in memory.
type draft struct {
	data    []byte
	objects int
	best    bool
	keys    []uint64 // see ownPack; only a transaction's have them
}

func finish(w *pack.Writer) (draft, error) {
	objects := w.Len()
	data, err := w.Finish()
	return draft{data: data, objects: objects}, err
}

// put durably writes a pack, if the store then stays within limit.
func (w *session) put(ctx context.Context, d draft, limit int64) (packInfo, error) {
	w.count++
	name := fmt.Sprintf("%s-%d.pack", w.name, w.count)
	if err := w.store.backend.Put(ctx, backend.Packs+name, d.data, limit); err != nil {
		if !backend.IsOverLimit(err) {
			w.unnamed = append(w.unnamed, name)
		}
		return packInfo{}, fmt.Errorf("write a pack in %s: %w", w.store.at, err)
	}
	w.unnamed = append(w.unnamed, name)
	return packInfo{name: name, size: int64(len(d.data)), objects: int64(d.objects), best: d.best}, nil
}

// putUrgently writes a pack that leads to more free space, within the margin
// that is kept for such writes. If mustFit is set it passes the cap when nothing
// else would help: in a store that has outgrown its cap, or for a pack from the
// days of a larger one.
func (w *session) putUrgently(ctx context.Context, d draft, mustFit bool) (p packInfo, err error) {
	limit := w.store.budget().Collector()
	p, err = w.put(ctx, d, limit)
	if !backend.IsOverLimit(err) || !mustFit {
		return p, err
	}
	settled, listErr := w.settledSize(ctx)
	if listErr != nil {
		return p, listErr
	}
	if settled+int64(len(d.data)) > limit {
		return w.put(ctx, d, 0)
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
		if name, isPack := strings.CutPrefix(f.Name, backend.Packs); !isPack || v.entry(name) != nil || sessionOf(name) == w.name {
			size += f.Size
		}
	}
	return size, nil
}

// list adds packs to a manifest that is about to be swapped in. From here on
// they may be named, whatever the swap returns, so close leaves them alone.
func (w *session) list(next *manifest, packs []packInfo) error {
	if w.release == nil && w.claimed && !next.isPending(w.name) {
		return errStale
	}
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

// close deletes the packs that were never listed, and ends the claim. What it
// fails to do is left for removeOrphans.
func (w *session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for _, name := range w.unnamed {
		_ = w.store.backend.Remove(ctx, backend.Packs+name)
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

// removeOrphans deletes the packs that no manifest lists or ever will: those of
// dead writers, and those that a collector delisted before it died.
func (s *Store) removeOrphans(ctx context.Context) error {
	// The order matters. A file is claimed before it exists, and listed before
	// its claim ends, so a file that is seen, then unclaimed, then unlisted is dead.
	files, err := s.backend.List(ctx, backend.Packs)
	if err != nil {
		return err
	}
	v, err := s.reload(ctx)
	if err != nil {
		return err
	}
	abandoned := func(w pendingWriter) bool { return time.Since(time.Unix(w.since, 0)) > abandonedAfter }
	var suspects []string
	for _, f := range files {
		name := strings.TrimPrefix(f.Name, backend.Packs)
		if v.entry(name) != nil || !strings.HasSuffix(name, ".pack") || backend.CheckName(f.Name) != nil ||
			backend.CheckLease(sessionLease(sessionOf(name))) != nil {
			continue
		}
		alive := slices.ContainsFunc(v.pending, func(w pendingWriter) bool { return w.session == sessionOf(name) && !abandoned(w) })
		if s.live != nil {
			if alive, err = s.live.Leased(ctx, sessionLease(sessionOf(name))); err != nil {
				return err
			}
		}
		if !alive {
			suspects = append(suspects, name)
		}
	}
	if slices.ContainsFunc(v.pending, abandoned) {
		err = s.swap(ctx, func(_ *view, next *manifest) error {
			next.pending = slices.DeleteFunc(next.pending, abandoned)
			return nil
		})
	}
	if err != nil || len(suspects) == 0 {
		return err
	}
	if v, err = s.reload(ctx); err != nil {
		return err
	}
	return s.removePacks(ctx, slices.DeleteFunc(suspects, func(name string) bool {
		return v.entry(name) != nil || v.isPending(sessionOf(name))
	}))
}

func sessionOf(packName string) string {
	session, _, _ := strings.Cut(packName, "-")
	return session
}

// removePacks deletes packs that the manifest does not list.
func (s *Store) removePacks(ctx context.Context, names []string) error {
	s.files.release()
	for _, name := range names {
		if err := s.backend.Remove(context.WithoutCancel(ctx), backend.Packs+name); err != nil {
			return fmt.Errorf("delete a collected pack: %w", err)
		}
	}
	return nil
}
