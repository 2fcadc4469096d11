package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// maxVitalBytes bounds the stored size of an object without links that is kept twice.
const maxVitalBytes = 2 << 20

// vitalKinds returns the kinds that this store keeps twice: see [Options].
func (s *Store) vitalKinds() []pack.Kind {
	if kinds := s.view().vital; len(kinds) > 0 {
		return kinds
	}
	return s.options.Vital
}

// hint returns h with all that the store knows about how to lay an object out.
func (s *Store) hint(o pack.Object, h pack.Hint) pack.Hint {
	h.Vital = !h.Spare && slices.Contains(s.vitalKinds(), o.Kind)
	h.Piece = h.Piece || slices.Contains(s.options.Pieces, o.Kind)
	return h
}

func (s *Store) isVital(info pack.Info) bool {
	return !info.Spare && slices.Contains(s.vitalKinds(), info.Kind) && (info.HasLinks || info.Stored <= maxVitalBytes)
}

// makeTwin returns the twin of a pack, or nil in a store that keeps nothing twice.
func (s *Store) makeTwin(r *pack.Reader) ([]byte, error) {
	if len(s.vitalKinds()) == 0 {
		return nil, nil
	}
	return packOps.Twin(r, s.isVital)
}

// Twin is part of [packbridge.Source].
func (h *handle) Twin(ctx context.Context) ([]byte, error) {
	if h.twinSize == 0 {
		return nil, nil
	}
	return h.store.readFile(ctx, twinOf(h.name), h.twinSize)
}

// checkTwin returns an error that wraps pack.ErrCorrupt unless the pack has a sound twin.
func (h *handle) checkTwin(ctx context.Context) error {
	data, err := h.Twin(ctx)
	if err != nil {
		return err
	}
	file := backend.Packs + twinOf(h.name)
	if len(data) == 0 {
		return fmt.Errorf("%w: the file %s is missing or empty", pack.ErrCorrupt, file)
	}
	packSize, err := packOps.CheckTwin(data)
	if err == nil && packSize != h.size {
		err = fmt.Errorf("%w: it is the twin of another pack", pack.ErrCorrupt)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// addTwins writes a twin for each sound pack that has none, as those of format 1
// do not. If thorough is set it also reads the twins that there are, and replaces
// the damaged ones. It stops without an error where there is no room.
func (s *Store) addTwins(ctx context.Context, thorough bool) error {
	if len(s.vitalKinds()) == 0 {
		return nil
	}
	v := s.view().detached()
	made, damaged := map[string]int64{}, map[string]bool{}
	for i, p := range v.packs {
		if p.damaged || p.twinSize > 0 && !thorough {
			continue
		}
		h := v.handles[i]
		err := h.checkTwin(ctx)
		if errors.Is(err, pack.ErrCorrupt) {
			var size int64
			size, err = h.writeTwin(ctx)
			if err == nil {
				made[p.name] = size
			}
		}
		switch {
		case errors.Is(err, pack.ErrCorrupt):
			damaged[p.name] = true
		case err != nil && !outOfRoom(err) && !errors.Is(err, fs.ErrExist): // or another process is at it
			return err
		}
	}
	if len(made)+len(damaged) == 0 {
		return nil
	}
	err := s.swap(ctx, func(_ *view, next *manifest) error {
		for i := range next.packs {
			p := &next.packs[i]
			p.damaged = p.damaged || damaged[p.name]
			if size, ok := made[p.name]; ok {
				p.twinSize = size
			}
		}
		return nil
	})
	if outOfRoom(err) {
		return nil
	}
	return err
}

// writeTwin replaces the pack's twin, and returns its size.
func (h *handle) writeTwin(ctx context.Context) (int64, error) {
	s, file := h.store, backend.Packs+twinOf(h.name)
	r, err := h.open(ctx)
	if err != nil {
		return 0, err
	}
	twin, err := s.makeTwin(r)
	if err != nil {
		return 0, err
	}
	// A pack has only one twin, so whoever wrote these bytes before has done the work.
	there, err := s.readFile(ctx, twinOf(h.name), int64(len(twin))+1)
	if err != nil || bytes.Equal(there, twin) {
		return int64(len(twin)), err
	}
	if err := s.backend.Remove(ctx, file); err != nil {
		return 0, err
	}
	if err := s.backend.Put(ctx, file, twin, s.budget().Packs()); err != nil {
		return 0, err
	}
	return int64(len(twin)), nil
}
