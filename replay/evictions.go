package replay

import (
	"context"
	"errors"
	"time"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// keptEvictions bounds the list of evictions.
const keptEvictions = 1000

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

func (s *Store) evictionOf(st step) Eviction {
	return Eviction{st.Recording, s.options.Now(), time.Unix(0, st.tree.written()), len(st.tree.branches), st.Bytes}
}

func readEvictions(ctx context.Context, g refs.Getter, root objects.ID) ([]Eviction, objects.ID, error) {
	id, err := refs.Get(ctx, g, root, evictionsRef)
	if err != nil || id.IsZero() {
		return nil, id, err
	}
	list, err := read(ctx, g, id, kindBlob, decodeEvictions)
	return list, id, err
}

func encodeEvictions(list []Eviction) pack.Object {
	var b []byte
	for _, e := range list {
		b = wire.AppendBytes(b, e.Recording)
		for _, n := range []int64{e.At.UnixMilli(), e.Written.UnixMilli(), int64(e.Branches), e.Bytes} {
			b = wire.AppendInt(b, max(n, 0))
		}
	}
	return pack.Object{Kind: kindBlob, Body: b}
}

func decodeEvictions(o pack.Object) (list []Eviction, err error) {
	r := wire.NewReader(o.Body)
	for r.More() {
		e := Eviction{r.Text(), time.UnixMilli(r.Int64()), time.UnixMilli(r.Int64()), int(r.Int(1<<31 - 1)), r.Int64()}
		r.Fail(checkName("recording", e.Recording))
		list = append(list, e)
	}
	return list, r.Done()
}

// dropLostEvictions removes the list of evictions if it cannot be read. Nothing
// else removes it, and a link that cannot be followed stops all collection.
func (s *Store) dropLostEvictions(ctx context.Context) error {
	var damage error
	err := s.manage(ctx, func(tx *objects.Tx, root objects.ID, c *change) error {
		_, id, err := readEvictions(ctx, tx, root)
		damage = nil
		if !id.IsZero() && errors.Is(err, ErrCorrupt) {
			damage, err = err, nil
			c.set(evictionsRef, id, objects.ID{})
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
	id, err := tx.Put(ctx, encodeEvictions(list[max(0, len(list)-keptEvictions):]), pack.Hint{})
	c.set(evictionsRef, old, id)
	return err
}
