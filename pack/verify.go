package pack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

// Damage is one fault that Verify found.
type Damage struct {
	Ordinal int // of an object that cannot be read, or -1 for the file's own structure
	ID      ID  // zero if there is no object, or its ID is lost too
	Err     error
}

// Verify checks every byte of the file and the hash of every object, reading
// them afresh whatever is cached and without the twin. Its error is for I/O, for ctx
// and for a newer format, never for damage.
func (r *Reader) Verify(ctx context.Context) ([]Damage, error) {
	const cacheSize = 12 << 20
	v := verifier{blocks: map[extent]bool{}}
	var err error
	v.Reader, err = bridge{}.Open(ctx, withoutTwin{r.file}, int64(r.size), ReaderOptions{r.name, newPrivateCache(cacheSize)})
	if err != nil {
		err = v.note(none, ID{}, err)
		return v.found, err
	}
	v.Reader = bridge{}.WithContext(ctx, v.Reader)
	if err := v.index(ctx); err != nil {
		return v.found, err
	}
	if err := v.objects(ctx); err != nil {
		return v.found, err
	}
	if len(v.found) == 0 {
		err = v.note(none, ID{}, v.named(v.coverage()))
	}
	return v.found, err
}

type verifier struct {
	*Reader
	found  []Damage
	blocks map[extent]bool
}

// note records err if it is damage, and returns it if it is anything else.
func (v *verifier) note(ordinal int, id ID, err error) error {
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	v.found = append(v.found, Damage{ordinal, id, err})
	return nil
}

func (v *verifier) index(ctx context.Context) error {
	for _, kind := range []struct {
		count int
		load  func(n int) error
	}{
		{pages(v.Len(), idsPerPage), func(n int) error { _, err := v.storedIDs(n); return err }},
		{v.shape.buckets, func(n int) error { _, err := v.bucket(n); return err }},
		{pages(v.Len(), placesPerPage), func(n int) error {
			page, err := v.places(n)
			for _, r := range page {
				v.blocks[r.block] = true
			}
			return err
		}},
	} {
		for n := range kind.count {
			if err := cmp.Or(ctx.Err(), v.note(none, ID{}, v.named(kind.load(n)))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *verifier) objects(ctx context.Context) error {
	indexSound := len(v.found) == 0
	var buf []byte
	for ordinal := range v.Len() {
		if err := ctx.Err(); err != nil {
			return err
		}
		id, _ := v.id(ordinal) // Read reports a failure
		o, err := v.Read(ordinal, buf)
		if err == nil {
			buf = o.Body
			if indexSound {
				err = v.findable(ordinal, id)
			}
		}
		if err := v.note(ordinal, id, err); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) findable(ordinal int, id ID) error {
	got, err := v.find(id)
	if err == nil && got != ordinal {
		err = corrupt("the index does not lead to it")
	}
	return v.objectError(ordinal, err)
}

// coverage checks that no byte lies between blocks, where no checksum would see it.
func (v *verifier) coverage() error {
	at := 0
	for _, b := range append(slices.SortedFunc(maps.Keys(v.blocks), byOffset), extent{offset: v.dir.blocksEnd}) {
		if b.offset != at {
			return corrupt("blocks do not meet at byte %d", at)
		}
		at = b.end()
	}
	return nil
}
