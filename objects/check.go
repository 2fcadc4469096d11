package objects

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// Damage is something wrong with a pack.
type Damage struct {
	File   string
	Object ID // zero if the damage is not to one known object
	Err    error
}

// Check reads every byte of every pack, and checks every object's hash. It
// follows no links and writes nothing. Progress, if set, is told how many bytes
// have been checked, and of how many.
func (s *Store) Check(ctx context.Context, progress func(done, total int64)) ([]Damage, error) {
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
			damage, err := (&handle{store: s, name: p.name, size: p.size, whole: true}).check(ctx)
			if err != nil {
				return nil, err
			}
			found = append(found, damage...)
			if progress != nil {
				progress(done, all)
			}
		}
		// A pack that was collected meanwhile is no loss, but its heirs need checking.
		if v, err = s.reload(ctx); err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(d Damage) bool {
			gone := v.entry(d.File[len(backend.Packs):]) == nil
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
	r, err := pack.Open(ctx, h.contents(ctx), h.size, pack.ReaderOptions{Name: file})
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
	return found, err
}
