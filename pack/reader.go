package pack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/reel/reel/internal/storage/packbridge"
)

const (
	// NewReader reads the whole of a pack of up to smallPack bytes. Of a larger
	// one it reads minTail, or more where the directory may need it.
	smallPack = 4 << 10
	minTail   = 1 << 10
	maxTail   = 64 << 10

	privateCacheSize = 8 << 20
)

// ReaderOptions configure a Reader.
type ReaderOptions struct {
	Name  string // of the file, for errors
	Cache *Cache // nil for a small one of the Reader's own
}

// A Reader reads one pack. It is safe for concurrent use.
//
// Its methods return what was written or an error that names the file. Errors
// wrap [ErrCorrupt] when the file is at fault, and otherwise what the
// io.ReaderAt returned.
type Reader struct {
	ctx     context.Context
	file    packbridge.Source
	size    int
	name    string
	tail    []byte
	dir     directory
	shape   bucketShape
	filter  *filter
	chains  chains
	mending *mending
	atHand  func(offset, size int64) bool // see bridge.Within
}

type plainSource struct{ file io.ReaderAt }

func (s plainSource) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return s.file.ReadAt(p, offset)
}

func (plainSource) Twin(context.Context) ([]byte, error) { return nil, nil }

// NewReader opens the pack of the given size in r, reading only its end.
func NewReader(r io.ReaderAt, size int64, o ReaderOptions) (*Reader, error) {
	return bridge{}.Open(context.Background(), plainSource{r}, size, o)
}

func (bridge) Open(ctx context.Context, file packbridge.Source, size int64, o ReaderOptions) (*Reader, error) {
	if o.Cache == nil {
		o.Cache = newPrivateCache(privateCacheSize)
	}
	p := &Reader{ctx: ctx, file: file, size: int(size), name: o.Name, filter: new(filter), mending: new(mending)}
	p.chains = chains{o.Cache, newOwner(), p.slot}
	if size < 0 || size > maxFile {
		return nil, p.named(corrupt("a size of %d bytes", size))
	}
	err := p.open()
	if errors.Is(err, ErrCorrupt) {
		err = p.openFromTwin(err)
	}
	if err != nil {
		return nil, p.named(err)
	}
	return bridge{}.WithContext(context.Background(), p), nil
}

func (bridge) WithContext(ctx context.Context, r *Reader) *Reader {
	bound := *r
	bound.ctx, bound.chains.slot = ctx, bound.slot
	return &bound
}

func (r *Reader) open() (err error) {
	n := int(bridge{}.TailSize(int64(r.size)))
	if r.tail, err = r.readAt(extent{r.size - n, n}); err != nil {
		return err
	}
	if n, err = directorySize(r.tail); err != nil {
		return err
	}
	if n > r.size {
		return corrupt("a directory of %d bytes in a file of %d", n, r.size)
	}
	b, err := r.readAt(extent{r.size - n, n})
	if err != nil {
		return err
	}
	return r.setDirectory(b)
}

func (r *Reader) setDirectory(b []byte) (err error) {
	r.dir, err = parseDirectory(b, r.size-len(b))
	r.shape = shapeBuckets(r.dir.count)
	return err
}

func (r *Reader) named(err error) error {
	switch {
	case err == nil:
		return nil
	case r.name == "":
		return fmt.Errorf("pack: %w", err)
	}
	return fmt.Errorf("pack %s: %w", r.name, err)
}

func (r *Reader) readAt(e extent) ([]byte, error) {
	if r.mending.gone != nil {
		return nil, r.mending.gone
	}
	if from := e.offset - (r.size - len(r.tail)); from >= 0 {
		return slices.Clone(r.tail[from:][:e.size]), nil
	}
	b := make([]byte, e.size)
	n, err := r.file.ReadAt(r.ctx, b, int64(e.offset))
	switch {
	case n == len(b):
		return b, nil
	case err == io.EOF: //nolint:errorlint // A wrapped EOF is a lost connection, not the file's end.
		return nil, corrupt("cut short: it ends before byte %d of %d", e.end(), r.size)
	case err == nil:
		err = io.ErrUnexpectedEOF
	}
	return nil, fmt.Errorf("read %d bytes at %d: %w", e.size, e.offset, err)
}

// load returns the part at e from the cache, or reads, checks and parses it.
func load[P part](r *Reader, what string, e extent, parse func([]byte) (P, error)) (P, error) {
	if r.lacks(e) {
		var none P
		return none, packbridge.ErrNotAtHand
	}
	key := partKey{r.chains.owner, e}
	p, ok := r.chains.cache.get(key).(P)
	if ok {
		return p, nil
	}
	b, err := r.readPart(e)
	if err == nil {
		p, err = parse(b)
	}
	if err != nil {
		return p, fmt.Errorf("%s at byte %d: %w", what, e.offset, err)
	}
	r.chains.cache.put(key, p)
	return p, nil
}

func asRawPage(b []byte) (rawPage, error) { return b, nil }

func (r *Reader) storedIDs(page int) (rawPage, error) {
	return load(r, "page of IDs", r.dir.idPage(page), asRawPage)
}

func (r *Reader) bucket(n int) (rawPage, error) {
	return load(r, "bucket", between(r.dir.buckets, n), asRawPage)
}

func (r *Reader) places(page int) (placePage, error) {
	return load(r, "page of places", between(r.dir.places, page), func(b []byte) (placePage, error) {
		return parsePlaces(b, min(placesPerPage, r.dir.count-page*placesPerPage), r.dir.blocksEnd)
	})
}

func (r *Reader) place(ordinal int) (_ run, stored int, err error) {
	if err := r.inRange(ordinal); err != nil {
		return run{}, 0, err
	}
	page, err := r.places(ordinal / placesPerPage)
	if err != nil {
		return run{}, 0, err
	}
	where, stored := page.at(ordinal % placesPerPage)
	return where, stored, nil
}

func (r *Reader) inRange(ordinal int) error {
	if ordinal < 0 || ordinal >= r.dir.count {
		return fmt.Errorf("number %d of %d: %w", ordinal, r.dir.count, ErrNotFound)
	}
	return nil
}

func (r *Reader) slot(ordinal int) (slot, error) {
	where, _, err := r.place(ordinal)
	if err != nil {
		return slot{}, err
	}
	b, err := load(r, "block", where.block, parseBlock)
	if err != nil {
		return slot{}, err
	}
	s, ok := b.find(ordinal)
	if !ok || where.hasLinks != (len(s.encodedLinks()) > 0) {
		return slot{}, corrupt("the block at byte %d disagrees with the index", where.block.offset)
	}
	return s, nil
}

// Len returns the number of objects. Their ordinals run from 0 to Len()-1, in
// the order in which they were added.
func (r *Reader) Len() int { return r.dir.count }

// ID returns the ID of the object at an ordinal.
func (r *Reader) ID(ordinal int) (ID, error) {
	id, err := r.id(ordinal)
	return id, r.named(err)
}

func (r *Reader) id(ordinal int) (ID, error) {
	if err := r.inRange(ordinal); err != nil {
		return ID{}, err
	}
	page, err := r.ids(ordinal / idsPerPage)
	if err != nil {
		return ID{}, err
	}
	return page.at(ordinal % idsPerPage)
}

// Find returns the ordinal of id, if the pack holds it. A miss usually costs
// one small read. A damaged index never passes for a miss.
func (r *Reader) Find(id ID) (ordinal int, ok bool, err error) {
	ordinal, err = r.find(id)
	if err == packbridge.ErrNotAtHand { //nolint:errorlint // Not wrapped, since a search may meet it a million times.
		return 0, false, err
	}
	if err != nil {
		return 0, false, r.named(fmt.Errorf("look for object %s: %w", id, err))
	}
	return max(ordinal, 0), ordinal != none, nil
}

func (r *Reader) find(id ID) (int, error) {
	if r.shape.buckets == 0 {
		return r.scan(id)
	}
	if r.filter.rulesOut(r.shape, id) {
		return none, nil
	}
	bucket, err := r.bucket(r.shape.bucket(id))
	if errors.Is(err, ErrCorrupt) {
		return r.scan(id) // buckets say nothing that the IDs do not
	}
	if err != nil {
		return none, err
	}
	r.filter.learn(r.shape, r.shape.bucket(id), bucket)
	var few [4]int
	var failed error
	for _, ordinal := range r.shape.matches(few[:0], bucket, id) {
		if ordinal >= r.dir.count {
			failed = corrupt("a bucket names number %d of %d", ordinal, r.dir.count)
		} else if got, err := r.id(ordinal); err != nil {
			failed = err
			r.reachEarly(ordinal)
		} else if got == id {
			return ordinal, nil
		}
	}
	return none, failed
}

func (r *Reader) scan(id ID) (int, error) {
	var lost error
	for n := range pages(r.dir.count, idsPerPage) {
		page, err := r.ids(n)
		if err != nil {
			r.reachEarly(n * idsPerPage)
			return none, err
		}
		for at := 0; at < len(page.ids); at += idSize {
			if page.ids[at] == id[0] && ID(page.ids[at:]) == id {
				return n*idsPerPage + at/idSize, nil
			}
		}
		lost = cmp.Or(lost, page.lost)
	}
	return none, lost
}

// Read returns the object at an ordinal, having checked its hash. The body is
// the caller's, and is in buf if buf's capacity allows. Reading in order of
// ordinal costs little more than a copy and a hash for each object.
func (r *Reader) Read(ordinal int, buf []byte) (Object, error) {
	id, err := r.id(ordinal)
	if err != nil {
		return Object{}, r.named(fmt.Errorf("object number %d: %w", ordinal, err))
	}
	o, err := r.unverified(ordinal, buf, r.id)
	if err == nil && o.ID() != id {
		err = corrupt("wrong hash")
	}
	if err != nil {
		return Object{}, r.named(fmt.Errorf("object %s: %w", id, err))
	}
	return o, nil
}

func (r *Reader) unverified(ordinal int, buf []byte, id func(int) (ID, error)) (Object, error) {
	where, _, err := r.place(ordinal)
	if err != nil {
		return Object{}, err
	}
	s, err := r.slot(ordinal)
	if err != nil {
		return Object{}, err
	}
	return r.chains.object(s, where.kind, buf, id)
}

// Get returns the object named id, or an error that wraps [ErrNotFound].
func (r *Reader) Get(id ID) (Object, error) {
	ordinal, ok, err := r.Find(id)
	if err != nil {
		return Object{}, err
	}
	if !ok {
		return Object{}, r.named(fmt.Errorf("%s: %w", id, ErrNotFound))
	}
	return r.Read(ordinal, nil)
}

// Info is what the index knows of an object.
type Info struct {
	Kind     Kind
	Spare    bool // see [Hint]
	HasLinks bool
	Stored   int64 // its share of the file's bytes, index included
}

// Stat describes the object at an ordinal without reading its block.
func (r *Reader) Stat(ordinal int) (Info, error) {
	where, stored, err := r.place(ordinal)
	if err != nil {
		return Info{}, r.objectError(ordinal, err)
	}
	stored += share(r.size-r.dir.blocksEnd, ordinal, ordinal+1, r.dir.count)
	return Info{where.kind, where.spare, where.hasLinks, int64(stored)}, nil
}

// Links returns the links of the object at an ordinal, without rebuilding its
// body. They are covered by a checksum, not by the object's hash. An object
// without links needs no read of its block.
func (r *Reader) Links(ordinal int) ([]Link, error) {
	where, _, err := r.place(ordinal)
	if err != nil || !where.hasLinks {
		return nil, r.objectError(ordinal, err)
	}
	s, err := r.slot(ordinal)
	if err != nil {
		return nil, r.objectError(ordinal, err)
	}
	links, err := parseLinks(s.encodedLinks(), ordinal)
	return links, r.objectError(ordinal, err)
}

// objectError names the file and the object, by its ID if that can be had.
func (r *Reader) objectError(ordinal int, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, ErrCorrupt) {
		if id, idErr := r.id(ordinal); idErr == nil {
			return r.named(fmt.Errorf("object %s: %w", id, err))
		}
	}
	return r.named(fmt.Errorf("object number %d: %w", ordinal, err))
}
