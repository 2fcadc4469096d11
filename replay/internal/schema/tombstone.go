package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
)

// A Tombstone says that the user removed a branch, and which frames it had. By it a sync
// can remove the branch's copies elsewhere.
type Tombstone[F ~int64] struct {
	Recording, Family Identity
	// Whole says that the whole recording was removed with it.
	Whole bool
	Takes []Take[F]
}

// TombstoneOf returns the tombstone for a branch of a recording.
func TombstoneOf[F ~int64](recording Identity, b *Branch[F], whole bool) Tombstone[F] {
	return Tombstone[F]{recording, b.Family(), whole, slices.Compact(append(b.Takes(), b.TakeOfLog()))}
}

// Covers reports whether the removed branch had all the frames of one of its family.
func (t Tombstone[F]) Covers(b *Branch[F]) bool {
	takes := b.Takes()
	last, log := takes[len(takes)-1], b.TakeOfLog()
	return slices.ContainsFunc(t.Takes, func(had Take[F]) bool { return had == log || had.Author == last.Author && had.End >= last.End })
}

// TombstonesRef returns the name of the ref of a store's nth blob of tombstones.
func TombstonesRef(n int64) string { return fmt.Sprintf("%s%012x", TombstoneRefs, n) }

// ParseTombstonesRef reads what [TombstonesRef] wrote, and returns 0 for any other name.
func ParseTombstonesRef(ref string) int64 {
	n, err := strconv.ParseUint(strings.TrimPrefix(ref, TombstoneRefs), 16, 47)
	if err != nil {
		return 0
	}
	return int64(n)
}

// EncodeTombstones returns a blob that holds tombstones.
func EncodeTombstones[F ~int64](list []Tombstone[F]) pack.Object {
	var b []byte
	for _, t := range list {
		whole := 0
		if t.Whole {
			whole = 1
		}
		b = append(append(b, t.Family[:]...), t.Recording[:]...)
		b = wire.AppendBytes(wire.AppendInt(b, whole), appendTakes(nil, t.Takes))
	}
	return pack.Object{Kind: KindBlob, Body: b}
}

// DecodeTombstones reads what [EncodeTombstones] wrote.
func DecodeTombstones[F ~int64](o pack.Object) (list []Tombstone[F], err error) {
	r := wire.NewReader(o.Body)
	for r.More() {
		t := Tombstone[F]{Family: readIdentity(r), Recording: readIdentity(r), Whole: r.Int(1) == 1}
		takes := wire.NewReader(r.Bytes())
		t.Takes = readTakes[F](takes)
		r.Fail(takes.Done())
		list = append(list, t)
	}
	return list, r.Done()
}
