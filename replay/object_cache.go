package replay

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// The cache holds at most 16 MiB.
const (
	cachedObjects     = 8 << 10
	cachedObjectBytes = 2 << 10
)

// An objectCache keeps the small objects that were read last, such as pages of
// names, for work that reads the same few thousands of times a second. It is safe
// for concurrent use if its Getter is. Callers must not change what it returns.
type objectCache struct {
	get    refs.Getter
	recent *lru.Cache[objects.ID, pack.Object]
}

func newObjectCache(g refs.Getter) *objectCache {
	recent, _ := lru.New[objects.ID, pack.Object](cachedObjects) // which fails only for a size below 1
	return &objectCache{g, recent}
}

// before returns the same cache in front of another Getter.
func (c *objectCache) before(g refs.Getter) *objectCache { return &objectCache{g, c.recent} }

func (c *objectCache) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	if o, ok := c.recent.Get(id); ok {
		return o, nil
	}
	o, err := c.get.Get(ctx, id)
	if err == nil && cap(o.Body)+len(o.Links)*len(id) <= cachedObjectBytes {
		c.recent.Add(id, o)
	}
	return o, err
}
