package pack

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/internal/storage/delta"
)

// WriterOptions configure a Writer.
type WriterOptions struct {
	// Best makes the pack as small as it gets, in many times the time and with
	// some 100 MB more memory. A read with nothing cached may decode half as much again.
	Best bool
}

// A Hint helps a Writer to store an object well. The zero Hint is valid.
type Hint struct {
	// ID is the object's ID if the caller has it already. It is trusted.
	ID ID
	// Like lists objects that this one probably resembles, best first. Those
	// that are not in the pack are ignored.
	Like []ID
	// Spare marks an object that can be rebuilt, such as a keyframe. Spare
	// objects have blocks of their own, and no other object is a delta from one.
	Spare bool
	// Vital marks an object of which a store keeps a second copy, in the pack's twin.
	// Such objects have blocks of their own, so that the twin holds little else.
	Vital bool
	// Piece marks one of the many parts, without links, into which a large body was cut.
	Piece bool
}

// A Writer builds a pack in memory. It is not safe for concurrent use.
type Writer struct {
	options      WriterOptions
	data         []byte // the sealed blocks
	added        int64  // the size of all the bodies
	sealedWeight int
	entries      []entry
	ordinals     map[ID]int
	open         []*writerBlock // least recently used first
	chains       chains
	likeness     likeness
	lendable     lendable
	pieceByEdge  map[uint64]int // see edgesOf
	err          error          // once set, every Add and Finish returns it

	// Reused from one Add to the next.
	scratch, links []byte
	best, trial    delta.Delta
}

// An entry is what a Writer remembers of an object.
type entry struct {
	id ID
	traits
	block  *writerBlock
	stored int // its share of its block, once that is sealed
	lineage
}

var errFinished = errors.New("pack: the Writer is finished")

// NewWriter returns an empty Writer.
func NewWriter(o WriterOptions) *Writer {
	cacheSize := int64(6 << 20)
	if o.Best {
		cacheSize = 16 << 20
	}
	w := &Writer{options: o, ordinals: map[ID]int{}}
	w.chains = chains{newPrivateCache(cacheSize), newOwner(), w.slot}
	return w
}

// Add stores o unless the pack has it already, and returns its ID. It keeps
// none of o's slices. Links take least room when their targets were added first.
func (w *Writer) Add(o Object, h Hint) (ID, error) {
	switch {
	case w.err != nil:
		return ID{}, w.err
	case len(o.Body) > MaxBody:
		return ID{}, fmt.Errorf("pack: a body of %d bytes is over the limit of %d", len(o.Body), MaxBody)
	case len(o.Links) > MaxLinks:
		return ID{}, fmt.Errorf("pack: %d links are over the limit of %d", len(o.Links), MaxLinks)
	}
	if h.ID.IsZero() {
		h.ID = o.ID()
	}
	if ordinal, ok := w.ordinals[h.ID]; ok {
		w.likeness.repeated(ordinal)
		return h.ID, nil
	}
	if len(w.entries) == maxObjects {
		return ID{}, fmt.Errorf("pack: full at %d objects", maxObjects)
	}
	if err := w.add(o, h); err != nil {
		w.err = fmt.Errorf("pack: add object %s: %w", h.ID, err)
		return ID{}, w.err
	}
	return h.ID, nil
}

func (w *Writer) add(o Object, h Hint) error {
	ordinal := len(w.entries)
	t := traits{o.Kind, h.Spare, len(o.Links) > 0}
	p, err := w.plan(o.Body, t, h)
	if err != nil {
		return err
	}
	w.links = appendLinks(w.links[:0], ordinal, o.Links, w.ordinals)
	if !p.series.piece {
		if err := w.takeLoans(&p); err != nil {
			return err
		}
	}
	weight := weigh(p.delta) + weighLoans(p.loans) + len(w.links) + memberWeight
	d, err := w.blockFor(p, weight)
	if err != nil {
		return err
	}
	d.open.add(ordinal, p.base, w.links, p.delta, p.loans)
	// Only states have content. Leaves lend nothing, since a table may yet rewrite them.
	if p.series.tier <= trunk && p.content > 0 {
		w.lendable.add(ordinal, p.delta.Bytes)
	}
	d.weight += weight
	w.added += int64(len(o.Body))
	p.via = p.base
	if p.base != none && w.entries[p.base].block == d {
		p.via = w.entries[p.base].via
	}
	w.entries = append(w.entries, entry{id: h.ID, traits: t, block: d, lineage: p.lineage})
	w.ordinals[h.ID] = ordinal
	if len(p.loans) > 0 {
		d.limit = min(d.limit, p.budget-w.chainCost(ordinal, d))
	}
	if d.weight >= d.limit || len(d.open.members) >= membersPerBlock {
		return w.seal(d)
	}
	return nil
}

// Has reports whether id was added.
func (w *Writer) Has(id ID) bool {
	_, ok := w.ordinals[id]
	return ok
}

// Len returns the number of objects added.
func (w *Writer) Len() int { return len(w.entries) }

// Get returns an object that was added, or an error that wraps [ErrNotFound].
func (w *Writer) Get(id ID) (Object, error) {
	ordinal, ok := w.ordinals[id]
	if !ok {
		return Object{}, fmt.Errorf("pack: %s: %w", id, ErrNotFound)
	}
	s, err := w.slot(ordinal)
	if err != nil {
		return Object{}, err
	}
	return w.chains.object(s, w.entries[ordinal].kind, nil, func(n int) (ID, error) { return w.entries[n].id, nil })
}

func (w *Writer) slot(ordinal int) (slot, error) {
	d := w.entries[ordinal].block
	b := d.open
	if b == nil {
		key := partKey{w.chains.owner, d.where}
		b, _ = w.chains.cache.get(key).(*block)
		if b == nil {
			var err error
			if b, err = parseBlock(w.data[d.where.offset : d.where.end()-checksumSize]); err != nil {
				return slot{}, err
			}
			w.chains.cache.put(key, b)
		}
	}
	s, _ := b.find(ordinal)
	return s, nil
}

func (w *Writer) body(ordinal int, buf []byte) ([]byte, error) {
	s, err := w.slot(ordinal)
	if err != nil {
		return nil, err
	}
	return w.chains.body(s, buf)
}

// Reaches estimates whether the finished pack would have at least so many bytes.
// It is cheap enough to call after every Add.
func (w *Writer) Reaches(size int64) bool {
	if w.err == errFinished { //nolint:errorlint // Never wrapped.
		return int64(len(w.data)) >= size
	}
	most := w.settledSize()
	for _, d := range w.open {
		most += d.weight
	}
	return int64(most) >= size && int64(w.size()) >= size
}

// size estimates the size of the finished pack, which may take some compressing.
func (w *Writer) size() int {
	size := w.settledSize()
	for _, d := range w.open {
		size += d.estimate(len(w.data), w.sealedWeight)
	}
	return size
}

// settledSize is about that of the sealed blocks and the index.
func (w *Writer) settledSize() int {
	n := len(w.entries)
	return len(w.data) + n*(idSize+shapeBuckets(n).entrySize) + n/2 + 2*footerSize
}

// Finish returns the pack's bytes. Nothing can be added afterwards; Has, Len
// and Get go on working for as long as the bytes are left unchanged.
func (w *Writer) Finish() ([]byte, error) {
	for w.err == nil && len(w.open) > 0 {
		if err := w.seal(w.open[0]); err != nil {
			w.err = fmt.Errorf("pack: finish: %w", err)
		}
	}
	if w.err != nil {
		return nil, w.err
	}
	dir := directory{count: len(w.entries), blocksEnd: len(w.data)}
	w.data = slices.Grow(w.data, w.settledSize()-len(w.data))
	w.appendIDs()
	dir.places = w.appendPlaces()
	dir.buckets = w.appendBuckets()
	w.data = dir.appendTo(w.data)
	if len(w.data) > maxFile {
		w.err = fmt.Errorf("pack: %d bytes are over the limit of %d", len(w.data), maxFile)
		return nil, w.err
	}
	w.err = errFinished
	return w.data, nil
}

func (w *Writer) appendIDs() {
	for page := range slices.Chunk(w.entries, idsPerPage) {
		start := len(w.data)
		for i := range page {
			w.data = append(w.data, page[i].id[:]...)
		}
		w.data = appendChecksum(w.data, start)
	}
}

func (w *Writer) appendPlaces() (bounds []int) {
	bounds = []int{len(w.data)}
	for entries := range slices.Chunk(w.entries, placesPerPage) {
		var page placePage
		for _, e := range entries {
			page = page.add(e.block.where, e.traits, e.stored)
		}
		w.data = appendChecksum(page.appendTo(w.data), len(w.data))
		bounds = append(bounds, len(w.data))
	}
	return bounds
}

func (w *Writer) appendBuckets() (bounds []int) {
	bounds = []int{len(w.data)}
	shape := shapeBuckets(len(w.entries))
	if shape.buckets == 0 {
		return bounds
	}
	buckets := make([][]byte, shape.buckets)
	for ordinal, e := range w.entries {
		n := shape.bucket(e.id)
		buckets[n] = shape.appendEntry(buckets[n], e.id, ordinal)
	}
	for _, bucket := range buckets {
		w.data = appendChecksum(append(w.data, bucket...), len(w.data))
		bounds = append(bounds, len(w.data))
	}
	return bounds
}
