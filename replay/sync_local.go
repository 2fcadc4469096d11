package replay

import (
	"context"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// A localFirst reads a distant store's objects from a local store, where that has
// them too. Two stores that sync share most of their trees, and an ID names the
// same bytes in both.
type localFirst struct {
	local  *objects.Store
	remote refs.Getter
}

// preferLocal returns what to read s with, given its own Getter and the store that it syncs with.
func (s *Store) preferLocal(other *Store, own refs.Getter) refs.Getter {
	if s.local != nil || other.local == nil {
		return own
	}
	return localFirst{other.objects, own}
}

func (l localFirst) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	if objectbridge.OfStore(l.local).Lists(ctx, id) {
		if o, err := l.local.Get(ctx, id); err == nil {
			return o, nil
		}
	}
	return l.remote.Get(ctx, id)
}
