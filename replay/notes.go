package replay

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
)

// A branch's metadata is kept as notes: see [schema.Notes]. The values that were replaced
// gather in the branch, and then move to a table of blobs, which forks share. Each blob
// is listed at a frame by which all of its values had been replaced.
type (
	notes    = schema.Notes[Frame]
	pastNote = schema.PastNote[Frame]
)

// The most that a branch holds of its past notes, and about the most that a blob does.
const (
	pastInBranch, pastBytesInBranch = 16, 1 << 10
	pastInBlob, pastBytesInBlob     = 128, 64 << 10
)

// Meta returns the branch's metadata. A fork starts with what its parent had at the fork's frame.
func (h *History) Meta() map[string]string {
	b := h.branch
	if len(h.tail) > 0 {
		b = h.noted()
	}
	return b.Notes.Values(schema.SpaceMeta)
}

// noted returns a copy of h's branch with the notes and the takes of its journals, but not their frames.
func (h *History) noted() *branch {
	b := h.branch.clone()
	for _, g := range h.tail {
		// What is before the branch's end has been sealed already.
		if g.Author != schema.Unknown && g.Base() >= b.End {
			b.Authors.Begin(g.Author, g.Base())
		}
		for _, c := range g.Changes {
			if c.Author == schema.Unknown {
				c.Time = b.Written
			}
			if c.Frame >= b.End {
				b.Notes.Apply(c)
			}
		}
	}
	return b
}

func metaChange(name, value string, frame Frame, s schema.Stamp) schema.Change[Frame] {
	return schema.Change[Frame]{Key: schema.Key{Space: schema.SpaceMeta, Name: name}, Value: value, Frame: frame, Stamp: s}
}

// setMeta sets metadata from a frame on, as part of the write that Written has the time of.
func (b *branch) setMeta(meta map[string]string, frame Frame) {
	stamp := schema.Stamp{Author: schema.Maker, Time: b.Written}
	if !b.object.IsZero() {
		stamp.Author = schema.NewAuthor()
	}
	for _, name := range slices.Sorted(maps.Keys(meta)) {
		b.Notes.Apply(metaChange(name, meta[name], frame, stamp))
	}
}

// notesAt returns the notes of a fork at a frame, whose table is h's up to there.
// A key whose value of that time is damaged is left out, with a warning.
func (h *History) notesAt(ctx context.Context, frame Frame) (notes, error) {
	b := h.branch
	if len(h.tail) > 0 {
		b = h.noted()
	}
	if frame == h.end {
		frame = schema.LastFrame // a recovery may have cut the branch short of a note
	}
	r := b.Notes.RewindTo(frame)
	r.KeepMarksUpTo(min(frame, h.end))
	var damage error
	for past, err := range h.pastNotesAfter(ctx, frame) {
		if errors.Is(err, ErrCorrupt) {
			damage = err
			continue
		}
		if err != nil {
			return notes{}, err
		}
		r.Add(past)
		if r.Done() {
			break
		}
	}
	if damage != nil && !r.Done() {
		h.store.warn("a fork of %s at frame %d goes without some of the metadata of that time: %v", b.name, frame, damage)
	}
	return r.Notes, nil
}

// pastNotesAfter yields the blobs of past notes that may hold a value of a frame or of a later one.
// It yields an error for each that cannot be read, and goes on after it if the caller does.
func (h *History) pastNotesAfter(ctx context.Context, frame Frame) iter.Seq2[[]pastNote, error] {
	return func(yield func([]pastNote, error) bool) {
		for s, err := range h.table(pastNotesRole).From(ctx, frame+1) {
			var past []pastNote
			if err == nil {
				past, err = schema.Read(ctx, h.get, s.ID, schema.KindBlob, schema.DecodePastNotes[Frame])
			}
			if !yield(past, err) {
				return
			}
		}
	}
}

// pastNotes cuts the table of past notes, and moves the branch's own there if it has too many.
func (g graft) pastNotes(ctx context.Context, b *branch, r *role) error {
	t := g.store.table(g.get, b, r)
	keep, many := min(g.cut, b.End), pastThatFits(b.Notes.Past, pastInBranch, pastBytesInBranch) < len(b.Notes.Past)
	if !many && (t.Root.IsZero() || keep == b.End) {
		return nil
	}
	last, _, err := t.Floor(ctx, keep)
	if err != nil {
		return err
	}
	b.Notes.SortPast()
	var added []slot
	for past := b.Notes.Past; many && len(past) > 0 && last.Frame < g.end; past = b.Notes.Past {
		n := max(1, pastThatFits(past, pastInBlob, pastBytesInBlob))
		last.Frame = min(max(past[n-1].Until, last.Frame+1), g.end)
		for n < len(past) && past[n].Until <= last.Frame {
			n++
		}
		id, err := g.tx.Put(ctx, schema.EncodePastNotes(past[:n]), pack.Hint{})
		if err != nil {
			return err
		}
		added, b.Notes.Past = append(added, frametable.At(last.Frame, id)), past[n:]
	}
	root, err := t.Splice(ctx, g.tx, r.leafBits, keep, added)
	b.Link(r.link, root)
	return err
}

// pastThatFits returns how many notes from the start of past are within both limits.
func pastThatFits(past []pastNote, count, bytes int) int {
	for i, p := range past {
		bytes -= len(p.Name) + len(p.Value)
		if i == count || bytes < 0 {
			return i
		}
	}
	return len(past)
}
