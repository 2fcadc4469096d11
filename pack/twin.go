package pack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/internal/storage/packbridge"
	"github.com/reel/reel/internal/storage/wire"
)

const (
	twinMagic   = "reeltwin"
	twinVersion = 1
)

// A twin is a second, much smaller file that holds copies of the parts of one
// pack on which much else depends: the directory, the pages of places, and the
// blocks of the objects that are vital. A Reader turns to it for any part that is
// damaged, or for all of them if the pack is gone.
//
// For example, the twin of a pack with one recording has its names and tables,
// and none of its log or keyframes.
type twin struct {
	packSize int
	parts    map[extent][]byte // each as the pack has it, with its checksum
	// ids are those that could not be worked out by hashing what the twin holds.
	ids map[int]ID
}

func (bridge) Twin(r *Reader, vital func(Info) bool) ([]byte, error) {
	t := &twin{packSize: r.size, parts: map[extent][]byte{}, ids: map[int]ID{}}
	if err := t.fill(r, vital); err != nil {
		return nil, r.named(err)
	}
	return t.encode(), nil
}

func (t *twin) fill(r *Reader, vital func(Info) bool) error {
	directoryStart := r.dir.buckets[len(r.dir.buckets)-1]
	t.parts[extent{directoryStart, r.size - directoryStart}] = nil
	for page := range len(r.dir.places) - 1 {
		t.parts[between(r.dir.places, page)] = nil
	}
	// Rebuilding an object this way notes each block that it needs.
	noting := chains{newPrivateCache(privateCacheSize), newOwner(), func(ordinal int) (slot, error) {
		where, _, err := r.place(ordinal)
		if err != nil {
			return slot{}, err
		}
		t.parts[where.block] = nil
		return r.slot(ordinal)
	}}
	standsAlone := map[int]bool{}
	var buf []byte
	for ordinal := range r.Len() {
		info, err := r.Stat(ordinal)
		if err != nil {
			return err
		}
		if !vital(info) {
			continue
		}
		s, err := noting.slot(ordinal)
		if err == nil && (s.member().base != none || len(s.loans) > 0) {
			buf, err = noting.body(s, buf)
		}
		if err == nil {
			standsAlone[ordinal], err = t.addIDs(r, s, standsAlone)
		}
		if err != nil {
			return err
		}
	}
	for e := range t.parts {
		part, err := r.readAt(e)
		if err != nil {
			return err
		}
		if _, err := checked(part); err != nil {
			return err
		}
		t.parts[e] = part
	}
	return nil
}

// addIDs adds the IDs of a vital object's links that could not be worked out from
// the twin, and reports whether the object can then be read without the pack.
//
// They are left out of a mere list of such objects, all of one kind. Once the pack
// is gone it leads to nothing, and its IDs would be most of the twin.
func (t *twin) addIDs(r *Reader, s slot, standsAlone map[int]bool) (bool, error) {
	links, err := parseLinks(s.encodedLinks(), s.member().ordinal)
	if err != nil {
		return false, err
	}
	var needed []int
	kinds, leadsOn := map[Kind]bool{}, false
	for _, link := range links {
		if link.Ordinal == none {
			leadsOn = true
			continue
		}
		target, _, err := r.place(link.Ordinal)
		if err != nil {
			return false, err
		}
		if standsAlone[link.Ordinal] {
			leadsOn = leadsOn || target.hasLinks
		} else {
			needed, kinds[target.kind] = append(needed, link.Ordinal), true
		}
	}
	if !leadsOn && len(needed) > 1 && len(kinds) == 1 {
		return false, nil
	}
	for _, ordinal := range needed {
		t.ids[ordinal], err = r.id(ordinal)
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

func (t *twin) encode() []byte {
	b := appendNumbers([]byte(twinMagic), twinVersion, t.packSize, len(t.parts))
	end := 0
	for _, e := range slices.SortedFunc(maps.Keys(t.parts), byOffset) {
		b = wire.AppendBytes(appendNumbers(b, e.offset-end), t.parts[e])
		end = e.end()
	}
	next := 0
	for _, ordinal := range slices.Sorted(maps.Keys(t.ids)) {
		id := t.ids[ordinal]
		b = append(appendNumbers(b, ordinal-next), id[:]...)
		next = ordinal + 1
	}
	return appendChecksum(b, 0)
}

func byOffset(a, b extent) int { return cmp.Compare(a.offset, b.offset) }

func parseTwin(data []byte) (*twin, error) {
	data, err := checked(data)
	if err != nil {
		return nil, err
	}
	data, isTwin := bytes.CutPrefix(data, []byte(twinMagic))
	if !isTwin {
		return nil, corrupt("not a pack's twin")
	}
	f := wire.NewReader(data)
	if v := f.Uint(); v > twinVersion {
		return nil, fmt.Errorf("%w: a twin of version %d, and this program reads up to %d", ErrNewerFormat, v, twinVersion)
	}
	t := &twin{packSize: f.Number(maxFile), parts: map[extent][]byte{}, ids: map[int]ID{}}
	end := 0
	for range f.Count() {
		offset := end + f.Number(t.packSize-end)
		part := f.Take(f.Number(t.packSize - offset))
		t.parts[extent{offset, len(part)}] = part
		end = offset + len(part)
	}
	for next := 0; f.More(); next++ {
		next += f.Number(maxObjects - next)
		var id ID
		copy(id[:], f.Take(idSize))
		t.ids[next] = id
	}
	if err := malformed(f, "twin"); err != nil {
		return nil, err
	}
	return t, nil
}

func (bridge) CheckTwin(data []byte) (packSize int64, err error) {
	t, err := parseTwin(data)
	if err != nil {
		return 0, err
	}
	return int64(t.packSize), nil
}

// directory returns the pack's directory and footer, or nil.
func (t *twin) directory() []byte {
	for e, part := range t.parts {
		if e.end() == t.packSize {
			return part
		}
	}
	return nil
}

// twin returns the pack's twin, which holds nothing if there is no sound one.
func (r *Reader) twin() (*twin, error) {
	if t := r.mending.twin.Load(); t != nil {
		return t, nil
	}
	data, err := r.file.Twin(r.ctx)
	if err != nil {
		return nil, err
	}
	t, err := parseTwin(data)
	if errors.Is(err, ErrNewerFormat) {
		return nil, err
	}
	if err != nil || t.packSize != r.size {
		t = new(twin)
	}
	r.mending.twin.Store(t)
	return t, nil
}

// withoutTwin is a Source for checking what the pack itself holds.
type withoutTwin struct{ packbridge.Source }

func (withoutTwin) Twin(context.Context) ([]byte, error) { return nil, nil }
