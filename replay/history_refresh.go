package replay

import (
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
		found, err := h.store.historyAt(ctx, h.get, root, j, name, h.tail)
		if err != nil {
			return err
		}
		if h.branch != nil && h.branch.Identity != found.branch.Identity {
			return ErrNotFound
		}
		next = found
		next.frozen = true
		grown, err = next.startsWith(ctx, h)
		return err
	})
	// A log too damaged to compare is taken for another future, which is always safe.
	if next == nil || err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	next.frozen, next.future = false, h.future
	if grown {
		next.chunk = h.chunk
	} else {
		next.future++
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
	last, err := h.lastChunkUpTo(ctx, old.branch.End)
	if err != nil || last != old.branch.Links[lastChunkRole.link] {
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

// lastChunkUpTo returns the ID that the last chunk would have if the log ended
// at a sealed frame. That ID covers all the entries up to there.
func (h *History) lastChunkUpTo(ctx context.Context, end Frame) (objects.ID, error) {
	if end == h.branch.End {
		return h.branch.Links[lastChunkRole.link], nil
	}
	if end == 0 {
		return objects.ID{}, nil
	}
	cut, err := h.chunkEndingAt(ctx, end)
	if err != nil {
		return objects.ID{}, err
	}
	return cut.Encode().ID(), nil
}

// chunkEndingAt returns what the last chunk would be if the log ended at a frame, from 1 to Len.
func (h *History) chunkEndingAt(ctx context.Context, end Frame) (*chunk, error) {
	cut := &chunk{First: 1}
	if h.branch.End > 0 {
		whole, err := h.chunkAt(ctx, min(end, h.branch.End))
		if err != nil {
			return nil, err
		}
		cut = &chunk{Before: whole.Before, First: whole.First}
	}
	for frame := cut.First; frame <= end; frame++ {
		if cut.Full() {
			cut = &chunk{Before: cut.Encode().ID(), First: frame}
		}
		row, err := h.row(ctx, frame)
		if err != nil {
			return nil, err
		}
		cut.Add(row)
	}
	return cut, nil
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
