package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// A rebuild works out a manifest that lists every pack on the disk, from the
// manifest if it can be read, from the receipts, and from the files themselves.
//
// The one with the highest generation leads, and supplies the root. Another is its
// ancestor and adds nothing, unless it lists a pack that is there and that the
// leader has never heard of. Then the two were written apart, and it is a rival.
type rebuild struct {
	store   *Store
	files   map[string]int64
	current *manifest // nil if it is lost
	next    *manifest
	// incomplete says that some manifest's pack is not there, so that even what
	// was replaced or never committed may hold the only copy of something.
	incomplete bool
}

// rebuildManifest swaps in the rebuilt manifest. It deletes nothing.
func (s *Store) rebuildManifest(ctx context.Context) error {
	var r *rebuild
	var written []byte
	update := func(old []byte) (_ []byte, err error) {
		r = &rebuild{store: s}
		if err := r.run(ctx, old); err != nil {
			return nil, err
		}
		written = r.next.encode()
		return written, nil
	}
	if err := s.withReserve(ctx, 0, func() error { return s.backend.Update(ctx, update) }); err != nil {
		return fmt.Errorf("rebuild the manifest of %s: %w", s.at, err)
	}
	s.mu.Lock()
	s.current = nil // its readers may have given up on files that are back
	s.mu.Unlock()
	v, err := s.adopt(written)
	if err != nil {
		return err
	}
	_ = s.putReceipt(ctx, v.manifest, written)
	s.tellOfUpgrade(r.current)
	return nil
}

func (r *rebuild) run(ctx context.Context, old []byte) (err error) {
	r.files, err = r.store.listPacks(ctx)
	if err != nil {
		return err
	}
	manifests, err := r.readManifests(ctx, old)
	if err != nil {
		return err
	}
	r.begin(manifests)
	for i, m := range manifests {
		if i == 0 || r.isRival(m) {
			r.takeIn(m)
		}
	}
	if err := r.takeInStrays(ctx); err != nil {
		return err
	}
	listed := r.next.listed()
	r.next.replaced = slices.DeleteFunc(r.next.replaced, func(name string) bool { return listed[name] || !r.has(name) })
	return nil
}

func (r *rebuild) has(name string) bool {
	_, there := r.files[name]
	return there
}

// readManifests returns those that can be read, the highest generation first.
func (r *rebuild) readManifests(ctx context.Context, old []byte) (found []*manifest, err error) {
	r.current, err = decodeManifest(old)
	if errors.Is(err, pack.ErrNewerFormat) {
		return nil, err
	}
	if err == nil {
		found = append(found, r.current)
	}
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		if _, isReceipt := receiptGeneration(name); !isReceipt || r.files[name] > backend.MaxManifest {
			continue
		}
		data, err := r.store.readFile(ctx, name, r.files[name])
		if err != nil {
			return nil, err
		}
		m, err := decodeManifest(data)
		if errors.Is(err, pack.ErrNewerFormat) {
			return nil, err
		}
		if err == nil {
			found = append(found, m)
		}
	}
	slices.SortStableFunc(found, func(a, b *manifest) int { return cmp.Compare(b.generation, a.generation) })
	return found, nil
}

// begin makes the successor of them all, as yet without packs. If none could be
// read the cap is not known, and there is none.
func (r *rebuild) begin(manifests []*manifest) {
	r.next = &manifest{recovering: true, vital: r.store.options.Vital}
	if len(manifests) > 0 {
		leader := manifests[0]
		r.next.generation, r.next.root, r.next.cap, r.next.unknown = leader.generation, leader.root, leader.cap, leader.unknown
		if len(leader.vital) > 0 {
			r.next.vital = leader.vital
		}
	}
	for name := range r.files {
		if generation, isReceipt := receiptGeneration(name); isReceipt {
			r.next.generation = max(r.next.generation, min(generation, maxGeneration/2))
		}
	}
	for _, m := range manifests {
		r.next.sweeps = max(r.next.sweeps, m.sweeps)
	}
	r.next.generation++
	r.next.sweeps++ // so that a collector that is at work starts again
	if r.current != nil {
		r.next.pending, r.next.recent = r.current.pending, r.current.recent
	}
}

func (r *rebuild) isRival(m *manifest) bool {
	listed := r.next.listed()
	return slices.ContainsFunc(m.packs, func(p packInfo) bool {
		return r.has(p.name) && !listed[p.name] && !slices.Contains(r.next.replaced, p.name)
	})
}

func (r *rebuild) takeIn(m *manifest) {
	next, listed := r.next, r.next.listed()
	for _, root := range append([]ID{m.root}, m.rivals...) {
		if root != next.root && !root.IsZero() && !slices.Contains(next.rivals, root) {
			next.rivals = append(next.rivals, root)
		}
	}
	if m.cap == 0 || next.cap != 0 && m.cap > next.cap {
		next.cap = m.cap // the laxer of the two, which evicts the least
	}
	next.replaced = append(next.replaced, m.replaced...)
	for _, p := range m.packs {
		if listed[p.name] {
			continue
		}
		if !r.has(twinOf(p.name)) {
			p.twinSize = 0
		}
		r.incomplete = r.incomplete || !r.has(p.name)
		if r.has(p.name) || p.twinSize > 0 {
			next.packs = append(next.packs, p)
		}
	}
}

// takeInStrays lists the packs that no manifest does.
func (r *rebuild) takeInStrays(ctx context.Context) error {
	alive, err := r.store.livingSessions(ctx, r.next, r.files)
	if err != nil {
		return err
	}
	listed := r.next.listed()
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		if packName, isPack := packOf(name); !isPack || packName != name || listed[name] || alive[sessionOf(name)] {
			continue
		}
		if r.next.isDebris(name, r.files) && !r.incomplete {
			continue
		}
		p, err := r.describe(ctx, name)
		if err != nil {
			return err
		}
		r.next.packs = append(r.next.packs, p)
	}
	return nil
}

// describe works out a stray pack's entry from its files.
func (r *rebuild) describe(ctx context.Context, name string) (packInfo, error) {
	p := packInfo{name: name, size: r.files[name], stray: true}
	twin, err := r.store.readFile(ctx, twinOf(name), min(r.files[twinOf(name)], maxTwinBytes))
	if err != nil {
		return p, err
	}
	if size, err := packOps.CheckTwin(twin); err == nil {
		p.size, p.twinSize = size, int64(len(twin)) // the pack itself may be cut short
	}
	reader, err := r.store.newHandle(p).open(ctx)
	if errors.Is(err, pack.ErrCorrupt) {
		p.damaged = true
		return p, nil
	}
	if err == nil {
		p.objects = int64(reader.Len())
	}
	return p, err
}
