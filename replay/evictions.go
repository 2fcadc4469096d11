package replay

import (
	"context"
	"errors"
	"time"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// maxEvictions bounds the list of evictions.
const maxEvictions = 1000

// An Eviction is a recording that was deleted to hold the cap.
type Eviction struct {
	Recording string
	At        time.Time
	Written   time.Time // when the recording was last written to
	Branches  int
	Bytes     int64 // an estimate of what it freed
}

// Evictions returns the store's last 1,000 evictions, oldest first.
func (s *Store) Evictions(ctx context.Context) (list []Eviction, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) (err error) {
		list, _, err = readEvictions(ctx, s.objects, root)
		return err
	})
	return list, err
}

func (s *Store) evictionOf(action plannedAction) Eviction {
	return Eviction{action.Recording, s.options.Now(), time.Unix(0, action.tree.written()), len(action.tree.branches), action.Bytes}
}

func readEvictions(ctx context.Context, g refs.Getter, root objects.ID) ([]Eviction, objects.ID, error) {
	id, err := refs.Get(ctx, g, root, schema.EvictionsRef)
	if err != nil || id.IsZero() {
		return nil, id, err
	}
	list, err := schema.Read(ctx, g, id, schema.KindBlob, schema.DecodeEvictions)
	return convertAll(list, func(e schema.Eviction) Eviction { return Eviction(e) }), id, err
}

// dropLostEvictions removes the list of evictions if it cannot be read. Nothing
// else removes it, and a link that cannot be followed stops all collection.
func (s *Store) dropLostEvictions(ctx context.Context) error {
	var damage error
	err := s.updateToFree(ctx, func(tx *objects.Tx, root objects.ID, c *change) error {
		_, id, err := readEvictions(ctx, tx, root)
		damage = nil
		if !id.IsZero() && errors.Is(err, ErrCorrupt) {
			damage, err = err, nil
			c.set(schema.EvictionsRef, id, objects.ID{})
		}
		return err
	})
	if err == nil && damage != nil {
		s.warn("the list of past evictions is damaged, and starts afresh: %v", damage)
	}
	return err
}

// noteEvictions adds to c the new list of evictions.
func noteEvictions(ctx context.Context, tx *objects.Tx, root objects.ID, c *change, more []Eviction) error {
	if len(more) == 0 {
		return nil
	}
	list, old, err := readEvictions(ctx, tx, root)
	if err != nil && (old.IsZero() || !errors.Is(err, ErrCorrupt)) { // a damaged list starts afresh
		return err
	}
	list = append(list, more...)
	list = list[max(0, len(list)-maxEvictions):]
	stored := convertAll(list, func(e Eviction) schema.Eviction { return schema.Eviction(e) })
	id, err := tx.Put(ctx, schema.EncodeEvictions(stored), pack.Hint{})
	c.set(schema.EvictionsRef, old, id)
	return err
}
