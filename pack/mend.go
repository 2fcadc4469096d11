package pack

import (
	"errors"
	"sync"
	"sync/atomic"
)

// mending is what a Reader has learned from meeting damage.
type mending struct {
	twin atomic.Pointer[twin] // set at the first damage
	// gone is why not even the file's first byte can be read. It is set, if at all,
	// when the pack is opened, and saves asking for each block in turn.
	gone    error
	idPages sync.Map // of *idPage by number, for those that are damaged
}

func (bridge) Damaged(r *Reader) bool { return r.mending.twin.Load() != nil }

// readPart returns the part at e without its checksum, from the pack or else from its twin.
func (r *Reader) readPart(e extent) ([]byte, error) {
	part, damage := r.readAt(e)
	if damage == nil {
		part, damage = checked(part)
	}
	if !errors.Is(damage, ErrCorrupt) {
		return part, damage
	}
	t, err := r.twin()
	if err != nil {
		return nil, err
	}
	if t.parts[e] == nil {
		return nil, damage
	}
	return checked(t.parts[e])
}

// openFromTwin opens a pack whose own directory cannot be read.
func (r *Reader) openFromTwin(damage error) error {
	t, err := r.twin()
	if err != nil {
		return err
	}
	directory := t.directory()
	if size, err := directorySize(directory); err != nil || size != len(directory) {
		return damage
	}
	r.tail = nil
	if _, err := r.readAt(extent{0, 1}); errors.Is(err, ErrCorrupt) {
		r.mending.gone = err
	}
	return r.setDirectory(directory)
}

// An idPage is the IDs of up to idsPerPage objects.
type idPage struct {
	ids rawPage
	// lost says why some of the IDs are not known. Those are zero.
	lost error
}

func (p *idPage) at(i int) (ID, error) {
	id := ID(p.ids[i*idSize:])
	if p.lost != nil && id.IsZero() {
		return id, p.lost
	}
	return id, nil
}

// ids returns a page of IDs. A damaged one is worked out again from its
// objects, or else a flipped bit in a keyframe's ID would take with it every
// object on the page and every object that links to one.
func (r *Reader) ids(n int) (idPage, error) {
	if page, ok := r.mending.idPages.Load(n); ok {
		return *page.(*idPage), nil
	}
	stored, damage := r.storedIDs(n)
	if !errors.Is(damage, ErrCorrupt) {
		return idPage{ids: stored}, damage
	}
	page, err := r.rehash(n, damage)
	if err != nil {
		return idPage{}, err
	}
	r.mending.idPages.Store(n, page)
	return *page, nil
}

// rehash rebuilds a page of IDs, as far as the twin has them or their objects can
// be read. Blocks have checksums of their own, so what is hashed is what was written.
func (r *Reader) rehash(n int, damage error) (*idPage, error) {
	t, err := r.twin()
	if err != nil {
		return nil, err
	}
	page := &idPage{ids: make(rawPage, 0, r.dir.idPage(n).size)}
	earlier := func(ordinal int) (ID, error) {
		if ordinal/idsPerPage == n {
			return page.at(ordinal % idsPerPage)
		}
		return r.id(ordinal)
	}
	var buf []byte
	for ordinal := n * idsPerPage; ordinal < min(r.Len(), (n+1)*idsPerPage); ordinal++ {
		id, known := t.ids[ordinal]
		if !known {
			o, err := r.unverified(ordinal, buf, earlier)
			switch {
			case err == nil:
				id, buf = o.ID(), o.Body
			case errors.Is(err, ErrCorrupt):
				page.lost = damage
			default:
				return nil, err
			}
		}
		page.ids = append(page.ids, id[:]...)
	}
	return page, nil
}
