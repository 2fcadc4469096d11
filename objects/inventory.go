package objects

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// An inventory sorts the files in the folder of packs that the manifest does not list.
//
// A file is debris only if something shows it: the manifest says that it was
// replaced, its writer is dead and has left a claim, or its pack is empty. Any other
// is a stray. Strays appear when an old manifest is put back, or when two copies of a
// store are poured together, and they may be the only copy of somebody's work.
type inventory struct {
	view   *view
	debris []string
	claims []string // of dead writers; deleted after the debris, so that a crash leaves the evidence
	strays []string
}

// listPacks returns the size of each of the store's own files in the folder of packs.
func (s *Store) listPacks(ctx context.Context) (map[string]int64, error) {
	files, err := s.backend.List(ctx, backend.Packs)
	sizes := map[string]int64{}
	for _, f := range files {
		if backend.CheckName(f.Name) == nil {
			sizes[strings.TrimPrefix(f.Name, backend.Packs)] = f.Size
		}
	}
	return sizes, err
}

// takeInventory takes a second look at any strays. A file that others commit, replace and
// delete while it looks passes for one, but only once.
func (s *Store) takeInventory(ctx context.Context) (*inventory, error) {
	first, err := s.takeInventoryOnce(ctx)
	if err != nil || len(first.strays) == 0 {
		return first, err
	}
	second, err := s.takeInventoryOnce(ctx)
	if err != nil {
		return nil, err
	}
	second.strays = slices.DeleteFunc(second.strays, func(name string) bool { return !slices.Contains(first.strays, name) })
	return second, nil
}

func (s *Store) takeInventoryOnce(ctx context.Context) (*inventory, error) {
	// The order matters. A file is claimed before it exists, and listed before
	// its claim ends, so a file that is seen, then unclaimed, then unlisted is dead.
	files, err := s.listPacks(ctx)
	if err != nil {
		return nil, err
	}
	v, err := s.reload(ctx)
	if err != nil {
		return nil, err
	}
	alive, err := s.livingSessions(ctx, v.manifest, files)
	if err == nil && len(alive) > 0 {
		v, err = s.reload(ctx)
	}
	if err != nil {
		return nil, err
	}
	found := &inventory{view: v}
	listed := v.listed()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		packName, isPack := packOf(name)
		generation, isReceipt := receiptGeneration(name)
		switch {
		case name == v.receiptName() || listed[packName] || alive[sessionOf(name)]:
		case isReceipt && generation < v.generation:
			found.debris = append(found.debris, name)
		case isReceipt:
			found.strays = append(found.strays, name)
		case name == claimOf(sessionOf(name)):
			found.claims = append(found.claims, name)
		case !isPack:
		case v.isDebris(packName, files):
			found.debris = append(found.debris, name)
		default:
			found.strays = append(found.strays, name)
		}
	}
	return found, nil
}

// isDebris reports whether something shows that a pack which m does not list, and whose
// writer is dead, is of no use. Files is as from listPacks.
func (m *manifest) isDebris(packName string, files map[string]int64) bool {
	_, claimed := files[claimOf(sessionOf(packName))]
	return claimed || files[packName] == 0 || slices.Contains(m.replaced, packName)
}

// livingSessions tells, for the writer of each file that m does not list, whether it is still at work.
func (s *Store) livingSessions(ctx context.Context, m *manifest, files map[string]int64) (map[string]bool, error) {
	alive, listed := map[string]bool{}, m.listed()
	for name := range files {
		session := sessionOf(name)
		packName, isPack := packOf(name)
		_, asked := alive[session]
		if asked || listed[packName] || !isPack && name != claimOf(session) || backend.CheckLease(sessionLease(session)) != nil {
			continue
		}
		alive[session] = m.isPending(session)
		if s.live != nil && !alive[session] {
			leased, err := s.live.Leased(ctx, sessionLease(session))
			if err != nil {
				return nil, err
			}
			alive[session] = leased
		}
	}
	return alive, nil
}

// unaccounted returns an error if the manifest is not the whole truth about the store.
func (s *Store) unaccounted(found *inventory) error {
	switch {
	case len(found.strays) > 0:
		return fmt.Errorf("%w: %s holds commits that its manifest does not know, such as %s%s, so it %w",
			pack.ErrCorrupt, s.at, backend.Packs, found.strays[0], ErrNeedsRecovery)
	case found.view.recovering:
		return fmt.Errorf("%w: the recovery of %s was cut short, so it still %w", pack.ErrCorrupt, s.at, ErrNeedsRecovery)
	}
	return nil
}

func (s storeBridge) Accounted(ctx context.Context) error {
	found, err := s.takeInventory(ctx)
	if err != nil {
		return err
	}
	return s.unaccounted(found)
}

// removeDebris deletes what dead writers and collectors have left. If there are
// strays it deletes nothing, since they may rely on anything, and fails with ErrNeedsRecovery.
func (s *Store) removeDebris(ctx context.Context) error {
	// Striking a writer off comes first. It can then no longer commit.
	if slices.ContainsFunc(s.view().pending, pendingWriter.abandoned) {
		err := s.swap(ctx, func(_ *view, next *manifest) error {
			next.pending = slices.DeleteFunc(next.pending, pendingWriter.abandoned)
			return nil
		})
		if err != nil {
			return err
		}
	}
	found, err := s.takeInventory(ctx)
	if err != nil {
		return err
	}
	if err := s.unaccounted(found); err != nil {
		return err
	}
	if err := s.removeFiles(ctx, found.debris); err != nil {
		return err
	}
	return s.removeFiles(ctx, found.claims)
}

// abandonedAfter is when a collector gives up on a pending writer. Were that
// writer still alive, its commit would notice and start again.
const abandonedAfter = 24 * time.Hour

func (w pendingWriter) abandoned() bool { return time.Since(time.Unix(w.since, 0)) > abandonedAfter }

// removeFiles deletes files in the folder of packs.
func (s *Store) removeFiles(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	s.files.release()
	var files []string
	for _, name := range names {
		files = append(files, backend.Packs+name)
	}
	if err := s.removeAll(context.WithoutCancel(ctx), files); err != nil {
		return fmt.Errorf("delete a file that is no longer needed: %w", err)
	}
	return nil
}

func (s *Store) removeAll(ctx context.Context, files []string) error {
	if s.local != nil {
		return s.local.RemoveAll(ctx, files)
	}
	for _, file := range files {
		if err := s.backend.Remove(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// removedAlready returns the packs that the manifest has as replaced, and that
// are gone. The next swap may forget them.
func (s *Store) removedAlready(ctx context.Context) ([]string, error) {
	replaced := slices.Clone(s.view().replaced)
	if len(replaced) == 0 {
		return nil, nil
	}
	files, err := s.listPacks(ctx)
	return slices.DeleteFunc(replaced, func(name string) bool {
		_, there := files[name]
		return there
	}), err
}

// forgetRemoved shortens the manifest by the packs that have been deleted.
func (s *Store) forgetRemoved(ctx context.Context) error {
	removed, err := s.removedAlready(ctx)
	if err != nil || len(removed) == 0 {
		return err
	}
	return s.swap(ctx, func(_ *view, next *manifest) error {
		next.forget(removed)
		return nil
	})
}
