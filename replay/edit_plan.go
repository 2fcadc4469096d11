package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
)

// ErrBadEdit means that edits overlap, or do not fit the branch.
var ErrBadEdit = errors.New("bad edit")

// An Edit is one change to the entries of a branch. It counts them as the branch has
// them, whatever other edits go with it. It never changes, and may be used more than once.
type Edit struct {
	kind        editKind
	first, last Frame // the entries that it replaces; none if last is before first
	count       Frame // of inserted entries
	input       []byte
	other       *History
	otherFrame  Frame
}

type editKind int

const (
	editSet editKind = iota + 1
	editInsert
	editDelete
	editSplice
)

// SetInput gives the entries from first to last another input. They keep all else.
func SetInput(first, last Frame, input []byte) Edit {
	return Edit{kind: editSet, first: first, last: last, input: bytes.Clone(input)}
}

// InsertEntries puts count entries with that input before an entry, which may be the one after the last.
func InsertEntries(before, count Frame, input []byte) Edit {
	return Edit{kind: editInsert, first: before, last: before - 1, count: count, input: bytes.Clone(input)}
}

// DeleteEntries takes out the entries from first to last.
func DeleteEntries(first, last Frame) Edit { return Edit{kind: editDelete, first: first, last: last} }

// Splice replaces all that comes after a frame with all that comes after otherFrame in
// other, which may be any branch of any store, the edited one included.
func Splice(after Frame, other *History, otherFrame Frame) Edit {
	return Edit{kind: editSplice, first: after + 1, last: math.MaxInt64, other: other, otherFrame: otherFrame}
}

// String describes the edit, as in "deleting entries 5 to 9".
func (e Edit) String() string {
	entries := fmt.Sprintf("entries %d to %d", e.first, e.last)
	if e.first == e.last {
		entries = fmt.Sprint("entry ", e.first)
	}
	switch e.kind {
	case editSet:
		return "setting " + entries
	case editInsert:
		return fmt.Sprintf("inserting %d before entry %d", e.count, e.first)
	case editDelete:
		return "deleting " + entries
	case editSplice:
		return fmt.Sprint("splicing after frame ", e.first-1)
	}
	return "an empty edit"
}

// check tests the edit by itself, in a branch that is taken to end at a frame.
func (e Edit) check(h *History, end Frame) error {
	replaces := e.kind == editSet || e.kind == editDelete
	var why string
	switch {
	case e.kind == 0:
		why = "does nothing"
	case replaces && e.last < e.first:
		why = "runs backwards"
	case replaces && e.last > end || e.first > end+1:
		why = fmt.Sprintf("goes past the end of %s, which is frame %d", h.branch.name, end)
	case e.first < 1:
		why = "is before the start: the first entry is 1, which leads from frame 0 to frame 1"
	case e.kind == editInsert && (e.count < 1 || e.count > maxStaged):
		why = fmt.Sprintf("needs a count from 1 to %d", maxStaged)
	case len(e.input) > MaxEntry:
		why = "has an input past the limit of 16 MiB"
	case e.kind == editSplice:
		why = e.unfitSplice(&h.header.Header)
	}
	if why != "" {
		return fmt.Errorf("%w: %v %s", ErrBadEdit, e, why)
	}
	return nil
}

// unfitSplice says why the other branch's entries cannot follow on a machine, if they cannot.
func (e Edit) unfitSplice(head *Header) string {
	if e.other == nil {
		return "has no branch to go on with"
	}
	name, ours, theirs := e.other.branch.name, head.Machine, e.other.header.Machine
	switch {
	case e.other.header.NoLog:
		return fmt.Sprintf("needs the entries of %s, and %v", name, ErrNoLog)
	case e.otherFrame < 0 || e.otherFrame > e.other.end:
		return fmt.Sprintf("goes on from frame %d of %s, which has frames 0 to %d", e.otherFrame, name, e.other.end)
	case ours.InputFormat != theirs.InputFormat || ours.System != theirs.System:
		return fmt.Sprintf("takes inputs from %s, which are for %s and not for %s", name, cmp.Or(theirs.System, theirs.Name), cmp.Or(ours.System, ours.Name))
	}
	return ""
}

// An EditPlan is the log of an edited branch, checked and not yet played. Making one needs
// no machine and writes nothing. It reads through the Histories that it was made from,
// so it is not safe for concurrent use with them.
type EditPlan struct {
	history   *History
	future    int // of history
	fork, end Frame
	// passages hold the entries after the fork, in order. Each may be read more than once.
	passages []passage
}

type passage func(ctx context.Context) iter.Seq2[Entry, error]

// PlanEdits works out what edits make of the branch up to a frame, which is usually Len.
// Their order does not matter. It fails with ErrBadEdit if any overlap or lie outside.
//
// The entries that stay keep their writes, decisions and human inputs. Those after the first
// change lose their values, which were about other frames.
func (h *History) PlanEdits(end Frame, edits ...Edit) (*EditPlan, error) {
	if err := h.requireForkable(end); err != nil {
		return nil, err
	}
	edits = slices.SortedFunc(slices.Values(edits), func(a, b Edit) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.last, b.last))
	})
	if err := h.checkEdits(end, edits); err != nil {
		return nil, err
	}
	done := end // the last of the branch's entries that has been dealt with
	if len(edits) > 0 {
		done = edits[0].first - 1
	}
	p := &EditPlan{history: h, future: h.future, fork: done, end: done}
	for _, e := range edits {
		p.add(e.first-1-done, h.passage(done+1, e.first-1, nil))
		switch e.kind {
		case editSet:
			p.add(e.last-e.first+1, h.passage(e.first, e.last, &e.input))
		case editInsert:
			p.add(e.count, passageOfInputs(repeated(e.input, e.count), 0))
		case editSplice:
			p.add(e.other.end-e.otherFrame, e.other.passage(e.otherFrame+1, e.other.end, nil))
		case editDelete:
		}
		done = min(e.last, end)
	}
	p.add(end-done, h.passage(done+1, end, nil))
	if err := p.requireWithinLimit(); err != nil {
		return nil, err
	}
	return p, nil
}

// checkEdits takes edits that are in order.
func (h *History) checkEdits(end Frame, edits []Edit) error {
	for i, e := range edits {
		if err := e.check(h, end); err != nil {
			return err
		}
		if i == 0 {
			continue
		}
		before := edits[i-1]
		samePlace := before.first == e.first && before.last == e.last // as two insertions may be
		if e.first <= before.last || samePlace {
			return fmt.Errorf("%w: %v overlaps %v; each counts entries as the branch has them now", ErrBadEdit, before, e)
		}
	}
	return nil
}

// PlanInputs works out the branch that has these inputs from frame 0 on, and no writes to
// RAM. It shares frames with h up to where the two part. Inputs is read more than once, and
// may use a buffer again.
func (h *History) PlanInputs(ctx context.Context, inputs iter.Seq[[]byte]) (*EditPlan, error) {
	if err := h.requireForkable(0); err != nil {
		return nil, err
	}
	p := &EditPlan{history: h, future: h.future}
	for input := range inputs {
		if p.fork == p.end && p.end < h.end {
			l, err := h.Entry(ctx, p.end+1)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			if bytes.Equal(l.Input, input) && len(l.Writes) == 0 {
				p.fork++
			}
		}
		p.end++
		if err := p.requireWithinLimit(); err != nil {
			return nil, err
		}
	}
	p.passages = []passage{passageOfInputs(inputs, p.fork)}
	return p, nil
}

func (p *EditPlan) add(count Frame, entries passage) {
	p.end, p.passages = p.end+count, append(p.passages, entries)
}

func (p *EditPlan) requireWithinLimit() error {
	if p.end-p.fork > maxStaged {
		return fmt.Errorf("%w: more than the limit of %d frames would follow the first change", ErrBadEdit, maxStaged)
	}
	return nil
}

// Fork returns the last frame that the edited branch shares with the old one.
func (p *EditPlan) Fork() Frame { return p.fork }

// Len returns the edited branch's last frame.
func (p *EditPlan) Len() Frame { return p.end }

// Entries yields the edited branch's entries after Fork. An error ends them. Their byte
// slices must not be changed, and are good until the next is yielded.
func (p *EditPlan) Entries(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, entries := range p.passages {
			for e, err := range entries(ctx) {
				err = cmp.Or(err, ctx.Err())
				if !yield(e, err) || err != nil {
					return
				}
			}
		}
	}
}

// passage returns the entries from first to last, with another input unless that is nil.
func (h *History) passage(first, last Frame, input *[]byte) passage {
	future := h.future
	return func(ctx context.Context) iter.Seq2[Entry, error] {
		return func(yield func(Entry, error) bool) {
			for frame := first; frame <= last; frame++ {
				l, err := h.Entry(ctx, frame)
				if h.future != future {
					err = h.replacedError()
				}
				if input != nil {
					l.Input = *input
				}
				if !yield(l.Entry, err) {
					return
				}
			}
		}
	}
}

// passageOfInputs returns an entry for each input but the first few.
func passageOfInputs(inputs iter.Seq[[]byte], skip Frame) passage {
	return func(context.Context) iter.Seq2[Entry, error] {
		return func(yield func(Entry, error) bool) {
			var seen Frame
			for input := range inputs {
				seen++
				if seen > skip && !yield(Entry{Input: input}, nil) {
					return
				}
			}
		}
	}
}

func repeated(input []byte, count Frame) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for range count {
			if !yield(input) {
				return
			}
		}
	}
}
