package objects

import (
	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/internal/storage/packbridge"
	"github.com/reel/reel/pack"
)

// packOps does what package pack does not export.
var packOps = packbridge.Impl.(packbridge.Packs[*pack.Reader, pack.ReaderOptions, pack.Info])

// These have the methods of [objectbridge.Store] and [objectbridge.Tx], which say what they do.
type (
	storeBridge struct{ *Store }
	txBridge    struct{ *Tx }
)

func init() {
	objectbridge.OfStore = func(s objectbridge.PublicStore) objectbridge.Store { return storeBridge{s.(*Store)} }
	objectbridge.OfTx = func(tx objectbridge.PublicTx) objectbridge.Tx { return txBridge{tx.(*Tx)} }
}
