// Package refs maps names to object IDs, with compare-and-swap.
//
// The names are kept in a sorted tree of pages under a store's root, so a
// lookup or a change reads and writes a few small objects however many names
// there are. A ref keeps its target alive.
package refs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/refpage"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// MaxName is the length of the longest name: 512 bytes.
const MaxName = refpage.MaxName

// ErrConflict means that a ref did not have the value that an Update expected.
var ErrConflict = errors.New("changed by another writer")

// A Getter reads objects. Both [objects.Store] and [objects.Tx] are Getters.
type Getter interface {
	Get(ctx context.Context, id objects.ID) (pack.Object, error)
}

// A Ref is a name and its target.
type Ref struct {
	Name string
	ID   objects.ID
}

// An Update moves a ref from Old to New. The zero ID means absent. With Old
// equal to New it changes nothing, and only requires that the ref has not moved.
type Update struct {
	Name     string
	Old, New objects.ID
}

// Get returns the target of a name under root, or the zero ID if it has none.
func Get(ctx context.Context, g Getter, root objects.ID, name string) (objects.ID, error) {
	for id, level := root, anyLevel; !id.IsZero(); {
		p, err := readPage(ctx, g, id, level)
		if err != nil {
			return objects.ID{}, err
		}
		i := p.locate(name)
		if p.level == 0 {
			if p.refs[i].Name == name {
				return p.refs[i].ID, nil
			}
			break
		}
		id, level = p.refs[i].ID, p.level-1
	}
	return objects.ID{}, nil
}

// Last returns the last ref under root whose name starts with prefix, or the zero Ref.
func Last(ctx context.Context, g Getter, root objects.ID, prefix string) (Ref, error) {
	for id, level := root, anyLevel; !id.IsZero(); {
		p, err := readPage(ctx, g, id, level)
		if err != nil {
			return Ref{}, err
		}
		after := slices.IndexFunc(p.refs, func(r Ref) bool { return r.Name > prefix && !strings.HasPrefix(r.Name, prefix) })
		if after < 0 {
			after = len(p.refs)
		}
		last := p.refs[max(after-1, 0)]
		if p.level == 0 {
			if strings.HasPrefix(last.Name, prefix) {
				return last, nil
			}
			break
		}
		id, level = last.ID, p.level-1
	}
	return Ref{}, nil
}

// List yields the refs under root whose names start with prefix, in order. It
// ends with the first error.
func List(ctx context.Context, g Getter, root objects.ID, prefix string) iter.Seq2[Ref, error] {
	return ListFrom(ctx, g, root, prefix, prefix)
}

// ListFrom is [List] without the names that are earlier than first.
func ListFrom(ctx context.Context, g Getter, root objects.ID, prefix, first string) iter.Seq2[Ref, error] {
	return func(yield func(Ref, error) bool) {
		for ref, err := range listPastDamage(ctx, g, root, prefix, max(prefix, first)) {
			if !yield(ref, err) || err != nil {
				return
			}
		}
	}
}

// A PageError is a page of names that is damaged or missing. The names on it
// are From or later, and earlier than Before. An empty bound is no bound.
type PageError struct {
	From, Before string
	Err          error
}

func (e *PageError) Error() string { return e.Err.Error() }
func (e *PageError) Unwrap() error { return e.Err }

// MayHold reports whether a name that starts with prefix may be on the page.
func (e *PageError) MayHold(prefix string) bool {
	return (e.From <= prefix || strings.HasPrefix(e.From, prefix)) && (e.Before == "" || prefix < e.Before)
}

// ListPastDamage is [List] for a store that may be damaged. For a page that cannot be
// read it yields a [*PageError], and goes on with the next. Any other error ends it.
func ListPastDamage(ctx context.Context, g Getter, root objects.ID, prefix string) iter.Seq2[Ref, error] {
	return listPastDamage(ctx, g, root, prefix, prefix)
}

// listPastDamage starts at first, which is prefix or later.
func listPastDamage(ctx context.Context, g Getter, root objects.ID, prefix, first string) iter.Seq2[Ref, error] {
	return func(yield func(Ref, error) bool) {
		// walk lists a page whose names must be from.Name or later, and earlier than before.
		var walk func(from Ref, before string, level int) bool
		walk = func(from Ref, before string, level int) bool {
			p, err := readPage(ctx, g, from.ID, level)
			if err == nil && level != anyLevel && !p.spans(from.Name, before) {
				// Without this, pages linked many times over could list without end.
				err = &PageError{Err: fmt.Errorf("%w: ref page %s is out of order", pack.ErrCorrupt, from.ID)}
			}
			var lost *PageError
			if errors.As(err, &lost) {
				lost.From, lost.Before = from.Name, before
			}
			if err != nil {
				return yield(Ref{}, err) && lost != nil
			}
			for i := p.locate(first); i < len(p.refs); i++ {
				r, next := p.refs[i], before
				if i+1 < len(p.refs) {
					next = p.refs[i+1].Name
				}
				matches := strings.HasPrefix(r.Name, prefix)
				switch {
				case !matches && r.Name > prefix:
					return false
				case p.level > 0:
					if !walk(r, next, p.level-1) {
						return false
					}
				case matches && r.Name >= first:
					if !yield(r, nil) {
						return false
					}
				}
			}
			return true
		}
		if !root.IsZero() {
			walk(Ref{ID: root}, "", anyLevel)
		}
	}
}

// Commit commits the transaction with all of the updates, or fails with
// ErrConflict and makes none of them. They are durable when it returns.
func Commit(ctx context.Context, tx *objects.Tx, updates ...Update) error {
	return tx.Commit(ctx, func(root objects.ID) (objects.ID, error) { return Apply(ctx, tx, root, updates...) })
}

// Apply returns the root that the updates make of root. It is for an edit
// passed to [objects.Tx.Commit] that has more to check than Commit can.
func Apply(ctx context.Context, tx *objects.Tx, root objects.ID, updates ...Update) (objects.ID, error) {
	updates = slices.Clone(updates)
	slices.SortFunc(updates, func(a, b Update) int { return strings.Compare(a.Name, b.Name) })
	for i, u := range updates {
		if u.Name == "" || len(u.Name) > MaxName {
			return root, fmt.Errorf("a ref's name has 1 to %d bytes, not %d", MaxName, len(u.Name))
		}
		if i > 0 && u.Name == updates[i-1].Name {
			return root, fmt.Errorf("ref %q is updated twice", u.Name)
		}
	}
	var top page
	if !root.IsZero() {
		var err error
		if top, err = readPage(ctx, tx, root, anyLevel); err != nil {
			return root, err
		}
	}
	next, err := top.apply(ctx, tx, updates)
	if err != nil || slices.Equal(next.refs, top.refs) {
		return root, err
	}
	for next.level == 0 && len(next.refs) > 0 || len(next.refs) > 1 {
		if next.refs, err = next.write(ctx, tx); err != nil {
			return root, err
		}
		next.level++
	}
	if len(next.refs) == 0 {
		return objects.ID{}, nil
	}
	return next.refs[0].ID, nil
}
