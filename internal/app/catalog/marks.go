package catalog

import (
	"context"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// A Mark is a named frame of a branch.
type Mark struct {
	Name  string       `json:"name"`
	Frame replay.Frame `json:"frame"`
	Note  string       `json:"note"`
}

// Marks returns the marks of a branch up to a moment, in the order of their frames.
func Marks(at spec.Moment) []Mark {
	marks := []Mark{}
	for _, m := range at.History.Marks() {
		if m.Frame <= at.Frame {
			marks = append(marks, Mark(m))
		}
	}
	return marks
}

// SetMark durably names a moment, and returns all the marks of its branch. A mark that has
// the name already is moved there, and keeps its note if note is nil.
func SetMark(ctx context.Context, at spec.Moment, name string, note *string) ([]Mark, error) {
	m, _ := at.History.Mark(name)
	m.Name, m.Frame = name, at.Frame
	if note != nil {
		m.Note = *note
	}
	if err := at.Store.SetMark(ctx, at.History.Name(), m); err != nil {
		return nil, err
	}
	return marksNow(ctx, at)
}

// RemoveMark durably takes a mark from a moment's branch, and returns those that are left.
func RemoveMark(ctx context.Context, at spec.Moment, name string) ([]Mark, error) {
	_, ok := at.History.Mark(name)
	if !ok {
		return nil, fault.Errorf(fault.Failed, "%s has no mark %q; 'mark %[1]s' lists them", at.History.Name(), name)
	}
	if err := at.Store.RemoveMark(ctx, at.History.Name(), name); err != nil {
		return nil, err
	}
	return marksNow(ctx, at)
}

func marksNow(ctx context.Context, at spec.Moment) ([]Mark, error) {
	end, err := spec.Spec{Name: at.History.Name()}.Find(ctx, at.Store)
	if err != nil {
		return nil, err
	}
	return Marks(end), nil
}
