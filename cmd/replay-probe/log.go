package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/inspect"
)

func init() { register(groupPlay, logCommand) }

func logCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log SPEC",
		Short: "Show the inputs, writes and decisions of each frame",
		Long: `Show the entries of a branch up to SPEC's frame. Entry N is what took frame N-1
to frame N. It needs no machine.

Imported save states have no entries. --states lists them by name, with their times and frames.`,
		Example: `  replay-probe log pong --from 500 --to 520
  replay-probe log pong/retry --from -1m --decisions --json
  replay-probe log slots --states`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	var o inspect.LogOptions
	cmd.Flags().Var(&o.From, "from", "the first entry to show")
	cmd.Flags().Var(&o.To, "to", "the last entry to show")
	cmd.Flags().BoolVar(&o.OnlyDecisions, "decisions", false, "show only the entries that have decisions")
	states := cmd.Flags().Bool("states", false, "list the save states by name instead, with their times")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *states && o.OnlyDecisions {
			return fault.Usagef("states have no decisions: give --states or --decisions")
		}
		at, err := a.opener().OpenSpec(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer at.Store.Close()
		if *states {
			return a.logStates(cmd.Context(), at, o)
		}
		entries, err := inspect.Log(cmd.Context(), at, o)
		if err != nil {
			return err
		}
		return a.streamLog(entries)
	}
	return cmd
}

// streamLog prints entries as it reads them. Even after an error the JSON is whole.
func (a *app) streamLog(entries iter.Seq2[inspect.Entry, error]) (err error) {
	w := a.results()
	fmt.Fprint(w, when(a.json, "["))
	defer func() {
		fmt.Fprint(w, when(a.json, "\n]\n"))
		err = errors.Join(err, w.Flush())
	}()
	separator := "\n"
	for entry, err := range entries {
		switch {
		case err != nil:
			return err
		case a.json:
			line, _ := json.Marshal(entry) // it has only strings and numbers
			fmt.Fprintf(w, "%s%s", separator, line)
			separator = ",\n"
		default:
			writeEntry(w, entry)
		}
	}
	return nil
}

func writeEntry(w io.Writer, e inspect.Entry) {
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
