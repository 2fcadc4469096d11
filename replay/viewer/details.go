package viewer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// A detailsMessage has what the page shows of the open branch alone.
type detailsMessage struct {
	Type     string   `json:"type"`
	Identity string   `json:"identity"`
	Values   []string `json:"values"` // an expression for each
	Marks    []label  `json:"marks"`
	States   []label  `json:"states"`

	written time.Time
}

// A label is a named mark, or an imported state with the name of its file.
type label struct {
	Name  string       `json:"name"`
	Frame replay.Frame `json:"frame"`
	Note  string       `json:"note,omitempty"`
}

// tellDetails sends those of a branch unless they are the ones that were told, and returns them.
func (s *session) tellDetails(ctx context.Context, b *replay.BranchInfo, told detailsMessage) detailsMessage {
	if b == nil || b.Identity == told.Identity && b.Written.Equal(told.written) && len(b.Totals) == len(told.Values) {
		return told
	}
	h, err := s.history(ctx, b.Name.Branch, b.Identity)
	if err != nil {
		return told // the next look finds out what has become of it
	}
	d := detailsMessage{Type: "details", Identity: b.Identity, written: b.Written}
	d.Values = convert(slices.Sorted(maps.Keys(b.Totals)), query.ValueExpression)
	d.Marks = convert(h.Marks(), func(m replay.Mark) label { return label(m) })
	if s.recording.Header.NoLog && s.options.StateNames != nil {
		names, err := s.options.StateNames(ctx, h)
		if err != nil {
			s.send(ctx, problemMessage{Type: "problem", Text: err.Error()})
		}
		for _, frame := range slices.Sorted(maps.Keys(names))[:min(len(names), maxTicks)] {
			d.States = append(d.States, label{Name: names[frame], Frame: frame})
		}
	}
	s.send(ctx, d)
	return d
}
