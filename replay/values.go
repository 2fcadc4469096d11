package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/valuepage"
)

// The limits of [Entry.Values].
const (
	MaxValues    = valuepage.MaxNames // the names that one Recorder may use
	MaxValueName = 64                 // bytes
)

// A Total sums up one named value over all the frames of a branch that have it, those
// that it shares with its ancestors included.
type Total struct {
	Sum, Last, Min, Max float64
}

// Totals returns the total of each value that the branch has, or nil. It reads nothing.
func (h *History) Totals() map[string]Total {
	totals := h.branch.Totals
	for sheet := range sheetsOf(nil, totals, h.unsealedValues(h.branch.End, h.end)) {
		totals = sheet.Totals()
	}
	if len(totals) == 0 {
		return nil
	}
	byName := make(map[string]Total, len(totals))
	for _, t := range totals {
		byName[t.Name] = Total{t.Sum, t.Last, t.Min, t.Max}
	}
	return byName
}

// Values returns the named value at each frame from one to another, both included,
// with NaN where a frame has none. It needs no machine.
func (h *History) Values(ctx context.Context, name string, from, to Frame) ([]float64, error) {
	for _, frame := range []Frame{from, to} {
		if frame < 0 || frame > h.end {
			return nil, h.outside(frame)
		}
	}
	values := make([]float64, 0, max(0, to-from+1))
	for span, err := range h.valueSpans(ctx, from, to) {
		var more []float64
		if err == nil {
			more, err = span.Values(ctx, name)
		}
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	return values, nil
}

// A valueSpan is a [replaybridge.ValueSpan].
type valueSpan struct {
	from, to Frame // both included

	history *History
	page    *valuePage // nil where there are no values
	bulk    []byte     // once it has been read
}

func (s *valueSpan) Frames() (from, to int64) { return int64(s.from), int64(s.to) }

func (s *valueSpan) Bounds(name string) (least, most float64, gaps bool) {
	c := s.column(name)
	if c == nil {
		return math.NaN(), math.NaN(), true
	}
	return c.Min, c.Max, c.Gaps
}

func (s *valueSpan) column(name string) *valuepage.Column {
	if s.page == nil {
		return nil
	}
	return s.page.Column(name)
}

func (s *valueSpan) Values(ctx context.Context, name string) (values []float64, err error) {
	c, h := s.column(name), s.history
	if c == nil {
		return slices.Repeat([]float64{math.NaN()}, int(s.to-s.from+1)), nil
	}
	if c.InBulk() && s.bulk == nil {
		was := h.branch.object
		s.bulk, err = schema.ReadBlob(ctx, h.get, s.page.Bulk)
		// A branch that has grown leaves its last page behind for collection.
		if errors.Is(err, objects.ErrMissing) && !h.frozen && h.Refresh(ctx) == nil && h.branch.object != was {
			return h.Values(ctx, name, s.from, s.to)
		}
	}
	if err == nil {
		values, err = s.page.Read(c, s.bulk)
	}
	if err != nil {
		return nil, fmt.Errorf("read the values of %s at frame %d: %w", h.branch.name, s.from, err)
	}
	return values[s.from-s.page.First : s.to-s.page.First+1], nil
}

// valueSpans yields spans of up to 4,096 frames, which together are the frames from one to another.
func (h *History) valueSpans(ctx context.Context, from, to Frame) iter.Seq2[*valueSpan, error] {
	return func(yield func(*valueSpan, error) bool) {
		to = min(to, h.end)
		next, future, stopped := max(from, 0), h.future, false
		// yieldUpTo yields the frames from next to last, as those of a page or of none.
		yieldUpTo := func(last Frame, p *valuePage, bulk []byte) {
			for last = min(last, to); next <= last && !stopped; {
				span := &valueSpan{from: next, to: min(last, next+valuepage.Frames-1), history: h, page: p, bulk: bulk}
				next, stopped = span.to+1, !yield(span, nil)
			}
		}
		_, err := retryIfCollected(ctx, h, func() (struct{}, error) {
			return struct{}{}, h.eachValuePage(ctx, next, func(p *valuePage, bulk []byte) bool {
				if h.future == future {
					yieldUpTo(p.First-1, nil, nil)
					yieldUpTo(p.Last, p, bulk)
				}
				return next <= to && !stopped && h.future == future
			})
		})
		if h.future != future {
			err = h.replacedError()
		}
		if err == nil {
			yieldUpTo(to, nil, nil)
		} else if !stopped {
			yield(nil, fmt.Errorf("read the values of %s at frame %d: %w", h.branch.name, next, err))
		}
	}
}

// eachValuePage visits the pages in order, from the last that starts at or before a frame, until
// visit returns false. Those of the journals are made here, and come with their bulk.
func (h *History) eachValuePage(ctx context.Context, from Frame, visit func(p *valuePage, bulk []byte) bool) error {
	t, unsealed := h.table(valuesRole), h.unsealedValues(h.branch.End, h.end)
	first, _, err := t.Floor(ctx, from)
	if err != nil {
		return err
	}
	for s, err := range t.From(ctx, first.Frame) {
		var p *valuePage
		if err == nil {
			p, err = readValuePage(ctx, h.get, s)
		}
		if err != nil || !visit(p, nil) {
			return err
		}
	}
	for sheet := range sheetsOf(nil, nil, unsealed) {
		if sheet.Last >= from && !visit(sheet.Page(nil)) {
			break
		}
	}
	return nil
}

// unsealedValues returns the rows of values that h's journals have after one frame, up to another.
func (h *History) unsealedValues(after, upTo Frame) (rows []valueRow) {
	for _, g := range h.tail {
		for _, row := range g.Values {
			if row.Frame > after && row.Frame <= upTo {
				rows, after = append(rows, row), row.Frame
			}
		}
	}
	return rows
}

// valueNames are those that a Recorder has used.
type valueNames map[string]bool

// appendRow checks an entry's values, and appends them as a journal holds them.
func (used *valueNames) appendRow(dst []byte, values map[string]float64) ([]byte, error) {
	var fresh []string
	for name, v := range values {
		if !(*used)[name] {
			unprintable := strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
			if name == "" || len(name) > MaxValueName || !utf8.ValidString(name) || unprintable {
				return nil, fmt.Errorf("%.80q cannot name a value: a name is 1 to %d bytes of printable text", name, MaxValueName)
			}
			fresh = append(fresh, name)
		}
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("the value %q is %v; a value is a finite number, so leave out one that is not known", name, v)
		}
		dst = valuepage.AppendValue(dst, name, v)
	}
	if len(*used)+len(fresh) > MaxValues {
		return nil, fmt.Errorf("the value %q is past the limit of %d names", slices.Max(fresh), MaxValues)
	}
	for _, name := range fresh {
		if *used == nil {
			*used = valueNames{}
		}
		(*used)[name] = true
	}
	return dst, nil
}
