package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// Damage is something wrong with a file.
type Damage struct {
	File   string
	Object ID // zero if the damage is not to one known object
	Err    error
}

// Check reads every byte of every pack and twin, and checks every object's hash. It
// reports commits that the manifest does not know with [ErrNeedsRecovery]. It
// follows no links and writes nothing. Progress, if set, is told how many bytes
// have been checked, and of how many.
func (s *Store) Check(ctx context.Context, progress func(done, total int64)) ([]Damage, error) {
	damage, err := s.checkPacks(ctx, progress)
	if err != nil {
		return nil, err
	}
	found, err := s.takeInventory(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range found.strays {
		if !strings.HasSuffix(name, backend.TwinSuffix) {
			damage = append(damage, Damage{File: backend.Packs + name, Err: s.unaccounted(&inventory{strays: []string{name}})})
		}
	}
	if len(found.strays) == 0 && found.view.recovering {
		damage = append(damage, Damage{File: backend.Manifest, Err: s.unaccounted(found)})
	}
	return damage, nil
}

func (s *Store) checkPacks(ctx context.Context, progress func(done, total int64)) ([]Damage, error) {
	v, err := s.reload(ctx)
	if err != nil {
		return nil, err
	}
	var found []Damage
	checked := map[string]bool{}
	for again := true; again; {
		again = false
		done, all := int64(0), total(v.packs).size
		for _, p := range v.packs {
			done += p.size
			if checked[p.name] {
				continue
			}
			checked[p.name] = true
			h := s.newHandle(p)
			h.whole = true
			damage, err := h.check(ctx)
			if err != nil {
				return nil, err
			}
			for _, d := range damage {
				if p.kept {
					d.Err = fmt.Errorf("%w; %w", d.Err, ErrPackKept)
				}
				found = append(found, d)
			}
			if progress != nil {
				progress(done, all)
			}
		}
		// A pack that was collected meanwhile is no loss, but its heirs need checking.
		if v, err = s.reload(ctx); err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(d Damage) bool {
			name, _ := packOf(d.File[len(backend.Packs):])
			gone := v.entry(name) == nil
			again = again || gone
			return gone
		})
	}
	return found, nil
}

func (h *handle) check(ctx context.Context) ([]Damage, error) {
	file := backend.Packs + h.name
	// A reader of its own, so that nothing is answered from the cache.
	var damage []pack.Damage
	r, err := packOps.Open(ctx, h.contents(ctx), h.size, pack.ReaderOptions{Name: file})
	if err == nil {
		damage, err = r.Verify(ctx)
	}
	if errors.Is(err, pack.ErrCorrupt) {
		return []Damage{{File: file, Err: err}}, nil
	}
	var found []Damage
	for _, d := range damage {
		found = append(found, Damage{file, d.ID, d.Err})
	}
	if err != nil || h.twinSize == 0 {
		return found, err
	}
	err = h.checkTwin(ctx)
	if errors.Is(err, pack.ErrCorrupt) {
		return append(found, Damage{File: backend.Packs + twinOf(h.name), Err: err}), nil
	}
	return found, err
}
