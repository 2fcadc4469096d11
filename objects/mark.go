package objects

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/pack"
)

// An owner says who reaches a copy of an object: nobody (0), one group of roots
// (from 1), or several.
type owner int32

const several owner = -1

// marks records which copies of objects are reachable. It takes a bit an object,
// or four bytes to tell groups apart, and holds no IDs, since most links are
// ordinals within their pack.
type marks struct {
	view    *view
	sweeps  int64 // of the manifests that these marks hold for
	packs   map[string]*packMarks
	ownNew  map[string]bool // packs written from marked objects, which need no walk
	groups  bool            // whether there is more than one
	twinned map[string]bool // the damaged packs whose twins have been found sound
}

type packMarks struct {
	owners []owner // if there are groups
	marked []byte  // if not, a bit for each object
	count  int     // of marked objects
	live   int64   // their share of the file
}

func (p *packMarks) owner(ordinal int) owner {
	if p.owners != nil {
		return p.owners[ordinal]
	}
	return owner(p.marked[ordinal/8] >> (ordinal % 8) & 1)
}

func (p *packMarks) setOwner(ordinal int, o owner) {
	if p.owners != nil {
		p.owners[ordinal] = o
	} else {
		p.marked[ordinal/8] |= 1 << (ordinal % 8)
	}
}

func newMarks(v *view) *marks {
	return &marks{view: v, sweeps: v.sweeps, packs: map[string]*packMarks{}, ownNew: map[string]bool{}, twinned: map[string]bool{}}
}

func (m *marks) of(at place) *packMarks {
	p := m.packs[at.name]
	if p == nil {
		p = new(packMarks)
		if m.groups {
			p.owners = make([]owner, at.reader.Len())
		} else {
			p.marked = make([]byte, at.reader.Len()/8+1)
		}
		m.packs[at.name] = p
	}
	return p
}

func (m *marks) has(at place) bool {
	p := m.packs[at.name]
	return p != nil && p.owner(at.ordinal) != 0
}

// live returns how many of a pack's objects are marked, and their bytes.
func (m *marks) live(name string) (count int, bytes int64) {
	if p := m.packs[name]; p != nil {
		return p.count, p.live
	}
	return 0, 0
}

// markAll marks what v's root reaches.
func markAll(ctx context.Context, v *view) (*marks, error) {
	m := newMarks(v)
	err := m.advance(ctx, v.detached())
	m.view = v
	return m, err
}

// advance marks what a later manifest's root reaches.
func (m *marks) advance(ctx context.Context, v *view) error {
	m.view = v
	if err := m.reach(ctx, v.root, 1, nil); err != nil {
		return fmt.Errorf("cannot tell what is still in use, so nothing is collected: %w", err)
	}
	return nil
}

// reach marks all that id reaches for a group. Changed is told of each object
// whose owner changes, with the owner that it had.
func (m *marks) reach(ctx context.Context, id ID, group owner, changed func(was owner, bytes int64)) error {
	if id.IsZero() {
		return nil
	}
	start, err := m.resolve(ctx, id)
	if err != nil {
		return err
	}
	for stack, n := []place{start}, 0; len(stack) > 0; n++ {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if n%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if m.ownNew[at.name] {
			continue
		}
		p := m.of(at)
		was := p.owner(at.ordinal)
		if was == group || was == several {
			continue
		}
		info, err := at.reader.Stat(at.ordinal)
		if err != nil {
			return err
		}
		stored := info.Stored + info.Stored*at.twinSize/at.size
		p.setOwner(at.ordinal, several)
		if was == 0 {
			p.setOwner(at.ordinal, group)
			p.count++
			p.live += stored
		}
		if changed != nil {
			changed(was, stored)
		}
		if info.HasLinks {
			stack, err = m.pushLinks(ctx, stack, at)
			if err != nil && (!errors.Is(err, pack.ErrCorrupt) || at.store.isVital(info)) {
				return err
			}
			if err := m.passOver(ctx, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// pushLinks adds to stack the places that an object links to, but for those that are lost.
func (m *marks) pushLinks(ctx context.Context, stack []place, at place) ([]place, error) {
	links, err := at.reader.Links(at.ordinal)
	if err != nil {
		return stack, err
	}
	damaged := m.isDamaged(at)
	for _, link := range links {
		next := place{at.handle, at.reader, link.Ordinal}
		if link.Ordinal >= 0 && damaged {
			// There may be a sound copy by now. Where even the ID is lost, this one stays.
			link.ID, err = at.reader.ID(link.Ordinal)
			if err != nil && !errors.Is(err, pack.ErrCorrupt) {
				return stack, err
			}
		}
		if !link.ID.IsZero() || link.Ordinal < 0 {
			next, err = m.resolve(ctx, link.ID)
			if err := m.passOver(ctx, err); err != nil {
				return stack, err
			}
		}
		if next.handle != nil {
			stack = append(stack, next)
		}
	}
	return stack, nil
}

func (m *marks) isDamaged(at place) bool {
	entry := m.view.entry(at.name)
	return entry != nil && entry.damaged || packOps.Damaged(at.reader)
}

// passOver returns nil for an object that is lost if the walk may go on without
// it, and otherwise err. Each pack is either sound or has a sound twin in that
// case, so the lost object was not vital and nothing that is wanted hides behind it.
func (m *marks) passOver(ctx context.Context, err error) error {
	if !errors.Is(err, pack.ErrCorrupt) || len(m.view.vital) == 0 {
		return err
	}
	for _, h := range m.view.handles {
		reader, openErr := h.open(ctx)
		if openErr != nil {
			return err
		}
		if m.twinned[h.name] || !m.isDamaged(place{h, reader, 0}) {
			continue
		}
		if h.checkTwin(ctx) != nil {
			return err
		}
		m.twinned[h.name] = true
	}
	if len(m.twinned) == 0 && !m.view.lossesKnown {
		return err // no damage explains it
	}
	return nil
}

// resolve picks the copy of an object to keep: one in a sound pack if there is
// one, so that a repaired object outlives its damaged copy.
func (m *marks) resolve(ctx context.Context, id ID) (place, error) {
	var chosen place
	err := m.view.search(ctx, id, func(at place) error {
		chosen = at
		if m.isDamaged(at) {
			return errNext
		}
		return nil
	})
	if errors.Is(err, pack.ErrCorrupt) && chosen.handle != nil {
		err = nil
	}
	return chosen, err
}

// Usage says what takes the space in a store's packs, in bytes. The share of a
// single object is an estimate, since objects are compressed together.
type Usage struct {
	// Alone is, for each group, what no other group reaches.
	Alone []int64
	// Added is, for each group, what no earlier group reaches.
	Added []int64
	// Shared is what several groups reach.
	Shared int64
	// Unreachable is what neither the groups nor the root reach, apart from
	// what resumable transactions have delivered within the last day.
	Unreachable int64
}

// Measure walks from each group of objects in turn. Call it within [Store.Read].
func (s *Store) Measure(ctx context.Context, groups [][]ID) (Usage, error) {
	u := Usage{Alone: make([]int64, len(groups)), Added: make([]int64, len(groups))}
	m := newMarks(s.view().detached())
	m.groups = true
	for i, group := range groups {
		for _, id := range group {
			err := m.reach(ctx, id, owner(i+1), func(was owner, bytes int64) {
				if was == 0 {
					u.Alone[i] += bytes
					u.Added[i] += bytes
				} else {
					u.Alone[was-1] -= bytes
					u.Shared += bytes
				}
			})
			if err != nil {
				return Usage{}, err
			}
		}
	}
	if err := m.reach(ctx, m.view.root, owner(len(groups)+1), nil); err != nil {
		return Usage{}, err
	}
	for _, p := range m.view.packs {
		if !p.held() {
			u.Unreachable += m.dead(p)
		}
	}
	return u, nil
}

// dead returns the bytes of a pack that hold unmarked objects.
func (m *marks) dead(p packInfo) int64 {
	count, live := m.live(p.name)
	if int64(count) == p.objects {
		return 0
	}
	return max(1, p.bytes()-live)
}
