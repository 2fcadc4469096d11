package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
)

// Refresh takes in what has been recorded since. It fails with ErrNotFound if
// the branch has been removed, renamed or evicted. If it was removed and a sync
// has brought another future of it, the History reads that future from then on.
func (h *History) Refresh(ctx context.Context) error {
	err := h.load(ctx, h.branch.name)
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%s was removed, renamed or evicted while it was open: %w", h.branch.name, ErrNotFound)
	}
	return err
}

func (h *History) load(ctx context.Context, name Name) error {
	var next *History
	var grown bool
	err := h.store.readWithJournals(ctx, func(root objects.ID, j journals) error {
		next = nil
		found, err := h.store.historyAt(ctx, h.store.recent.before(h.get), root, j, name, h.tail)
		if err != nil {
			return err
		}
		found.get = h.get
		if h.branch != nil && h.branch.Identity != found.branch.Identity {
			return ErrNotFound
		}
		next = found
		next.frozen = true
		grown, err = next.startsWith(ctx, h)
		if unlessDamage(err) != nil {
			return err
		}
		return cmp.Or(next.keepLastExcerpts(ctx, h), err)
	})
	// A log too damaged to compare is taken for another future, which is always safe.
	if next == nil || err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	next.frozen, next.future = false, h.future
	if !grown {
		next.future++
	} else if h.excerpt.chunk != nil {
		next.excerpt = h.excerpt
	}
	*h = *next
	return nil
}

// startsWith reports whether h has all the entries of an earlier reading of its
// branch. It reads none of that one's objects, which may have been collected.
func (h *History) startsWith(ctx context.Context, old *History) (bool, error) {
	if old.branch == nil || h.header.NoLog {
		return true, nil
	}
	if h.end < old.end || h.branch.End < old.branch.End {
		return false, nil
	}
	same, err := h.startsWithSealed(ctx, old)
	if err != nil || !same {
		return false, err
	}
	frame := old.branch.End + 1
	for _, g := range old.tail {
		if slices.Contains(h.tail, g) {
			frame = max(frame, g.End()+1) // it is the same file, read on
		}
		for ; frame <= min(g.End(), old.end); frame++ {
			was := g.Row(frame)
			is, err := h.row(ctx, frame)
			if err != nil || !is.Equal(&was) {
				return false, err
			}
		}
	}
	return true, nil
}

// startsWithSealed is startsWith for the entries that old has in chunks.
func (h *History) startsWithSealed(ctx context.Context, old *History) (bool, error) {
	if old.branch.End == 0 || h.branch.Links[lastChunkRole.link] == old.branch.Links[lastChunkRole.link] {
		return true, nil
	}
	if len(old.lastExcerpts) == 0 {
		return false, nil // they were damaged
	}
	first := old.lastExcerpts[0].chunk
	before, _, err := h.table(chunkRole).Floor(ctx, first.First-1)
	if err != nil || before.ID != first.Before {
		return false, err
	}
	for _, e := range old.lastExcerpts {
		for frame := e.chunk.First; frame <= e.last; frame++ {
			was := e.chunk.Row(frame)
			is, err := h.row(ctx, frame)
			if err != nil || !is.Equal(&was) {
				return false, err
			}
		}
	}
	return true, nil
}

// keepLastExcerpts sets lastExcerpts, from an earlier reading if that has the same ones.
func (h *History) keepLastExcerpts(ctx context.Context, old *History) (err error) {
	if h.header.NoLog {
		return nil
	}
	link := lastChunkRole.link
	if len(old.lastExcerpts) > 0 && h.branch.End == old.branch.End && h.branch.Links[link] == old.branch.Links[link] {
		h.lastExcerpts = old.lastExcerpts
		return nil
	}
	h.lastExcerpts, err = readLastExcerpts(ctx, h.table(chunkRole), h.branch.End)
	if len(h.lastExcerpts) > 0 {
		h.excerpt = h.lastExcerpts[len(h.lastExcerpts)-1]
	}
	return err
}

// replacedError is for work that began in one future of the branch, and cannot go on in another.
func (h *History) replacedError() error {
	return fmt.Errorf("%s was replaced by another future while it was being read, so start again: %w", h.branch.name, ErrNotFound)
}

// retryIfCollected runs a read. A branch that has grown or been thinned leaves objects
// behind for collection, so if one is missing it refreshes h and reads again.
func retryIfCollected[T any](ctx context.Context, h *History, read func() (T, error)) (T, error) {
	for {
		v, err := read()
		if !errors.Is(err, objects.ErrMissing) || h.frozen {
			return v, err
		}
		was := h.branch.object
		if err := h.Refresh(ctx); err != nil {
			return v, err
		}
		if h.branch.object == was {
			return v, err
		}
	}
}
