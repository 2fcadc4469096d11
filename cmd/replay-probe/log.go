package main

import (
	"bufio"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, logCommand) }

type loggedEntry struct {
	Frame     replay.Frame     `json:"frame"`
	Input     string           `json:"input"`
	Human     string           `json:"human,omitempty"`
	Writes    []loggedWrite    `json:"writes,omitempty"`
	Decisions []loggedDecision `json:"decisions,omitempty"`
	Keyframe  bool             `json:"keyframe,omitempty"`
}

type loggedWrite struct {
	Region string `json:"region"`
	Offset int    `json:"offset"`
	Data   string `json:"data"` // in hexadecimal
}

type loggedDecision struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
	Pick     int      `json:"pick"`
	Note     string   `json:"note"`
}

func logCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log SPEC",
		Short: "Show the inputs, writes and decisions of each frame",
		Long: `Show the entries of a branch up to SPEC's frame. Entry N is what took frame N-1
to frame N. It needs no machine.`,
		Example: `  replay-probe log pong --from 500 --to 520
  replay-probe log pong/retry --from -1m --decisions --json`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	var from, to spec.When
	cmd.Flags().Var(&from, "from", "the first entry to show")
	cmd.Flags().Var(&to, "to", "the last entry to show")
	decisions := cmd.Flags().Bool("decisions", false, "show only the entries that have decisions")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		at, err := a.opener().OpenSpec(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer at.Store.Close()
		if at.History.Recording().Header.NoLog {
			return fmt.Errorf("%s: %w", at.History.Name(), replay.ErrNoLog)
		}
		first, last := replay.Frame(0), at.Frame
		if from.Given() {
			first, err = from.In(at.History)
		}
		if to.Given() && err == nil {
			last, err = to.In(at.History)
		}
		if err != nil {
			return err
		}
		if first > last {
			return fault.Usagef("--from is frame %d, which is after the last to show, %d", first, last)
		}
		return a.streamLog(cmd.Context(), at.History, max(first, 1), last, *decisions)
	}
	return cmd
}

// streamLog prints entries as it reads them. Even after an error the JSON is whole.
func (a *app) streamLog(ctx context.Context, h *replay.History, first, last replay.Frame, onlyDecisions bool) (err error) {
	w := bufio.NewWriter(a.stdout)
	fmt.Fprint(w, when(a.json, "["))
	defer func() {
		fmt.Fprint(w, when(a.json, "\n]\n"))
		err = errors.Join(err, w.Flush())
	}()
	format, separator := h.Recording().Header.Machine.InputFormat, "\n"
	for frame := first; frame <= last && err == nil; frame++ {
		var l replay.Logged
		if l, err = h.Entry(ctx, frame); err != nil {
			return err
		}
		switch {
		case onlyDecisions && len(l.Decisions) == 0:
		case a.json:
			line, _ := json.Marshal(entryOf(l, format)) // it has only strings and numbers
			fmt.Fprintf(w, "%s%s", separator, line)
			separator = ",\n"
		default:
			entryOf(l, format).write(w)
		}
		err = ctx.Err()
	}
	return err
}

func entryOf(l replay.Logged, format string) loggedEntry {
	e := loggedEntry{Frame: l.Frame, Input: inputText(l.Input, format), Keyframe: l.Keyframe}
	if len(l.Human) > 0 {
		e.Human = inputText(l.Human, format)
	}
	for _, w := range l.Writes {
		e.Writes = append(e.Writes, loggedWrite{w.Region, w.Offset, hex.EncodeToString(w.Data)})
	}
	for _, d := range l.Decisions {
		e.Decisions = append(e.Decisions, loggedDecision{d.Question, append([]string{}, d.Options...), d.Pick, d.Note})
	}
	return e
}

// inputText returns an input in the words of a script, or else in hexadecimal.
func inputText(input []byte, format string) string {
	if in, err := pad.Decode(input); err == nil && (format == pad.Format || len(input) == 0) {
		return in.String()
	}
	return "0x" + hex.EncodeToString(input)
}

func (e loggedEntry) write(w io.Writer) {
	fmt.Fprintf(w, "%d\t%s%s\n", e.Frame, e.Input, when(e.Human != "", "\t(human: "+e.Human+")"))
	for _, write := range e.Writes {
		fmt.Fprintf(w, "\twrite %s+%#x = %s\n", printable(write.Region, ""), write.Offset, write.Data)
	}
	for _, d := range e.Decisions {
		pick := fmt.Sprint(d.Pick)
		if d.Pick >= 0 && d.Pick < len(d.Options) {
			pick = d.Options[d.Pick]
		}
		fmt.Fprintf(w, "\tdecide %q: %q of %q%s\n", d.Question, pick, d.Options, when(d.Note != "", fmt.Sprintf(", noting %q", d.Note)))
	}
}
