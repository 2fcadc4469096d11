package pack

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/reel/reel/internal/storage/wire"
)

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("an error of no known kind: %v", err)
	}
}

// FuzzReader overwrites a stretch of a pack and then makes every checksum
// right, as a hostile peer would.
func FuzzReader(f *testing.F) {
	s, sound := recording(f, 110)
	dir := open(f, sound).dir
	size, _ := directorySize(sound)
	parts := []extent{
		{len(sound) - size, size}, between(dir.places, 0), between(dir.buckets, 0), dir.idPage(1),
		s.entries[0].block.where, s.entries[1].block.where,
	}
	for i := range parts {
		f.Add(uint8(i), uint16(1), []byte{3})
	}
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte) {
		file, e := slices.Clone(sound), parts[int(which)%len(parts)]
		copy(file[e.offset+int(at)%e.size:e.end()], patch)
		appendChecksum(file[:e.end()-checksumSize], e.offset)
		r, err := NewReader(bytes.NewReader(file), int64(len(file)), ReaderOptions{})
		if wantRefusal(t, err); err != nil {
			return
		}
		for i := range r.Len() {
			_, err := r.Stat(i)
			wantRefusal(t, err)
			_, err = r.Links(i)
			wantRefusal(t, err)
		}
		for _, id := range s.ids {
			if o, err := r.Get(id); err == nil && o.ID() != id {
				t.Fatalf("Get(%s) gave another object", id)
			}
		}
		_, err = r.Verify(t.Context())
		wantRefusal(t, err)
	})
}

func FuzzDirectory(f *testing.F) {
	_, file := recording(f, 110)
	size, _ := directorySize(file)
	f.Add(file[len(file)-size:len(file)-footerSize], uint32(len(file)-size))
	f.Fuzz(func(t *testing.T, fields []byte, offset uint32) {
		_, err := directorySize(fields)
		wantRefusal(t, err)
		offset %= maxFile
		b := appendChecksum(slices.Concat(fields, []byte{0, 0, 0, 0, version}, []byte(magic)), 0)
		d, err := parseDirectory(b, int(offset))
		if wantRefusal(t, err); err == nil && !slices.IsSorted(slices.Concat([]int{d.blocksEnd}, d.places, d.buckets, []int{int(offset)})) {
			t.Fatalf("parts out of order: %+v", d)
		}
	})
}

func FuzzPlaces(f *testing.F) {
	f.Add(placePage{}.add(extent{0, 50}, traits{}, 9).add(extent{50, 9}, traits{spare: true}, 9).appendTo(nil), uint8(2))
	f.Fuzz(func(t *testing.T, b []byte, count uint8) {
		page, err := parsePlaces(b, int(count), 1000)
		if wantRefusal(t, err); err != nil {
			return
		}
		for i := range int(count) {
			if r, _ := page.at(i); r.block.end() > 1000 {
				t.Fatalf("a block at %v", r.block)
			}
		}
	})
}

// FuzzBlock works on the sections before compression, where a change means something.
func FuzzBlock(f *testing.F) {
	s, file := recording(f, 3)
	for _, ordinal := range []int{0, 1} {
		b, err := open(f, file).slot(ordinal)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(b.list(), b.ops, b.bytes, b.table.encode(), b.loanList())
	}
	b := borrowing(9, loan{after: 1, offset: 7, size: 5})
	f.Add(b.list(), b.ops, b.bytes, []byte{}, b.loanList())
	start, err := s.Get(s.ids[0])
	if err != nil {
		f.Fatal(err)
	}
	outside := new(block)
	outside.add(0, none, nil, literal(start.Body), nil)
	f.Fuzz(func(t *testing.T, list, ops, fresh, table, loans []byte) {
		stored := []byte{codecZstd}
		for _, section := range [][]byte{list, ops, fresh, table, loans} {
			stored = append(appendNumbers(stored, len(section), len(section)), section...)
		}
		b, err := parseBlock(stored)
		if wantRefusal(t, err); err != nil || slices.ContainsFunc(b.members, func(m member) bool { return m.size > 1<<20 }) {
			return
		}
		c := chains{NewCache(1 << 20), newOwner(), func(int) (slot, error) { return slot{outside, 0}, nil }}
		for i, m := range b.members {
			o, err := c.object(slot{b, i}, 0, nil, func(int) (ID, error) { return ID{}, nil })
			if wantRefusal(t, err); err == nil && len(o.Body) != m.size {
				t.Fatalf("a body of %d bytes, want %d", len(o.Body), m.size)
			}
		}
	})
}

func FuzzSection(f *testing.F) {
	section, err := quick.appendSections(nil, bytes.Repeat([]byte("again and "), 40))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(section)
	f.Fuzz(func(t *testing.T, b []byte) {
		raw, err := takeSection(wire.NewReader(b))
		if wantRefusal(t, err); len(raw) > (len(b)+1)*maxExpansion {
			t.Fatalf("%d bytes from %d", len(raw), len(b))
		}
	})
}
