package objects

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/reel/reel/pack"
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

// ownBytes bounds the packs that a transaction keeps in memory after it has sent them across a network.
const ownBytes = 32 << 20

func (tx *Tx) keep(p packInfo, built builtPack) {
	h := tx.store.newHandle(p)
	tx.written = append(tx.written, p)
	tx.own = append(tx.own, ownPack{h, built.keys})
	if tx.store.local != nil {
		return
	}
	h.sent = built.data
	var size int64
	for _, own := range slices.Backward(tx.own) {
		size += own.size
		if size > ownBytes && own.sent != nil {
			own.sent = nil
			own.reader.Store(nil)
		}
	}
}

func (tx txBridge) HasLinks(ctx context.Context, id ID) (bool, error) {
	if tx.builder.has(id) {
		return tx.builder.hasLinks[id], nil
	}
	at, isOwn, err := tx.findOwn(ctx, id)
	if err != nil {
		return false, err
	}
	var info pack.Info
	if isOwn {
		info, err = at.reader.Stat(at.ordinal)
	} else {
		info, err = tx.store.Stat(ctx, id)
	}
	return info.HasLinks, err
}
