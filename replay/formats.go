package replay

import (
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/valuepage"
)

// The packages under internal/ hold the stored formats. They cannot import
// Frame, so they take it as a type parameter; these are their types with it filled in.
type (
	chunk       = inputlog.Chunk[Frame]
	table       = frametable.Table[Frame]
	slot        = frametable.Slot[Frame]
	segment     = journal.Segment[Frame]
	journals    = journal.Listing[Frame]
	journalLoss = journal.Loss[Frame]
	valuePage   = valuepage.Page[Frame]
	valueRow    = valuepage.Row[Frame]
	valueSheet  = valuepage.Sheet[Frame]
)

// convertAll converts between a public type and its stored twin. It returns nil
// for an empty slice.
func convertAll[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}
