package replay

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/reel/reel/replay/internal/schema"
)

// An EditDraft is a branch with edits that were made one after another, as in an editor:
// each counts entries as those before it have left them. The zero EditDraft has no edits,
// and fits any branch. A draft is in memory only and never changes, so an older one
// serves as an undo, and it is safe for concurrent use.
//
// Its methods take a History of the branch, and fail with ErrNotFound for that of another.
type EditDraft struct {
	branch    schema.Identity
	branchEnd Frame // as it was at the first edit
	stretches []draftStretch
}

// A draftStretch is entries in a row that come from one place. After 3 entries are put
// before entry 10 of 20, the stretches {first, count, source} are {1, 9, 1}, {10, 3, 0}
// and {13, 11, 10}.
type draftStretch struct {
	first, count Frame
	source       Frame // the branch's entry that first was, or 0 for inserted ones
	edited       bool  // input stands in for the branch's
	input        []byte
}

func (s draftStretch) last() Frame { return s.first + s.count - 1 }

// cut returns the part of s from one entry to another, which has no entries if they miss it.
func (s draftStretch) cut(first, last Frame) draftStretch {
	first, last = max(first, s.first), min(last, s.last())
	if s.source > 0 {
		s.source += first - s.first
	}
	s.first, s.count = first, max(0, last-first+1)
	return s
}

// goesOnAs reports whether next has the entries that s would have if it were longer by so many.
func (s draftStretch) goesOnAs(next draftStretch, by Frame) bool {
	follows := s.source == 0 && next.source == 0 || s.source > 0 && next.source == s.source+by
	return follows && s.edited == next.edited && bytes.Equal(s.input, next.input)
}

// Edited reports whether the draft differs from its branch.
func (d EditDraft) Edited() bool { return d.branch != schema.Identity{} }

// Len returns the draft's last frame.
func (d EditDraft) Len(h *History) Frame {
	switch {
	case !d.Edited():
		return h.end
	case len(d.stretches) == 0:
		return 0
	}
	return d.stretches[len(d.stretches)-1].last()
}

// Fork returns the last frame that the draft shares with its branch.
func (d EditDraft) Fork(h *History) Frame { return d.sharedWith(EditDraft{}, h) }

// sharedWith returns the last frame up to which two drafts have the same entries.
func (d EditDraft) sharedWith(other EditDraft, h *History) (shared Frame) {
	theirs := other.on(h).stretches
	for i, s := range d.on(h).stretches {
		if i == len(theirs) || !s.goesOnAs(theirs[i], 0) {
			break
		}
		shared += min(s.count, theirs[i].count)
		if s.count != theirs[i].count {
			break
		}
	}
	return shared
}

// on returns the draft with its stretches spelt out, as the zero one does not have them.
func (d EditDraft) on(h *History) EditDraft {
	if !d.Edited() {
		d = EditDraft{branch: h.branch.Identity, branchEnd: h.end}
		d.add(draftStretch{count: h.end, source: 1})
	}
	return d
}

// add puts entries at the end, in the last stretch if they go on from it.
func (d *EditDraft) add(s draftStretch) {
	s.first = 1
	if n := len(d.stretches); n > 0 {
		last := &d.stretches[n-1]
		if last.goesOnAs(s, last.count) {
			last.count += s.count
			return
		}
		s.first = last.last() + 1
	}
	if s.count > 0 {
		d.stretches = append(d.stretches, s)
	}
}

func (d EditDraft) requireFit(h *History) error {
	if d.Edited() && (d.branch != h.branch.Identity || d.branchEnd > h.end) {
		return fmt.Errorf("the branch that the draft was made of is no longer %s: %w", h.branch.name, ErrNotFound)
	}
	return nil
}

// With returns the draft after some more edits, which are made in turn. It fails with ErrBadEdit
// for a splice, or an edit that lies outside. An entry that gets its old input back is not edited.
func (d EditDraft) With(ctx context.Context, h *History, edits ...Edit) (EditDraft, error) {
	if err := cmp.Or(h.requireForkable(0), d.requireFit(h)); err != nil {
		return EditDraft{}, err
	}
	d = d.on(h)
	for _, e := range edits {
		var err error
		d, err = d.with(ctx, h, e)
		if err != nil {
			return EditDraft{}, err
		}
	}
	if d.Fork(h) == d.branchEnd && d.Len(h) == d.branchEnd {
		return EditDraft{}, nil
	}
	return d, (&EditPlan{fork: d.Fork(h), end: d.Len(h)}).requireWithinLimit()
}

func (d EditDraft) with(ctx context.Context, h *History, e Edit) (EditDraft, error) {
	end := d.Len(h)
	if e.kind == editSplice {
		return d, fmt.Errorf("%w: a draft takes no splice", ErrBadEdit)
	}
	if err := e.check(h, end); err != nil {
		return d, err
	}
	next := EditDraft{branch: d.branch, branchEnd: d.branchEnd}
	for _, s := range d.stretches {
		next.add(s.cut(1, e.first-1))
	}
	switch e.kind {
	case editInsert:
		next.add(draftStretch{count: e.count, edited: true, input: e.input})
	case editSet:
		for _, s := range d.stretches {
			if err := next.addWithInput(ctx, h, s.cut(e.first, e.last), e.input); err != nil {
				return d, err
			}
		}
	case editDelete, editSplice:
	}
	for _, s := range d.stretches {
		next.add(s.cut(e.last+1, end))
	}
	return next, nil
}

// addWithInput adds the entries of s with another input.
func (d *EditDraft) addWithInput(ctx context.Context, h *History, s draftStretch, input []byte) error {
	if s.source == 0 {
		d.add(draftStretch{count: s.count, edited: true, input: input})
		return nil
	}
	for source := s.source; source < s.source+s.count; source++ {
		l, err := h.Entry(ctx, source)
		if err != nil {
			return err
		}
		if bytes.Equal(l.Input, input) {
			d.add(draftStretch{count: 1, source: source})
		} else {
			d.add(draftStretch{count: 1, source: source, edited: true, input: input})
		}
	}
	return nil
}

// Entry returns the entry that leads to a frame of the draft, and whether it was inserted or
// given another input. Its byte slices must not be changed.
func (d EditDraft) Entry(ctx context.Context, h *History, frame Frame) (e Entry, edited bool, err error) {
	if err := d.requireFit(h); err != nil {
		return e, false, err
	}
	s := draftStretch{source: frame}
	if d.Edited() {
		i, _ := slices.BinarySearchFunc(d.stretches, frame, func(s draftStretch, frame Frame) int { return cmp.Compare(s.last(), frame) })
		if frame < 1 || i == len(d.stretches) {
			return e, false, fmt.Errorf("entry %d of a draft that has %d: %w", frame, d.Len(h), ErrNotFound)
		}
		s = d.stretches[i].cut(frame, frame)
	}
	if s.source > 0 || !s.edited {
		var l Logged
		l, err = h.Entry(ctx, s.source)
		e = l.Entry
	}
	if s.edited {
		e.Input = s.input
	}
	return e, s.edited, err
}

// Plan returns the plan that records the draft, as [History.PlanEdits] would for the same changes.
func (d EditDraft) Plan(h *History) (*EditPlan, error) {
	if err := cmp.Or(h.requireForkable(0), d.requireFit(h)); err != nil {
		return nil, err
	}
	fork := d.Fork(h)
	p := &EditPlan{history: h, future: h.future, fork: fork, end: fork}
	for _, s := range d.stretches {
		switch s = s.cut(fork+1, s.last()); {
		case s.source == 0:
			p.add(s.count, passageOfInputs(repeated(s.input, s.count), 0))
		case s.edited:
			p.add(s.count, h.passage(s.source, s.source+s.count-1, &s.input))
		default:
			p.add(s.count, h.passage(s.source, s.source+s.count-1, nil))
		}
	}
	return p, nil
}
