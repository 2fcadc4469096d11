package replay

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// Fork makes a new branch that shares the frames up to at with from, and returns
// its name. From keeps its own future, and may be being recorded. The fork has the
// metadata that held at that frame. An empty branch name is replaced by one like
// "root-at-500-1". The fork is durable on return.
func (s *Store) Fork(ctx context.Context, from Name, at Frame, branchName string) (Name, error) {
	from, err := from.resolve()
	if err == nil && branchName != "" {
		err = schema.CheckName("branch", branchName)
	}
	if err != nil {
		return Name{}, err
	}
	var name Name
	err = s.objects.Update(ctx, s.capPolicy.writeOptions(from.Recording), func(tx *objects.Tx) error {
		return s.commitFrom(ctx, tx, from, func(h *History, root objects.ID, c *change) (err error) {
			name, err = nameFork(ctx, tx, root, from, at, branchName)
			if err != nil {
				return err
			}
			return s.fork(ctx, tx, c, h, at, name)
		})
	})
	if err != nil {
		return Name{}, err
	}
	s.capPolicy.tidy(ctx, from.Recording, objects.QuickMerge)
	return name, nil
}

func (s *Store) fork(ctx context.Context, tx *objects.Tx, c *change, h *History, at Frame, name Name) error {
	if err := h.requireForkable(at); err != nil {
		return err
	}
	b, err := s.forkOf(ctx, h, at, name)
	if err != nil {
		return err
	}
	return s.putFork(ctx, tx, c, h, b)
}

// putFork cuts what forkOf returned at its frame, and adds it to c.
func (s *Store) putFork(ctx context.Context, tx *objects.Tx, c *change, h *History, b *branch) error {
	g := graft{store: s, tx: tx, get: tx, source: h, cut: min(b.Fork, b.End), end: b.Fork}
	if err := g.onto(ctx, b); err != nil {
		return err
	}
	h.branch.guard(c)
	return b.put(ctx, tx, c)
}

func (h *History) requireForkable(at Frame) error {
	if h.header.NoLog {
		return fmt.Errorf("cannot fork %s: %w; record a new recording from one of its states", h.branch.name, ErrNoLog)
	}
	if at < 0 || at > h.end {
		return h.outside(at)
	}
	return nil
}

// forkOf returns a new branch with all of h's links, which a graft has yet to cut.
func (s *Store) forkOf(ctx context.Context, h *History, at Frame, name Name) (b *branch, err error) {
	b = h.branch.clone()
	b.name, b.object, b.Identity, b.Origin = name, objects.ID{}, schema.NewIdentity(), schema.Identity{}
	b.Parent, b.Fork, b.Written, b.Authors = h.branch.Identity, at, s.timeAfter(0), schema.Authors[Frame]{}
	b.Runs = slices.DeleteFunc(b.Runs, func(r schema.Run[Frame]) bool { return r.From > at })
	b.Notes, err = h.notesAt(ctx, at)
	return b, err
}

var forkSuffix = regexp.MustCompile(`-at-\d+-\d+(-\d+)*$`)

// nameFork returns the name that was asked for if it is free, or else makes one
// up. The parent's own suffix is dropped, so names do not grow with depth.
func nameFork(ctx context.Context, g refs.Getter, root objects.ID, from Name, at Frame, asked string) (Name, error) {
	name := Name{from.Recording, asked}
	if asked != "" {
		return name, requireFree(ctx, g, root, name.ref(), fmt.Sprintf("branch %q", name))
	}
	const digits = "0000000000" // room for the count
	stem := schema.WithSuffix(forkSuffix.ReplaceAllString(from.Branch, ""), fmt.Sprintf("-at-%d-%s", at, digits))
	name.Branch = strings.TrimSuffix(stem, digits)
	count, err := greatestCount(ctx, g, root, name.ref())
	name.Branch += strconv.FormatInt(count+1, 10)
	return name, err
}

// countsScanned is how many names greatestCount reads in one place.
const countsScanned = 64

// greatestCount returns the greatest number that follows stem in the name of a ref, or 0.
//
// Names sort as 1, 10, 100, 11, 2, so among many it searches, by doubling and then halving
// its step. A long run of removed names may then pass for the end. The next number is free either way.
func greatestCount(ctx context.Context, g refs.Getter, root objects.ID, stem string) (int64, error) {
	greatest, more, err := scanCounts(ctx, g, root, stem, "")
	if !more {
		return greatest, err
	}
	for step, doubling := greatest+1, true; step > 0; {
		found, _, err := scanCounts(ctx, g, root, stem, strconv.FormatInt(greatest+step, 10))
		if err != nil {
			return 0, err
		}
		reached := found >= greatest+step
		doubling = doubling && reached
		switch {
		case doubling:
			step *= 2
		case step > 1:
			step /= 2
		case !reached:
			step = 0
		}
		greatest = max(greatest, found)
	}
	return greatest, nil
}

// scanCounts returns the greatest number among the first few names from stem+first on,
// and whether more names follow them.
func scanCounts(ctx context.Context, g refs.Getter, root objects.ID, stem, first string) (greatest int64, more bool, err error) {
	seen := 0
	for ref, err := range refs.ListFrom(ctx, g, root, stem, stem+first) {
		if err != nil || seen == countsScanned {
			return greatest, err == nil, err
		}
		seen++
		n, err := strconv.ParseInt(ref.Name[len(stem):], 10, 32)
		if err == nil {
			greatest = max(greatest, n)
		}
	}
	return greatest, false, nil
}
