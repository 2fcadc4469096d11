package objects

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/reel/reel/pack"
)

// maxDescent bounds the copier's recursion. What lies deeper is copied later.
const maxDescent = 24

// A rewrite is one bounded step of collection: it copies what is worth keeping
// from some packs, its sources, into new ones, and then drops the sources.
type rewrite struct {
	store   *Store
	session *session
	marks   *marks // nil keeps every object
	sources []*source
	best    bool
	writer  *pack.Writer
	cutter  cutter
	written []packInfo
	scratch []byte
}

type source struct {
	*handle
	copied []bool
	count  int // of copied objects
}

// A sourceError says which pack could not be read.
type sourceError struct {
	name string
	err  error
}

func (e *sourceError) Error() string { return e.err.Error() }
func (e *sourceError) Unwrap() error { return e.err }

// rewrite replaces packs of v, and deletes them.
func (s *Store) rewrite(ctx context.Context, v *view, m *marks, packs []packInfo, best bool, order []ID) error {
	if err := s.replace(ctx, v, m, packs, best, order); err != nil {
		return err
	}
	var names []string
	for _, p := range packs {
		names = append(names, p.name)
	}
	return s.removePacks(ctx, names)
}

// replace lists new packs in the place of some of v's. What lies below the objects
// of order is copied first.
func (s *Store) replace(ctx context.Context, v *view, m *marks, packs []packInfo, best bool, order []ID) error {
	r := &rewrite{store: s, session: s.newSession(), marks: m, best: best}
	defer r.session.close(ctx)
	var size, inBest int64
	// What is read of the sources is of no use once they are gone.
	cache := pack.NewCache(cacheBytes / 4)
	if len(order) > 0 { // which jumps about in them
		cache = pack.NewCache(cacheBytes)
	}
	whole := total(packs).size <= wholeBytes
	for _, p := range v.packs {
		if slices.ContainsFunc(packs, func(q packInfo) bool { return q.name == p.name }) {
			h := s.newHandle(p)
			h.cache, h.whole = cache, whole
			r.sources = append(r.sources, &source{handle: h})
			size += p.size
			if p.best {
				inBest += p.size
			}
		}
	}
	if len(r.sources) != len(packs) {
		return errStale
	}
	r.best = best || 2*inBest > size
	for _, id := range order {
		if err := r.copyBelow(ctx, id); err != nil {
			return err
		}
	}
	return r.commit(ctx)
}

// errRevived means that a commit has reached into a source since it was copied.
var errRevived = errors.New("objects came back into use")

// commit copies, and swaps the new packs in once nothing is left to copy.
func (r *rewrite) commit(ctx context.Context) error {
	for range maxTries {
		if err := r.copyRest(ctx); err != nil {
			return err
		}
		// Most of what was committed meanwhile is marked outside the lock.
		v, err := r.store.reload(ctx)
		if err == nil {
			err = r.catchUp(ctx, v)
		}
		if err == nil {
			err = r.swap(ctx)
		}
		if !errors.Is(err, errRevived) {
			return err
		}
	}
	return errStale
}

func (r *rewrite) swap(ctx context.Context) error {
	removed, err := r.store.removedAlready(ctx)
	if err != nil {
		return err
	}
	err = r.store.swap(ctx, func(v *view, next *manifest) error {
		if err := r.catchUp(ctx, v); err != nil {
			return err
		}
		next.packs = slices.DeleteFunc(next.packs, func(p packInfo) bool { return r.source(p.name) != nil })
		next.forget(removed)
		for _, src := range r.sources {
			next.replaced = append(next.replaced, src.name)
		}
		if r.marks != nil {
			next.sweeps++
			next.lossesKnown = next.lossesKnown || len(r.marks.twinned) > 0
		}
		err := r.session.list(next, r.written)
		r.session.withdraw(next)
		return err
	})
	r.session.inDoubt = r.session.inDoubt && err != nil
	if err == nil && r.marks != nil {
		for _, p := range r.written {
			r.marks.ownNew[p.name] = true
		}
		r.marks.sweeps++
	}
	return err
}

// catchUp checks that the sources can be dropped from v.
func (r *rewrite) catchUp(ctx context.Context, v *view) error {
	for _, src := range r.sources {
		if v.entry(src.name) == nil || v.recovering {
			return errStale
		}
	}
	if r.marks == nil {
		return nil
	}
	// Another collector may have dropped the very copies that these marks keep.
	if v.sweeps != r.marks.sweeps {
		return errStale
	}
	if err := r.marks.advance(ctx, v); err != nil {
		return err
	}
	for _, src := range r.sources {
		if count, _ := r.marks.live(src.name); count != src.count {
			return errRevived
		}
	}
	return nil
}

func (r *rewrite) source(name string) *source {
	if i := slices.IndexFunc(r.sources, func(s *source) bool { return s.name == name }); i >= 0 {
		return r.sources[i]
	}
	return nil
}

// unwanted reports whether nothing at all is to be kept of a source. Such a
// pack is never opened, so it can be dropped however damaged it is.
func (r *rewrite) unwanted(src *source) bool {
	if r.marks == nil {
		return false
	}
	count, _ := r.marks.live(src.name)
	return count == src.count
}

// copyRest copies all that is wanted and not yet copied. Objects with links go
// first, and bring their children in the order of the links: that is the order
// of history, which puts like next to like.
func (r *rewrite) copyRest(ctx context.Context) error {
	for _, parents := range []bool{true, false} {
		for _, src := range r.sources {
			if r.unwanted(src) {
				continue
			}
			reader, err := src.open(ctx)
			if err != nil {
				return &sourceError{src.name, err}
			}
			for ordinal := range reader.Len() {
				at := place{src.handle, reader, ordinal}
				if !r.wants(src, at) {
					continue
				}
				info, err := reader.Stat(ordinal)
				if err != nil {
					return &sourceError{src.name, err}
				}
				if info.HasLinks == parents {
					if err := r.copy(ctx, src, at, ID{}, 0); err != nil {
						return err
					}
				}
			}
		}
	}
	return r.flush(ctx)
}

func (r *rewrite) wants(src *source, at place) bool {
	if src.copied == nil {
		src.copied = make([]bool, at.reader.Len())
	}
	return !src.copied[at.ordinal] && (r.marks == nil || r.marks.has(at))
}

// find returns a wanted copy of an object, or no source.
func (r *rewrite) find(ctx context.Context, id ID) (*source, place, error) {
	for _, src := range r.sources {
		if r.unwanted(src) {
			continue
		}
		at, ok, err := src.find(ctx, id)
		if err != nil && !errors.Is(err, pack.ErrCorrupt) { // copyRest meets any damage that matters
			return nil, at, err
		}
		if ok && r.wants(src, at) {
			return src, at, nil
		}
	}
	return nil, place{}, nil
}

// copyBelow copies an object's children and leaves the object for later. Such
// objects thus end up side by side, and a page that links to many of them is
// read with few pages of IDs.
func (r *rewrite) copyBelow(ctx context.Context, id ID) error {
	src, at, err := r.find(ctx, id)
	if src == nil {
		return err
	}
	o, _, links, err := r.read(at)
	if err != nil {
		return &sourceError{src.name, err}
	}
	return r.copyChildren(ctx, src, at, o, links, 0)
}

func (r *rewrite) copyChildren(ctx context.Context, src *source, at place, o pack.Object, links []pack.Link, depth int) (err error) {
	if depth == maxDescent {
		return nil
	}
	var before ID
	for i, link := range links {
		from, child := src, place{at.handle, at.reader, link.Ordinal}
		if link.Ordinal < 0 {
			from, child, err = r.find(ctx, link.ID)
		}
		if from != nil && r.wants(from, child) {
			err = r.copy(ctx, from, child, before, depth+1)
		}
		if err != nil {
			return err
		}
		before = o.Links[i]
	}
	return nil
}

// copy copies an object's children and then the object.
func (r *rewrite) copy(ctx context.Context, src *source, at place, like ID, depth int) error {
	src.copied[at.ordinal] = true
	src.count++
	o, hint, links, err := r.read(at)
	if err != nil {
		return &sourceError{src.name, err}
	}
	if len(links) == 0 && !like.IsZero() {
		hint.Like = []ID{like}
	}
	if err := r.copyChildren(ctx, src, at, o, links, depth); err != nil {
		return err
	}
	if r.writer == nil {
		r.writer = pack.NewWriter(pack.WriterOptions{Best: r.best})
	}
	if _, err := r.writer.Add(o, r.store.hint(o, hint)); err != nil {
		return err
	}
	if r.cutter.isFull(r.writer, o, r.store.budget(), math.MaxInt64) {
		return r.flush(ctx)
	}
	return ctx.Err()
}

// read returns an object with all that is needed to write it again. The body
// of an object without links is valid until the next read.
func (r *rewrite) read(at place) (o pack.Object, hint pack.Hint, links []pack.Link, err error) {
	info, err := at.reader.Stat(at.ordinal)
	if err != nil {
		return o, hint, nil, err
	}
	hint.Spare = info.Spare
	if hint.ID, err = at.reader.ID(at.ordinal); err != nil {
		return o, hint, nil, err
	}
	if !info.HasLinks {
		o, err = at.reader.Read(at.ordinal, r.scratch[:0])
		r.scratch = o.Body
		return o, hint, nil, err
	}
	if links, err = at.reader.Links(at.ordinal); err != nil {
		return o, hint, nil, err
	}
	o, err = at.reader.Read(at.ordinal, nil)
	return o, hint, links, err
}

// flush writes the pack under construction, once all of it has been decoded
// and hashed again.
func (r *rewrite) flush(ctx context.Context) error {
	if r.writer == nil {
		return nil
	}
	d, err := r.store.finish(r.writer)
	r.writer, d.best = nil, r.best
	if err != nil {
		return err
	}
	reader, err := d.open()
	if err != nil {
		return err
	}
	if damage, err := reader.Verify(ctx); err != nil {
		return err
	} else if len(damage) > 0 {
		return fmt.Errorf("a repacked object does not read back, so the old packs are kept: %w", damage[0].Err)
	}
	if err := r.session.claim(ctx); err != nil {
		return err
	}
	// A step of several packs can be split to stay under the cap, unless that is lost already.
	p, err := r.session.putUrgently(ctx, d, len(r.sources) == 1 || r.store.budget().Outgrown)
	if err == nil {
		r.written = append(r.written, p)
	}
	return err
}
