package objects

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/pack"
)

func TestARangeCacheGivesWhatWasAddedAndStaysWithinItsLimit(t *testing.T) {
	random, file := rand.New(rand.NewPCG(1, 1)), make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(file)
	anyRange := func() byteRange {
		offset := random.Int64N(int64(len(file)) - 300)
		return byteRange{"a", offset, 1 + random.Int64N(300)}
	}
	for _, limit := range []int64{1 << 20, 5000} {
		c, added := newRangeCache(limit), make([]bool, len(file))
		for range 500 {
			r := anyRange()
			c.add(r.pack, r.offset, file[r.offset:r.end()])
			copy(added[r.offset:], slices.Repeat([]bool{true}, int(r.size)))
			if size := sizeOfRanges(c.contents()); size > limit {
				t.Fatalf("it holds %d bytes, and may hold %d", size, limit)
			}
			r = anyRange()
			got := make([]byte, r.size)
			has, whole := c.read(r.pack, r.offset, got), !slices.Contains(added[r.offset:r.end()], false)
			if has && !bytes.Equal(got, file[r.offset:r.end()]) || limit > int64(len(file)) && has != whole {
				t.Fatalf("%v: it has it: %v; it was added: %v", r, has, whole)
			}
		}
	}
}

func FuzzGatherRequest(f *testing.F) {
	seed := gatherRequest{
		has:   map[string][]byteRange{"a": {{"a", 5, 10}, {"a", 100, 1}}, "b": {}},
		wants: []objectbridge.Want{{ID: ID{1}, Follow: []pack.Kind{1, 7}}},
	}
	got, err := decodeGatherRequest(seed.encode())
	if err != nil || !reflect.DeepEqual(got.has, seed.has) || got.wants[0].ID != seed.wants[0].ID || !slices.Equal(got.wants[0].Follow, seed.wants[0].Follow) {
		f.Fatalf("the seed came back as %+v: %v", got, err)
	}
	f.Add(seed.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		q, err := decodeGatherRequest(data)
		if err != nil {
			return
		}
		again, err := decodeGatherRequest(q.encode())
		if err != nil || !reflect.DeepEqual(again.has, q.has) || len(again.wants) != len(q.wants) {
			t.Fatalf("%+v came back as %+v: %v", q, again, err)
		}
	})
}
