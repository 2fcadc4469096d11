// Package pack stores content-addressed objects in immutable files.
package pack

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// WriterOptions configure a Writer.
type WriterOptions struct{ Best bool }

// A Hint helps a Writer to store an object well.
type Hint struct {
	ID    ID
	Like  []ID
	Spare bool
}

type record struct {
	ID           ID
	Kind         Kind
	Spare        bool
	Links        uint32
	Offset, Size uint32
}

const recordSize = 46

// A Writer builds a pack in memory.
type Writer struct {
	data    []byte
	records []record
	byID    map[ID]int
}

// NewWriter returns an empty Writer.
func NewWriter(WriterOptions) *Writer { return &Writer{byID: map[ID]int{}} }

// Add stores o.
func (w *Writer) Add(o Object, h Hint) (ID, error) {
	if len(o.Body) > MaxBody || len(o.Links) > MaxLinks {
		return ID{}, fmt.Errorf("object of %d bytes and %d links is too large", len(o.Body), len(o.Links))
	}
	if h.ID.IsZero() {
		h.ID = o.ID()
	}
	if w.Has(h.ID) {
		return h.ID, nil
	}
	at := len(w.data)
	for _, l := range o.Links {
		w.data = append(w.data, l[:]...)
	}
	w.data = append(w.data, s2.Encode(nil, o.Body)...)
	w.data = binary.LittleEndian.AppendUint32(w.data, crc32.ChecksumIEEE(w.data[at:]))
	w.byID[h.ID] = len(w.records)
	w.records = append(w.records, record{h.ID, o.Kind, h.Spare, uint32(len(o.Links)), uint32(at), uint32(len(w.data) - at)})
	return h.ID, nil
}

// Has reports whether id was added.
func (w *Writer) Has(id ID) bool { _, ok := w.byID[id]; return ok }

// Get returns an added object.
func (w *Writer) Get(id ID) (Object, error) {
	i, ok := w.byID[id]
	if !ok {
		return Object{}, ErrNotFound
	}
	e := w.records[i]
	return e.decode(w.data[e.Offset:][:e.Size], nil)
}

func (e record) decode(b, buf []byte) (o Object, err error) {
	n := len(b) - 4
	if n < int(e.Links)*idSize || crc32.ChecksumIEEE(b[:n]) != binary.LittleEndian.Uint32(b[n:]) {
		return o, ErrCorrupt
	}
	o.Kind = e.Kind
	for i := range e.Links {
		o.Links = append(o.Links, ID(b[i*idSize:]))
	}
	if o.Body, err = s2.Decode(buf[:cap(buf)], b[e.Links*idSize:n]); err != nil || o.ID() != e.ID {
		return Object{}, ErrCorrupt
	}
	return o, nil
}

// Len returns the number of objects.
func (w *Writer) Len() int { return len(w.records) }

// Size estimates the finished size.
func (w *Writer) Size() int64 { return int64(len(w.data) + recordSize*len(w.records) + 8) }

// Finish returns the file.
func (w *Writer) Finish() ([]byte, error) {
	b, err := binary.Append(slices.Clone(w.data), binary.LittleEndian, w.records)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(w.records)))
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b[len(w.data):])), err
}

// A Cache is shared by readers.
type Cache struct{}

// NewCache returns a Cache.
func NewCache(int64) *Cache { return &Cache{} }

// ReaderOptions configure a Reader.
type ReaderOptions struct {
	Name  string
	Cache *Cache
}

// A Reader reads a pack.
type Reader struct {
	r       io.ReaderAt
	name    string
	records []record
	byID    map[ID]int
}

// NewReader opens a pack.
func NewReader(r io.ReaderAt, size int64, o ReaderOptions) (*Reader, error) {
	bad := fmt.Errorf("pack %s: index: %w", o.Name, ErrCorrupt)
	if size < 8 {
		return nil, bad
	}
	var end [8]byte
	if n, err := r.ReadAt(end[:], size-8); n < 8 {
		return nil, fmt.Errorf("pack %s: %w", o.Name, err)
	}
	count := int64(binary.LittleEndian.Uint32(end[:]))
	if count*recordSize+8 > size {
		return nil, bad
	}
	b := make([]byte, count*recordSize+4)
	if n, err := r.ReadAt(b, size-4-int64(len(b))); n < len(b) {
		return nil, fmt.Errorf("pack %s: %w", o.Name, err)
	}
	p := &Reader{r, o.Name, make([]record, count), map[ID]int{}}
	if _, err := binary.Decode(b, binary.LittleEndian, p.records); err != nil || crc32.ChecksumIEEE(b) != binary.LittleEndian.Uint32(end[4:]) {
		return nil, bad
	}
	for i, e := range p.records {
		p.byID[e.ID] = i
	}
	return p, nil
}

// Len returns the number of objects.
func (r *Reader) Len() int { return len(r.records) }

// Find returns the ordinal of id.
func (r *Reader) Find(id ID) (int, bool, error) { i, ok := r.byID[id]; return i, ok, nil }

// ID returns the ID at an ordinal.
func (r *Reader) ID(ordinal int) (ID, error) { return r.records[ordinal].ID, nil }

// Read returns the object at an ordinal.
func (r *Reader) Read(ordinal int, buf []byte) (Object, error) {
	e := r.records[ordinal]
	b := make([]byte, e.Size)
	if n, err := r.r.ReadAt(b, int64(e.Offset)); n < len(b) {
		return Object{}, fmt.Errorf("pack %s: %w", r.name, err)
	}
	o, err := e.decode(b, buf)
	if err != nil {
		return o, fmt.Errorf("pack %s: object %s: %w", r.name, e.ID, err)
	}
	return o, nil
}

// Get returns the object named id.
func (r *Reader) Get(id ID) (Object, error) {
	i, ok := r.byID[id]
	if !ok {
		return Object{}, ErrNotFound
	}
	return r.Read(i, nil)
}

// Info describes a stored object.
type Info struct {
	Kind     Kind
	Spare    bool
	HasLinks bool
	Stored   int64
}

// Stat describes the object at an ordinal.
func (r *Reader) Stat(ordinal int) (Info, error) {
	e := r.records[ordinal]
	return Info{e.Kind, e.Spare, e.Links > 0, int64(e.Size) + recordSize}, nil
}

// A Link is an ordinal in the same pack, or -1 and an ID.
type Link struct {
	Ordinal int
	ID      ID
}

// Links returns the links of the object at an ordinal.
func (r *Reader) Links(ordinal int) ([]Link, error) {
	if r.records[ordinal].Links == 0 {
		return nil, nil
	}
	o, err := r.Read(ordinal, nil)
	var links []Link
	for _, id := range o.Links {
		if i, ok := r.byID[id]; ok {
			links = append(links, Link{Ordinal: i})
		} else {
			links = append(links, Link{-1, id})
		}
	}
	return links, err
}

// Damage is one fault.
type Damage struct {
	Ordinal int
	ID      ID
	Err     error
}

// Verify checks the whole file.
func (r *Reader) Verify(ctx context.Context) ([]Damage, error) {
	var found []Damage
	for i, e := range r.records {
		if _, err := r.Read(i, nil); err != nil {
			found = append(found, Damage{i, e.ID, err})
		}
	}
	return found, ctx.Err()
}
