package refs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/refpage"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

const (
	// pageRefs is the most that a page is written with. Every commit writes one
	// page a level, with 32 bytes for each link, so pages are kept small.
	pageRefs = 32
	anyLevel = -1
)

// A page is a node of the tree of names, as package refpage describes it.
type page struct {
	level int
	refs  []Ref
}

func (p page) encode() pack.Object {
	o := pack.Object{Kind: refpage.Kind, Body: wire.AppendInt(nil, p.level)}
	before := ""
	for _, r := range p.refs {
		shared := 0
		for shared < min(len(before), len(r.Name)) && before[shared] == r.Name[shared] {
			shared++
		}
		o.Body = wire.AppendBytes(wire.AppendInt(o.Body, shared), r.Name[shared:])
		o.Links, before = append(o.Links, r.ID), r.Name
	}
	return o
}

func decodePage(o pack.Object) (p page, err error) {
	p.level, p.refs, err = refpage.Decode[Ref](o)
	return p, err
}

func readPage(ctx context.Context, g Getter, id objects.ID, level int) (page, error) {
	o, err := g.Get(ctx, id)
	if err != nil {
		err = fmt.Errorf("read the list of names: %w", err)
		if errors.Is(err, pack.ErrCorrupt) {
			err = &PageError{Err: err}
		}
		return page{}, err
	}
	p, err := decodePage(o)
	if err == nil && level != anyLevel && p.level != level {
		err = fmt.Errorf("it is at level %d and claims %d", level, p.level)
	}
	if err != nil {
		return page{}, &PageError{Err: fmt.Errorf("%w: ref page %s: %w", pack.ErrCorrupt, id, err)}
	}
	return p, nil
}

// spans reports whether the page starts with first, and ends earlier than before, if that is set.
func (p page) spans(first, before string) bool {
	return p.refs[0].Name == first && (before == "" || p.refs[len(p.refs)-1].Name < before)
}

// locate returns the last entry that is not after name, or else the first.
func (p page) locate(name string) int {
	i, found := slices.BinarySearchFunc(p.refs, name, func(r Ref, name string) int { return strings.Compare(r.Name, name) })
	if found {
		return i
	}
	return max(i-1, 0)
}

// apply returns the page with sorted updates made. The pages below it are
// written; the result is not, and may be empty or too large for one page.
func (p page) apply(ctx context.Context, tx *objects.Tx, updates []Update) (page, error) {
	if p.level == 0 {
		return p.applyToLeaf(updates)
	}
	next := page{level: p.level}
	for i, r := range p.refs {
		n := 0
		for n < len(updates) && (i == len(p.refs)-1 || updates[n].Name < p.refs[i+1].Name) {
			n++
		}
		children := []Ref{r}
		if n > 0 {
			child, err := readPage(ctx, tx, r.ID, p.level-1)
			if err != nil {
				return page{}, err
			}
			changed, err := child.apply(ctx, tx, updates[:n])
			if err == nil && !slices.Equal(changed.refs, child.refs) {
				children, err = changed.write(ctx, tx)
			}
			if err != nil {
				return page{}, err
			}
		}
		next.refs, updates = append(next.refs, children...), updates[n:]
	}
	return next, nil
}

func (p page) applyToLeaf(updates []Update) (page, error) {
	var next page
	rest := p.refs
	for _, u := range updates {
		for len(rest) > 0 && rest[0].Name < u.Name {
			next.refs, rest = append(next.refs, rest[0]), rest[1:]
		}
		var now objects.ID
		if len(rest) > 0 && rest[0].Name == u.Name {
			now, rest = rest[0].ID, rest[1:]
		}
		if now != u.Old {
			return page{}, fmt.Errorf("%q was %w", u.Name, ErrConflict)
		}
		if !u.New.IsZero() {
			next.refs = append(next.refs, Ref{u.Name, u.New})
		}
	}
	next.refs = append(next.refs, rest...)
	return next, nil
}

// write stores the page, split evenly if it is too large, and returns its
// entries for the level above.
func (p page) write(ctx context.Context, tx *objects.Tx) ([]Ref, error) {
	var written []Ref
	parts := (len(p.refs) + pageRefs - 1) / pageRefs
	for i := range parts {
		part := page{p.level, p.refs[i*len(p.refs)/parts : (i+1)*len(p.refs)/parts]}
		id, err := tx.Put(ctx, part.encode(), pack.Hint{})
		if err != nil {
			return nil, err
		}
		written = append(written, Ref{part.refs[0].Name, id})
	}
	return written, nil
}
