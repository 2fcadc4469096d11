package inspect

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"iter"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// An Entry is what led to a frame. Input and Human are in the words of an input
// script, or for a machine without a pad in hexadecimal.
type Entry struct {
	Frame     replay.Frame `json:"frame"`
	Input     string       `json:"input"`
	Human     string       `json:"human,omitempty"`
	Writes    []Write      `json:"writes,omitempty"`
	Decisions []Decision   `json:"decisions,omitempty"`
	Keyframe  bool         `json:"keyframe,omitempty"`
}

// A Write is a change to RAM that was made before a step.
type Write struct {
	Region string `json:"region"`
	Offset int    `json:"offset"`
	Data   string `json:"data"` // in hexadecimal
}

// A Decision is a choice that a bot made. Pick is an index in Options.
type Decision struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
	Pick     int      `json:"pick"`
	Note     string   `json:"note"`
}

// LogOptions say which entries to read.
type LogOptions struct {
	// From and To are the first and the last, by default entry 1 and the moment's.
	From, To spec.When
	// OnlyDecisions leaves out the entries that have none.
	OnlyDecisions bool
}

// Log returns entries of a moment's branch, which are read as they are asked for.
// An error ends the sequence. It needs no machine.
func Log(ctx context.Context, at spec.Moment, o LogOptions) (_ iter.Seq2[Entry, error], err error) {
	h := at.History
	header := h.Recording().Header
	if header.NoLog {
		return nil, fmt.Errorf("%s: %w; log --states lists them", h.Name(), replay.ErrNoLog)
	}
	first, last, err := at.Between(o.From, o.To)
	if err != nil {
		return nil, err
	}
	return func(yield func(Entry, error) bool) {
		for frame := max(first, 1); frame <= last; frame++ {
			l, err := h.Entry(ctx, frame)
			err = cmp.Or(err, ctx.Err())
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if o.OnlyDecisions && len(l.Decisions) == 0 {
				continue
			}
			if !yield(entryOf(l, header.Machine.InputFormat), nil) {
				return
			}
		}
	}, nil
}

func entryOf(l replay.Logged, format string) Entry {
	e := Entry{Frame: l.Frame, Input: inputText(l.Input, format), Keyframe: l.Keyframe}
	if len(l.Human) > 0 {
		e.Human = inputText(l.Human, format)
	}
	for _, w := range l.Writes {
		e.Writes = append(e.Writes, Write{w.Region, w.Offset, hex.EncodeToString(w.Data)})
	}
	for _, d := range l.Decisions {
		e.Decisions = append(e.Decisions, Decision{d.Question, append([]string{}, d.Options...), d.Pick, d.Note})
	}
	return e
}

// inputText returns an input in the words of a script, or else in hexadecimal.
func inputText(input []byte, format string) string {
	in, err := pad.Decode(input)
	if err == nil && (format == pad.Format || len(input) == 0) {
		return in.String()
	}
	return "0x" + hex.EncodeToString(input)
}
