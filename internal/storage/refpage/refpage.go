// Package refpage reads one page of the tree of names that package refs keeps.
//
// A page at level 0 holds refs. One above holds the pages of the level below, each
// under its first name. A stored page is never empty.
package refpage

import (
	"errors"
	"slices"
	"sort"
	"strings"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
)

const (
	// Kind is that of a page's object.
	Kind pack.Kind = 1
	// MaxName is the length of the longest name, in bytes.
	MaxName = 512
	// MaxLevel is that of the highest page.
	MaxLevel = 16
)

// ref has the fields of refs.Ref, which cannot be named here since refs imports this package.
type ref = struct {
	Name string
	ID   pack.ID
}

// Decode returns the level of a page, and its names with their links, in order. Ref is refs.Ref.
func Decode[Ref ~ref](o pack.Object) (level int, refs []Ref, err error) {
	if o.Kind != Kind || len(o.Links) == 0 {
		return 0, nil, errors.New("it is not a ref page")
	}
	r := wire.NewReader(o.Body)
	level = int(r.Int(MaxLevel))
	refs = make([]Ref, 0, len(o.Links))
	before := ""
	for _, id := range o.Links {
		name := before[:r.Int(int64(len(before)))] + r.Text()
		if name <= before || len(name) > MaxName || id.IsZero() {
			r.Fail(errors.New("a ref is out of order, too long or without a target"))
			break
		}
		refs, before = append(refs, Ref{name, id}), name
	}
	return level, refs, r.Done()
}

// Leaves returns the refs that an object holds, if it is a page of the lowest
// level. It is for finding names again when the pages above are lost.
func Leaves[Ref ~ref](o pack.Object) []Ref {
	level, refs, err := Decode[Ref](o)
	if err != nil || level > 0 {
		return nil
	}
	return refs
}

// A Way is a link of a page, with those of some prefixes that lead to it.
type Way struct {
	Name     string
	ID       pack.ID
	Prefixes []string
}

// Toward returns the links of a page that finding or listing the names with any of some
// prefixes follows, in order. They are to pages, unless this one is a leaf. It is for
// fetching a level of pages at once, and returns nothing for an object that is no page.
func Toward(o pack.Object, prefixes []string) (ways []Way, leaf bool) {
	level, refs, err := Decode[ref](o)
	if err != nil {
		return nil, false
	}
	ways = make([]Way, len(refs))
	for _, prefix := range prefixes {
		first := max(0, sort.Search(len(refs), func(i int) bool { return refs[i].Name > prefix })-1)
		for i := first; i < len(refs); i++ {
			matches := strings.HasPrefix(refs[i].Name, prefix)
			if matches || i == first && level > 0 {
				ways[i] = Way{refs[i].Name, refs[i].ID, append(ways[i].Prefixes, prefix)}
			} else if i > first {
				break
			}
		}
	}
	return slices.DeleteFunc(ways, func(w Way) bool { return w.Prefixes == nil }), level == 0
}
