package frametable

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/reel/reel/internal/testkit/roundtrip"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

func FuzzPage(f *testing.F) {
	p := &Page[int64]{1, []Slot[int64]{{0, objects.ID{1}, 4}, {2048, objects.ID{1}, 9}}}
	roundtrip.Fuzz(f, p.encode(), decodePage[int64], (*Page[int64]).encode)
}

func TestATableDependsOnlyOnWhatItHolds(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := objects.Open(ctx, objects.Dir(t.TempDir()), objects.Options{Create: true})
	must(err)
	defer store.Close()
	must(store.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		blob, err := schema.PutBlob(ctx, tx, []byte("item"))
		must(err)
		var slots []Slot[int64]
		for frame := int64(0); frame < 3000; frame += 30 {
			slots = append(slots, At(frame, blob))
		}
		splice := func(onto Table[int64], frame int64, more []Slot[int64]) Table[int64] {
			root, err := onto.Splice(ctx, tx, 6, frame, more)
			must(err)
			return Table[int64]{Root: root, Get: tx}
		}
		whole, half := splice(Table[int64]{}, 0, slots), splice(Table[int64]{}, 0, slots[:50])
		if splice(half, 1499, slots[50:]).Root != whole.Root || splice(whole, 1499, nil).Root != half.Root {
			t.Error("a table that was extended or cut differs from one written at once")
		}
		sifted, err := NewSieve(slots[50:]).Sift(ctx, tx, whole)
		must(err)
		if sifted != half.Root {
			t.Error("a sifted table differs from one written at once")
		}
		var read []Slot[int64]
		for s, err := range whole.From(ctx, 31) {
			must(err)
			read = append(read, s)
		}
		floor, _, err := whole.Floor(ctx, 2069)
		if !slices.Equal(read, slots[2:]) || floor.Frame != 2040 {
			t.Errorf("read %d slots from frame 31, and found %d before 2069", len(read), floor.Frame)
		}
		return err
	}))
}

func TestTheCacheIsBoundedByBytesAndKeepsWhatWasUsedLast(t *testing.T) {
	page := func(slots int) *Page[int64] { return &Page[int64]{Slots: make([]Slot[int64], slots)} }
	const limit = 1 << 20
	slotSize := int(unsafe.Sizeof(Slot[int64]{}))
	c := NewCache[int64](limit)
	for i := range byte(100) {
		c.add(objects.ID{i}, page(2048))
		c.get(objects.ID{0})
	}
	c.add(objects.ID{200}, page(limit/slotSize+1))
	held := c.pages.Len() * 2048 * slotSize
	if held > limit || held < limit*3/4 {
		t.Errorf("it holds %d bytes of slots under a limit of %d", held, limit)
	}
	for id, want := range map[byte]bool{0: true, 1: false, 99: true, 200: false} {
		if (c.get(objects.ID{id}) != nil) != want {
			t.Errorf("page %d: want it cached to be %v", id, want)
		}
	}
}
