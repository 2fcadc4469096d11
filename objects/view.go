package objects

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/packbridge"
	"github.com/reel/reel/pack"
)

// A view is one manifest together with readers for its packs.
type view struct {
	*manifest
	file      []byte    // that the manifest was decoded from
	handles   []*handle // one for each of packs
	packBytes int64     // of all the packs and their twins
	// order lists the handles as they are searched: those that had the last hits,
	// since related objects lie together, and then the newest. It is replaced, never changed.
	order atomic.Pointer[[]*handle]
}

// A handle reads one pack. Views that list the same pack share its handle.
type handle struct {
	store    *Store
	name     string
	size     int64
	twinSize int64
	cache    *pack.Cache // nil for the Store's
	// whole says that most of the pack will be read, which across a network is
	// better done in one request.
	whole bool
	sent  []byte // the pack, while the transaction that wrote it has it in memory

	reader atomic.Pointer[pack.Reader]
}

func (s *Store) newHandle(p packInfo) *handle {
	return &handle{store: s, name: p.name, size: p.size, twinSize: p.twinSize}
}

// A place is one copy of an object.
type place struct {
	*handle
	reader  *pack.Reader
	ordinal int
}

// newView is called with s.mu held.
func (s *Store) newView(m *manifest) *view {
	known := map[string]*handle{}
	if s.current != nil {
		for _, h := range s.current.handles {
			known[h.name] = h
		}
	}
	v := &view{manifest: m, handles: make([]*handle, len(m.packs))}
	for i, p := range m.packs {
		v.packBytes += p.bytes()
		v.handles[i] = known[p.name]
		if v.handles[i] == nil || v.handles[i].twinSize != p.twinSize {
			v.handles[i] = s.newHandle(p)
		}
	}
	return v.newestFirst()
}

func (v *view) newestFirst() *view {
	order := slices.Clone(v.handles)
	slices.Reverse(order)
	v.order.Store(&order)
	return v
}

// detached returns the same view with a cache of its own, for a walk of the
// whole store. That would otherwise leave the Store's full of what nobody wants.
func (v *view) detached() *view {
	d, cache := &view{manifest: v.manifest}, pack.NewCache(cacheBytes)
	for _, h := range v.handles {
		d.handles = append(d.handles, &handle{store: h.store, name: h.name, size: h.size, twinSize: h.twinSize, cache: cache})
	}
	return d.newestFirst()
}

// ReadAt reports a pack that is gone as damage. Whoever gets that error reads
// the manifest again to learn whether the pack was merely collected.
func (h *handle) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	ahead := h.store.readAheadIn(ctx)
	if ahead != nil && ahead.cache.read(h.name, offset, p) {
		return len(p), nil
	}
	n, err := h.store.files.readAt(ctx, backend.Packs+h.name, p, offset)
	if errors.Is(err, fs.ErrNotExist) {
		err = &missingError{what: absence{file: backend.Packs + h.name}}
	}
	return n, err
}

// open returns the pack's reader, whose reads across a network end with ctx. It
// holds no lock while it reads, so one stalled caller stalls no other.
func (h *handle) open(ctx context.Context) (*pack.Reader, error) {
	if h.reader.Load() == nil {
		o := pack.ReaderOptions{Name: backend.Packs + h.name, Cache: cmp.Or(h.cache, h.store.cache)}
		r, err := packOps.Open(ctx, h.contents(ctx), h.size, o)
		if err != nil {
			return nil, err
		}
		h.reader.CompareAndSwap(nil, r)
	}
	if h.store.local != nil {
		return h.reader.Load(), nil
	}
	return packOps.WithContext(ctx, h.reader.Load()), nil
}

// wholeBytes bounds the packs that are held in memory at once.
const wholeBytes = 64 << 20

func (h *handle) contents(ctx context.Context) packbridge.Source {
	if h.sent != nil {
		return downloaded{h, h.sent}
	}
	if h.store.local != nil || !h.whole || h.size > wholeBytes {
		return h
	}
	data := make([]byte, h.size)
	if n, _ := h.ReadAt(ctx, data, 0); n < len(data) {
		return h // to meet the error again, at the part that it affects
	}
	return downloaded{h, data}
}

// downloaded is a pack whose bytes are in memory.
type downloaded struct {
	*handle
	data []byte
}

func (d downloaded) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return bytes.NewReader(d.data).ReadAt(p, offset)
}

// find returns the pack's copy of an object, if it has one.
func (h *handle) find(ctx context.Context, id ID) (at place, ok bool, err error) {
	r, err := h.open(ctx)
	if err != nil {
		return place{}, false, err
	}
	ordinal, ok, err := r.Find(id)
	return place{h, r, ordinal}, ok, err
}

// probeWidth is how many packs are asked at once across a network.
const probeWidth = 8

// probe brings into the cache what finding an object in each of the packs
// takes, so that a search pays for one round trip and not for one a pack.
func (s *Store) probe(ctx context.Context, packs []*handle, id ID) {
	if s.local != nil || len(packs) < 2 {
		return
	}
	var probes sync.WaitGroup
	for _, h := range packs {
		probes.Go(func() { _, _, _ = h.find(ctx, id) }) // the search meets any error again
	}
	probes.Wait()
}

// errNext makes a search go on to the next copy.
var errNext = errors.New("try the next copy")

// search offers each copy of an object to use, until one is neither damaged
// nor declined with errNext. Damage matters only if no copy serves.
func (v *view) search(ctx context.Context, id ID, use func(place) error) error {
	var damage error
	order := *v.order.Load()
	for i, h := range order {
		if i%probeWidth == 1 {
			h.store.probe(ctx, order[i:min(i+probeWidth, len(order))], id)
		}
		at, ok, err := h.find(ctx, id)
		if err == nil && ok {
			err = use(at)
			if err == nil {
				v.promote(order, i)
				return nil
			}
		}
		switch {
		case err == nil || errors.Is(err, errNext):
		case !errors.Is(err, pack.ErrCorrupt):
			return err
		case damage == nil || ok:
			damage = err
		}
	}
	return &missingError{absence{object: id}, damage}
}

// promote makes the i'th pack of an order the first to be searched.
func (v *view) promote(order []*handle, i int) {
	if i > 0 {
		next := slices.Concat(order[i:i+1], order[:i], order[i+1:])
		v.order.Store(&next)
	}
}
