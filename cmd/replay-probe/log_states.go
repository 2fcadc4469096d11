package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/inspect"
	"github.com/reel/reel/internal/app/spec"
)

// logStates lists a branch's states, which for imported ones takes the place of a log.
func (a *app) logStates(ctx context.Context, at spec.Moment, o inspect.LogOptions) error {
	first, last, err := at.Between(o.From, o.To)
	if err != nil {
		return err
	}
	states, err := exchange.ListStates(ctx, at.History, exchange.Span{From: first, To: last})
	if err != nil {
		return err
	}
	return a.print(states, func(out io.Writer) {
		w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		for _, s := range states {
			saved := "-"
			if !s.Time.IsZero() {
				saved = s.Time.Format(time.DateTime)
			}
			fmt.Fprintf(w, "%s\t%s\t@%d%s\n", printable(s.Name, ""), saved, s.Frame, when(s.Replaced, " (replaced)"))
		}
		w.Flush()
	})
}
