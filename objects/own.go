package objects

import (
	"context"
	"encoding/binary"
	"slices"
)

// An ownPack is one that the transaction wrote. Its keys answer nearly every
// miss, which would otherwise read the index back, perhaps across a network.
type ownPack struct {
	*handle
	keys []uint64 // sorted
}

func keyOf(id ID) uint64 { return binary.LittleEndian.Uint64(id[:]) }

func (tx *Tx) findOwn(ctx context.Context, id ID) (place, bool, error) {
	for _, p := range tx.own {
		if _, may := slices.BinarySearch(p.keys, keyOf(id)); !may {
			continue
		}
		if at, ok, err := p.find(ctx, id); ok || err != nil {
			return at, ok, err
		}
	}
	return place{}, false, nil
}

func (tx *Tx) keep(p packInfo, keys []uint64) {
	tx.written = append(tx.written, p)
	tx.own = append(tx.own, ownPack{tx.store.newHandle(p), keys})
}
