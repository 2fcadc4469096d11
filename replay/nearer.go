package replay

import (
	"context"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// A nearer reads a distant store's objects from a local store, where that has
// them too. Two stores that sync share most of their trees, and an ID names the
// same bytes in both.
type nearer struct{ near, far refs.Getter }

// besides returns what to read s with, given its own Getter and the store that it syncs with.
func (s *Store) besides(other *Store, own refs.Getter) refs.Getter {
	if s.isLocal() || !other.isLocal() {
		return own
	}
	return nearer{other.objects, own}
}

func (s *Store) isLocal() bool {
	_, local := s.backend.(backend.Local)
	return local
}

func (n nearer) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	o, err := n.near.Get(ctx, id)
	if err == nil {
		return o, nil
	}
	return n.far.Get(ctx, id)
}
