package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// Marks are part of a branch's description, which every listing reads, so they are bounded.
const (
	maxMarks    = 1000
	maxMarkNote = 1000 // bytes
)

// A Mark names a frame of a branch. A fork starts with those of its parent's marks that
// are at or before its frame, and a [Sync] merges marks by name: the later change wins.
type Mark struct {
	// Name follows the rules given at [Name], and could not be taken for a
	// frame ("500"), a time ("1m30s") or "end".
	Name  string
	Frame Frame
	Note  string
}

// Marks returns the branch's marks, in the order of their frames and then of their names.
func (h *History) Marks() []Mark {
	var marks []Mark
	for key := range h.branch.Notes.Current {
		m, ok := h.Mark(key.Name)
		if ok && key.Space == schema.SpaceMarks {
			marks = append(marks, m)
		}
	}
	slices.SortFunc(marks, func(a, b Mark) int {
		return cmp.Or(cmp.Compare(a.Frame, b.Frame), strings.Compare(a.Name, b.Name))
	})
	return marks
}

// Mark returns the mark of that name, if the branch has it.
func (h *History) Mark(name string) (Mark, bool) {
	frame, note, ok := schema.ParseMark[Frame](h.branch.Notes.Current[markKey(name)].Value)
	if !ok || frame > h.end { // a recovery may have cut the branch short of it
		return Mark{}, false
	}
	return Mark{name, frame, note}, true
}

func markKey(name string) schema.Key { return schema.Key{Space: schema.SpaceMarks, Name: name} }

// SetMark durably gives a branch a mark, in place of any of the same name. The branch may be
// being recorded. It can have 1,000 marks, each with a note of 1,000 bytes.
func (s *Store) SetMark(ctx context.Context, name Name, m Mark) error {
	switch err := schema.CheckMarkName(m.Name); {
	case err != nil:
		return err
	case len(m.Note) > maxMarkNote:
		return fmt.Errorf("the mark's note has %d bytes, and the limit is %d", len(m.Note), maxMarkNote)
	case !utf8.ValidString(m.Note):
		return errors.New("the mark's note is not UTF-8 text")
	}
	return s.changeMark(ctx, name, m.Name, schema.MarkValue(m.Frame, m.Note), func(h *History) error {
		if m.Frame < 0 || m.Frame > h.end {
			return h.outside(m.Frame)
		}
		_, moved := h.Mark(m.Name)
		if !moved && len(h.Marks()) >= maxMarks {
			return fmt.Errorf("%s has reached the limit of %d marks", h.branch.name, maxMarks)
		}
		return nil
	})
}

// RemoveMark durably takes a mark from a branch, or fails with ErrNotFound. Forks keep theirs.
func (s *Store) RemoveMark(ctx context.Context, name Name, mark string) error {
	return s.changeMark(ctx, name, mark, "", func(h *History) error {
		_, ok := h.Mark(mark)
		if !ok {
			return fmt.Errorf("mark %q of %s: %w", mark, h.branch.name, ErrNotFound)
		}
		return nil
	})
}

// changeMark sets the note of a mark, unless allowed finds fault with the branch as it then is.
func (s *Store) changeMark(ctx context.Context, name Name, mark, value string, allowed func(*History) error) error {
	name, err := name.resolve()
	if err != nil {
		return err
	}
	if err := s.settleBatches(ctx, name.Recording); err != nil {
		return err
	}
	err = s.objects.Update(ctx, s.capPolicy.writeOptions(name.Recording), func(tx *objects.Tx) error {
		return s.commitFrom(ctx, tx, name, func(h *History, _ objects.ID, c *change) error {
			b := h.branch
			if err := allowed(h); err != nil || b.Notes.Current[markKey(mark)].Value == value {
				return err
			}
			b.Written = s.timeAfter(b.Written)
			b.setMark(mark, value, schema.NewAuthor())
			return b.put(ctx, tx, c)
		})
	})
	if err == nil {
		s.capPolicy.tidy(ctx, name.Recording, objects.QuickMerge)
	}
	return err
}

// setMark sets the note of a mark, as part of the write that Written has the time of.
func (b *branch) setMark(mark, value string, author schema.Author) {
	b.Notes.Apply(schema.Change[Frame]{Key: markKey(mark), Value: value, Stamp: schema.Stamp{Author: author, Time: b.Written}})
}
