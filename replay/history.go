package replay

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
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
	excerpt   excerpt // the one that was read last
	// lastExcerpts are the sealed log's last excerpts, kept so that a refresh can
	// compare with them after they have been collected.
	lastExcerpts []excerpt
	// frozen keeps the History from refreshing itself, for callers that link
	// to what it read.
	frozen bool
	// future counts the refreshes that found other entries in place of the known ones.
	future int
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
	return &History{store: s, get: g, recording: r, header: head, branch: b, end: b.End, frozen: true}
}

// overlay lays the branch's journals over its end, and warns of those that cannot be.
func (h *History) overlay(ctx context.Context, j journals, known []*segment) error {
	warned := slices.ContainsFunc(known, func(g *segment) bool { return g.Damage != nil })
	left, err := h.layJournals(ctx, j, known)
	if left.loss != nil && !warned {
		h.store.warn("%s ends at frame %d because %v", h.branch.name, h.end, describeLoss(left.loss))
	}
	return err
}

// unlaid is what a branch's journals hold that is no part of its History.
type unlaid struct {
	loss    *journalLoss
	foreign []*segment
}

// layJournals lays the branch's journals over its end, and notes whether it is being recorded.
func (h *History) layJournals(ctx context.Context, j journals, known []*segment) (left unlaid, err error) {
	// This comes first, so that a branch said to be idle has all of its frames.
	h.live, err = h.store.isLive(ctx, j.Of(h.branch.Identity))
	if err != nil {
		return left, err
	}
	segments, err := journal.Read(ctx, h.store.live, j.Of(h.branch.Identity), known)
	if err != nil {
		return left, err
	}
	segments, left.foreign, err = h.withoutForeign(ctx, segments)
	if err != nil {
		return left, err
	}
	h.tail, h.end = journal.Following(segments, h.branch.End)
	left.loss = journal.LossAfter(segments, h.end)
	if left.loss != nil && h.live && left.loss.Segments[0].Damage == nil {
		left.loss = nil // the writer has sealed what is in between since the branch was read
	}
	return left, nil
}

// Name returns the branch's name.
func (h *History) Name() Name { return h.branch.name }

// Identity tells the branch from every other of its store, such as a later one of the same
// name. It stays when the branch is renamed, recorded on or synced.
func (h *History) Identity() string { return h.branch.Identity.String() }

// Recording describes the recording that the branch is in.
func (h *History) Recording() RecordingInfo { return h.recording.info(h.header) }

// Len returns the branch's last frame, which is also its number of entries.
func (h *History) Len() Frame { return h.end }

// Live reports whether the branch was being recorded when it was last read.
func (h *History) Live() bool { return h.live }

// Runs returns who played the branch, in the order of their frames.
func (h *History) Runs() []Run {
	return convertAll(h.branch.Runs, func(r schema.Run[Frame]) Run { return Run(r) })
}

// Attachments returns the sorted names of the branch's attachments. A fork
// starts with its parent's.
func (h *History) Attachments() []string { return slices.Sorted(maps.Keys(h.branch.Attachments())) }

// Attachment returns the named attachment.
func (h *History) Attachment(ctx context.Context, name string) ([]byte, error) {
	return retryIfCollected(ctx, h, func() ([]byte, error) {
		id, ok := h.branch.Attachments()[name]
		if !ok {
			return nil, fmt.Errorf("attachment %q of %s: %w", name, h.branch.name, ErrNotFound)
		}
		return schema.ReadBlob(ctx, h.get, id)
	})
}

// Entry returns the entry that leads to a frame, from 1 to Len. Its byte slices
// must not be changed.
func (h *History) Entry(ctx context.Context, frame Frame) (Logged, error) {
	r, err := h.row(ctx, frame)
	if err != nil {
		return Logged{}, err
	}
	return decodeRow(&r, frame)
}

// Entries yields the entries from the one that leads to a frame, to the end.
func (h *History) Entries(ctx context.Context, from Frame) iter.Seq2[Logged, error] {
	return func(yield func(Logged, error) bool) {
		future := h.future
		for frame := max(from, 1); frame <= h.end; frame++ {
			l, err := h.Entry(ctx, frame)
			if h.future != future {
				l, err = Logged{}, h.replacedError()
			}
			if !yield(l, err) || err != nil {
				return
			}
		}
	}
}

func (h *History) row(ctx context.Context, frame Frame) (inputlog.Row, error) {
	if h.excerpt.holds(frame) {
		return h.excerpt.chunk.Row(frame), nil
	}
	if h.header.NoLog {
		return inputlog.Row{}, fmt.Errorf("%s: %w", h.branch.name, ErrNoLog)
	}
	return retryIfCollected(ctx, h, func() (inputlog.Row, error) {
		if frame < 1 || frame > h.end {
			return inputlog.Row{}, h.outside(frame)
		}
		for _, g := range h.tail {
			if frame > h.branch.End && frame <= g.End() {
				return g.Row(frame), nil
			}
		}
		e, err := h.excerptAt(ctx, frame)
		if err != nil {
			return inputlog.Row{}, fmt.Errorf("read the log of %s at frame %d: %w", h.branch.name, frame, err)
		}
		h.excerpt = e
		return e.chunk.Row(frame), nil
	})
}

func (h *History) outside(frame Frame) error {
	if frame > h.end {
		return fmt.Errorf("frame %d is past the end of %s, which is frame %d: %w", frame, h.branch.name, h.end, ErrNotFound)
	}
	return fmt.Errorf("frame %d is before the start of %s: %w", frame, h.branch.name, ErrNotFound)
}

func (h *History) table(r *role) table { return h.store.table(h.get, h.branch, r) }

func (h *History) excerptAt(ctx context.Context, frame Frame) (excerpt, error) {
	return readExcerpt(ctx, h.table(chunkRole), frame, h.branch.End)
}

// sharedWith returns how many entries two logs have in common from their start.
func (h *History) sharedWith(ctx context.Context, other *History) (Frame, error) {
	if h.header.NoLog {
		return h.sharedKeyframes(ctx, other)
	}
	end := min(h.end, other.end)
	sealed := min(h.branch.End, other.branch.End)
	if sealed == end && h.branch.Links[lastChunkRole.link] == other.branch.Links[lastChunkRole.link] {
		return end, nil
	}
	// A chunk's ID covers all before it, so equal chunks can be found by bisection.
	// Equal entries in other chunks, which are within one stretch, are compared after it.
	var shared Frame
	for low, high := Frame(1), sealed; low <= high; {
		middle := high - (high-low)/2
		if shared == 0 && high == sealed {
			middle = max(low, high-inputlog.ChunkFrames) // most often one log just goes on from the other
		}
		a, _, err := h.table(chunkRole).Floor(ctx, middle)
		if err != nil {
			return 0, err
		}
		b, _, err := other.table(chunkRole).Floor(ctx, middle)
		if err != nil {
			return 0, err
		}
		if a == b {
			shared, low = middle, middle+1
		} else {
			high = max(a.Frame, b.Frame) - 1
		}
	}
	for ; shared < end; shared++ {
		a, err := h.row(ctx, shared+1)
		if err != nil {
			return 0, err
		}
		b, err := other.row(ctx, shared+1)
		if err != nil || !a.Equal(&b) {
			return shared, err
		}
	}
	return shared, nil
}
