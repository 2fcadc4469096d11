package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/inspect"
	"github.com/reel/reel/internal/app/spec"
)

func init() { register(groupPlay, diffCommand) }

func diffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff SPEC SPEC",
		Short: "Find where two histories part",
		Long: `Print the first frame at which two branches or recordings differ in input (writes
to RAM count), the first at which they differ in state, and the RAM that differs
there; and then where they come together again. They are compared from frame 0 to
the earlier SPEC. A difference is not a failure: the exit code is 0.`,
		Example: `  replay-probe diff pong pong/retry
  replay-probe diff pong pong/retry --ignore 0x10-0x1f,0xf5
  replay-probe diff monday@1m tuesday --json`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeNames(0, 1),
	}
	machine := machineFlags(cmd)
	ignore := cmd.Flags().StringSlice("ignore", nil, "leave out `RAM`: an address, FIRST-LAST, a region, or REGION+FIRST[-LAST]; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		first, err := a.opener().OpenSpec(ctx, args[0])
		if err != nil {
			return err
		}
		defer first.Store.Close()
		second, err := spec.Find(ctx, first.Store, args[1])
		if err != nil {
			return err
		}
		result, err := inspect.Diff(ctx, first, second, inspect.DiffOptions{Machine: *machine, Ignore: *ignore}, a.listener())
		if err != nil {
			return err
		}
		return a.print(result, func(w io.Writer) { writeDiff(w, result) })
	}
	return cmd
}

func writeDiff(w io.Writer, r inspect.DiffResult) {
	const mostRanges = 20
	if r.InputAt == nil {
		fmt.Fprintf(w, "input: the same up to frame %d\n", r.Frames)
	} else {
		fmt.Fprintf(w, "input: first differs at frame %d\n  %s: %s\n  %s: %s\n", *r.InputAt, r.A.Name, r.A.Input, r.B.Name, r.B.Input)
	}
	switch {
	case r.Unlike:
		fmt.Fprintln(w, "state: first differs at frame 0, since the machines are of different kinds")
	case r.StateAt == nil:
		fmt.Fprintf(w, "state: the same up to frame %d\n", r.Frames)
	default:
		fmt.Fprintf(w, "state: first differs at frame %d\n", *r.StateAt)
	}
	for i, d := range r.RAM {
		if i == mostRanges {
			fmt.Fprintf(w, "  and %s, which --json lists\n", spec.Count(len(r.RAM)-i, "more range"))
			break
		}
		fmt.Fprintf(w, "  %s+%#04x (address %#x), %s: %s, against %s\n",
			printable(d.Region, ""), d.Offset, d.Address, spec.Count(d.Size, "byte"), spec.ShortHex(d.A), spec.ShortHex(d.B))
	}
	writeRejoin(w, r)
	if r.A.Frames != r.B.Frames {
		fmt.Fprintf(w, "length: %s has %s, and %s has %s\n", r.A.Name, spec.Count(r.A.Frames, "frame"), r.B.Name, spec.Count(r.B.Frames, "frame"))
	}
}

func writeRejoin(w io.Writer, r inspect.DiffResult) {
	if r.LastInputAt != nil && *r.LastInputAt < r.Frames {
		fmt.Fprintf(w, "input: the same again from frame %d to frame %d\n", *r.LastInputAt+1, r.Frames)
	}
	switch {
	case r.PartAgainAt != nil:
		fmt.Fprintf(w, "state: the same again at frame %d, and differs again at frame %d\n", *r.RejoinAt, *r.PartAgainAt)
	case r.RejoinAt != nil:
		fmt.Fprintf(w, "state: the same again from frame %d to frame %d\n", *r.RejoinAt, r.Frames)
	case r.StateAt != nil && r.Replayed:
		fmt.Fprintf(w, "state: not the same again up to frame %d\n", r.Frames)
	}
}
