package asking

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// A Trace is watches that have been checked, and can be written out once.
type Trace struct {
	frames
	trace *query.Trace
	names []string // of the watches
	meter notify.Meter
}

// namedWatch matches NAME=EXPR. An = in quotes, or that is part of a comparison, does not end a name.
var namedWatch = regexp.MustCompile("^([^\"'`]*?[^=<>!\"'`])=([^=].*)$")

// NewTrace checks watches, each [NAME=]EXPR, against the frames of a SPEC. The caller closes it.
func NewTrace(ctx context.Context, s *replay.Store, wanted spec.Spec, watches []string, o Options, l notify.Listener) (_ *Trace, err error) {
	t := &Trace{}
	t.frames, err = findFrames(ctx, s, wanted, o)
	if err != nil {
		return nil, err
	}
	var expressions []string
	for _, watch := range watches {
		name, expression := watch, watch
		if parts := namedWatch.FindStringSubmatch(watch); parts != nil {
			name, expression = parts[1], parts[2]
		}
		name = strings.TrimSpace(name)
		if slices.Contains(t.header(), name) {
			return nil, fault.Usagef("two columns would be named %q; name one with --watch NAME=EXPR", name)
		}
		t.names, expressions = append(t.names, name), append(expressions, expression)
	}
	t.meter = l.Begin("tracing", notify.Frames)
	t.trace, err = query.NewTrace(ctx, s, t.ranges, expressions, t.queryOptions(o, l, t.meter))
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close ends the report of progress.
func (t *Trace) Close() { t.meter.Stop() }

func (t *Trace) header() []string {
	if t.ofTree {
		return slices.Concat([]string{"branch", "frame"}, t.names)
	}
	return slices.Concat([]string{"frame"}, t.names)
}

// cell returns a result as CSV and JSON both have it, or "" for none.
func (t *Trace) cell(watch int, v float64) string {
	switch {
	case t.trace.IsCondition[watch]:
		return strconv.FormatBool(v == 1)
	case math.IsNaN(v) || math.IsInf(v, 0):
		return ""
	}
	return FormatNumber(v)
}

// FormatNumber returns the shortest text that reads back as v, with an exponent only if it is far from 1.
func FormatNumber(v float64) string {
	if v == 0 {
		return "0" // and not -0
	}
	if size := math.Abs(v); size < 1e-6 || size >= 1e21 {
		return strconv.FormatFloat(v, 'e', -1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// asText keeps a spreadsheet from taking a name for a formula.
func asText(name string) string {
	if name != "" && strings.ContainsRune("=+-@\t\r", rune(name[0])) {
		return "'" + name
	}
	return name
}

// WriteCSV writes a header, and a row for each frame. A result that a frame lacks is empty.
func (t *Trace) WriteCSV(ctx context.Context, out io.Writer) error {
	w, record := csv.NewWriter(out), t.header()
	for i, name := range record {
		record[i] = asText(name)
	}
	header := slices.Clone(record) // written with the first row, so that an early failure prints nothing
	err := t.trace.Run(ctx, func(branch replay.Name, frame replay.Frame, results []float64) error {
		if header != nil {
			_ = w.Write(header) // the next write reports a failure
			header = nil
		}
		record = record[:0]
		if t.ofTree {
			record = append(record, asText(branch.Branch))
		}
		record = append(record, strconv.FormatInt(int64(frame), 10))
		for i, v := range results {
			record = append(record, t.cell(i, v))
		}
		return w.Write(record)
	})
	if header != nil && err == nil {
		_ = w.Write(header)
	}
	w.Flush()
	return errors.Join(err, w.Error())
}

// WriteJSON writes an array with an object for each frame. It is whole even after an error.
func (t *Trace) WriteJSON(ctx context.Context, out io.Writer) error {
	var keys [][]byte
	for _, name := range t.names {
		key, _ := json.Marshal(name) // strings always encode
		keys = append(keys, key)
	}
	if _, err := io.WriteString(out, "["); err != nil {
		return err
	}
	var line []byte
	separator := "\n"
	err := t.trace.Run(ctx, func(branch replay.Name, frame replay.Frame, results []float64) error {
		line = strconv.AppendInt(append(append(line[:0], separator...), `{"frame":`...), int64(frame), 10)
		if t.ofTree {
			name, _ := json.Marshal(branch.Branch)
			line = append(append(line, `,"branch":`...), name...)
		}
		for i, v := range results {
			cell := t.cell(i, v)
			if cell == "" {
				cell = "null"
			}
			line = append(append(append(append(line, ','), keys[i]...), ':'), cell...)
		}
		line, separator = append(line, '}'), ",\n"
		_, err := out.Write(line)
		return err
	})
	_, endErr := io.WriteString(out, "\n]\n")
	return errors.Join(err, endErr)
}
