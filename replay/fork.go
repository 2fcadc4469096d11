package replay

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// Fork makes a new branch that shares the frames up to at with from, and returns
// its name. From keeps its own future, and may be being recorded. An empty branch
// name is replaced by one like "root-at-500-1". The fork is durable on return.
func (s *Store) Fork(ctx context.Context, from Name, at Frame, branchName string) (Name, error) {
	from, err := from.resolve()
	if err == nil && branchName != "" {
		err = checkName("branch", branchName)
	}
	if err != nil {
		return Name{}, err
	}
	var name Name
	for try := 0; try == 0 || errors.Is(err, errSealed) && try < maxConflicts; try++ {
		var j journals
		j, err = s.listJournals(ctx)
		if err != nil {
			break
		}
		err = s.update(ctx, s.writing(from.Recording), func(tx *objects.Tx, root objects.ID, c *change) (err error) {
			h, err := s.historyAt(ctx, tx, root, j, from, nil)
			if err != nil {
				return err
			}
			h.frozen = true
			name, err = nameFork(ctx, tx, root, from, at, branchName)
			if err != nil {
				return err
			}
			return s.fork(ctx, tx, c, h, at, name)
		})
	}
	if err != nil {
		return Name{}, err
	}
	s.tidy(ctx, from.Recording, objects.QuickMerge)
	return name, nil
}

func (s *Store) fork(ctx context.Context, tx *objects.Tx, c *change, h *History, at Frame, name Name) error {
	if h.header.NoLog {
		return fmt.Errorf("cannot fork %s: %w; record a new recording from one of its states", h.branch.name, ErrNoLog)
	}
	if at < 0 || at > h.end {
		return h.outside(at)
	}
	b := h.branch.clone()
	b.name, b.object, b.identity, b.origin = name, objects.ID{}, newIdentity(), identity{}
	b.parent, b.fork, b.written, b.meta = h.branch.identity, at, s.after(0), h.Meta()
	b.runs = slices.DeleteFunc(b.runs, func(r Run) bool { return r.From > at })
	if err := (graft{store: s, tx: tx, get: tx, source: h, cut: min(at, b.end), end: at}).onto(ctx, b); err != nil {
		return err
	}
	h.branch.guard(c)
	return b.put(ctx, tx, c)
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
	stem := withSuffix(forkSuffix.ReplaceAllString(from.Branch, ""), fmt.Sprintf("-at-%d-%s", at, digits))
	name.Branch = strings.TrimSuffix(stem, digits)
	count := 0
	for ref, err := range refs.List(ctx, g, root, name.ref()) {
		if err != nil {
			return name, err
		}
		n, err := strconv.ParseInt(ref.Name[len(name.ref()):], 10, 32)
		if err == nil {
			count = max(count, int(n))
		}
	}
	name.Branch += strconv.Itoa(count + 1)
	return name, nil
}
