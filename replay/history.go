package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// A History reads one branch from frame 0 to its end, the frames that it shares
// with its ancestors included. It needs no machine and holds nothing open. It is
// not safe for concurrent use.
type History struct {
	store     *Store
	get       refs.Getter
	recording *recording
	header    *header
	branch    *branch
	tail      []*segment // what is in journals, past the branch's own end
	end       Frame
	live      bool
	chunk     *chunk // the one that was read last
	// frozen keeps the History from refreshing itself, for callers that link
	// to what it read.
	frozen bool
}

// History returns a branch as it is now. For one that is being recorded, that
// is up to its last durable frame.
func (s *Store) History(ctx context.Context, name Name) (*History, error) {
	name, err := name.resolve()
	if err != nil {
		return nil, err
	}
	h := &History{store: s, get: s.objects}
	return h, h.load(ctx, name)
}

// Refresh takes in what has been recorded since. It fails with ErrNotFound if
// the branch has been removed, renamed or evicted.
func (h *History) Refresh(ctx context.Context) error {
	err := h.load(ctx, h.branch.name)
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%s was removed, renamed or evicted while it was open: %w", h.branch.name, ErrNotFound)
	}
	return err
}

func (h *History) load(ctx context.Context, name Name) error {
	return h.store.readWithJournals(ctx, func(root objects.ID, j journals) error {
		next, err := h.store.historyAt(ctx, h.get, root, j, name, h.tail)
		if err != nil {
			return err
		}
		if h.branch != nil && h.branch.identity != next.branch.identity {
			return ErrNotFound
		}
		next.chunk = h.chunk
		*h = *next
		return nil
	})
}

// readWithJournals calls read with a root and the journals from just before it,
// until no journal is sealed in between.
func (s *Store) readWithJournals(ctx context.Context, read func(objects.ID, journals) error) error {
	for range maxConflicts {
		j, err := s.listJournals(ctx)
		if err == nil {
			err = s.objects.Read(ctx, func(root objects.ID) error { return read(root, j) })
		}
		if !errors.Is(err, errSealed) {
			return err
		}
	}
	return fmt.Errorf("%w: %s lists a journal that it does not have", ErrCorrupt, s.at)
}

// historyAt reads a branch under root, with its journals laid over its end.
func (s *Store) historyAt(ctx context.Context, g refs.Getter, root objects.ID, j journals, name Name, known []*segment) (*History, error) {
	r, err := findRecording(ctx, g, root, name.Recording)
	if err != nil {
		return nil, err
	}
	head, err := r.readHeader(ctx, g)
	if err != nil {
		return nil, err
	}
	b, err := findBranch(ctx, g, root, name)
	if err != nil {
		return nil, err
	}
	h := s.historyOf(g, r, head, b)
	h.frozen = false
	return h, h.overlay(ctx, j, known)
}

// historyOf returns the frozen History of what a branch object holds.
func (s *Store) historyOf(g refs.Getter, r *recording, head *header, b *branch) *History {
	return &History{store: s, get: g, recording: r, header: head, branch: b, end: b.end, frozen: true}
}

func (h *History) overlay(ctx context.Context, j journals, known []*segment) (err error) {
	// This comes first, so that a branch said to be idle has all of its frames.
	h.live, err = h.store.isLive(ctx, j, h.branch.identity.String())
	if err != nil {
		return err
	}
	segments, err := h.store.readSegments(ctx, j[h.branch.identity.String()], known)
	if err != nil {
		return err
	}
	h.tail, h.end = following(segments, h.branch.end)
	for _, g := range segments {
		if g.damage != nil && !slices.Contains(known, g) {
			h.store.warn("%s ends at frame %d because its journal is damaged: %v", h.branch.name, h.end, g.damage)
		}
	}
	return nil
}

// Name returns the branch's name.
func (h *History) Name() Name { return h.branch.name }

// Recording describes the recording that the branch is in.
func (h *History) Recording() RecordingInfo { return h.recording.info(h.header) }

// Len returns the branch's last frame, which is also its number of entries.
func (h *History) Len() Frame { return h.end }

// Live reports whether the branch was being recorded when it was last read.
func (h *History) Live() bool { return h.live }

// Meta returns the branch's metadata. A fork starts with its parent's.
func (h *History) Meta() map[string]string {
	b := branch{meta: maps.Clone(h.branch.meta)}
	for _, g := range h.tail {
		b.setMeta(g.meta)
	}
	return b.meta
}

// Runs returns who played the branch, in the order of their frames.
func (h *History) Runs() []Run { return slices.Clone(h.branch.runs) }

// Attachments returns the sorted names of the branch's attachments. A fork
// starts with its parent's.
func (h *History) Attachments() []string { return slices.Sorted(maps.Keys(h.branch.attachments())) }

// Attachment returns the named attachment.
func (h *History) Attachment(ctx context.Context, name string) ([]byte, error) {
	return fresh(ctx, h, func() ([]byte, error) {
		id, ok := h.branch.attachments()[name]
		if !ok {
			return nil, fmt.Errorf("attachment %q of %s: %w", name, h.branch.name, ErrNotFound)
		}
		return readBlob(ctx, h.get, id)
	})
}

// fresh runs a read. A branch that has grown or been thinned leaves objects
// behind for collection, so if one is missing it refreshes h and reads again.
func fresh[T any](ctx context.Context, h *History, read func() (T, error)) (T, error) {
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

// Entry returns the entry that leads to a frame, from 1 to Len. Its byte slices
// must not be changed.
func (h *History) Entry(ctx context.Context, frame Frame) (Logged, error) {
	r, err := h.row(ctx, frame)
	if err != nil {
		return Logged{}, err
	}
	return r.logged(frame)
}

// Entries yields the entries from the one that leads to a frame, to the end.
func (h *History) Entries(ctx context.Context, from Frame) iter.Seq2[Logged, error] {
	return func(yield func(Logged, error) bool) {
		for frame := max(from, 1); frame <= h.end; frame++ {
			l, err := h.Entry(ctx, frame)
			if !yield(l, err) || err != nil {
				return
			}
		}
	}
}

func (h *History) row(ctx context.Context, frame Frame) (row, error) {
	c := h.chunk
	if c != nil && c.first <= frame && frame <= c.last() {
		return c.row(frame), nil
	}
	if h.header.NoLog {
		return row{}, fmt.Errorf("%s: %w", h.branch.name, ErrNoLog)
	}
	if frame < 1 || frame > h.end {
		return row{}, h.outside(frame)
	}
	return fresh(ctx, h, func() (row, error) {
		for _, g := range h.tail {
			if frame > h.branch.end && frame <= g.end() {
				return g.row(frame), nil
			}
		}
		c, err := h.chunkAt(ctx, frame)
		if err != nil {
			return row{}, fmt.Errorf("read the log of %s at frame %d: %w", h.branch.name, frame, err)
		}
		h.chunk = c
		return c.row(frame), nil
	})
}

func (h *History) outside(frame Frame) error {
	if frame > h.end {
		return fmt.Errorf("frame %d is past the end of %s, which is frame %d: %w", frame, h.branch.name, h.end, ErrNotFound)
	}
	return fmt.Errorf("frame %d is before the start of %s: %w", frame, h.branch.name, ErrNotFound)
}

func (h *History) table(role string) table { return h.store.table(h.get, h.branch, role) }

func (h *History) chunkAt(ctx context.Context, frame Frame) (*chunk, error) {
	s, ok, err := h.table(linkChunks).floor(ctx, frame)
	if err != nil {
		return nil, err
	}
	if ok {
		c, err := read(ctx, h.get, s.id, kindChunk, decodeChunk)
		if err != nil || c.first == s.frame && frame <= c.last() {
			return c, err
		}
	}
	return nil, fmt.Errorf("%w: no chunk holds that frame", ErrCorrupt)
}

// sharedWith returns how many entries two logs have in common from their start.
func (h *History) sharedWith(ctx context.Context, other *History) (Frame, error) {
	end := min(h.end, other.end)
	if h.header.NoLog || h.branch.end == end && h.branch.links[linkLastChunk] == other.branch.links[linkLastChunk] {
		return end, nil
	}
	// A chunk's ID covers all before it, so equal chunks can be found by bisection.
	var shared Frame
	for low, high := Frame(1), min(h.branch.end, other.branch.end); low <= high; {
		middle := high - (high-low)/2
		if shared == 0 && high == min(h.branch.end, other.branch.end) {
			middle = max(low, high-chunkFrames) // most often one log just goes on from the other
		}
		a, _, err := h.table(linkChunks).floor(ctx, middle)
		if err != nil {
			return 0, err
		}
		b, _, err := other.table(linkChunks).floor(ctx, middle)
		if err != nil {
			return 0, err
		}
		if a == b {
			shared, low = middle, middle+1
		} else {
			high = min(a.frame, middle) - 1
		}
	}
	for ; shared < end; shared++ {
		a, err := h.row(ctx, shared+1)
		if err != nil {
			return 0, err
		}
		b, err := other.row(ctx, shared+1)
		if err != nil || !a.equal(&b) {
			return shared, err
		}
	}
	return shared, nil
}
