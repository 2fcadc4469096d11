package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, diffCommand) }

type diffResult struct {
	A      diffSide     `json:"a"`
	B      diffSide     `json:"b"`
	Frames replay.Frame `json:"frames"`
	// Same says that they have one length, and differ in neither input nor state.
	Same    bool          `json:"same"`
	InputAt *replay.Frame `json:"input_at"`
	StateAt *replay.Frame `json:"state_at"`
	Unlike  bool          `json:"unlike_machines"`
	RAM     []diffRange   `json:"ram"`
}

type diffSide struct {
	Name   string       `json:"name"`
	Frames replay.Frame `json:"frames"`
	Input  string       `json:"input,omitempty"` // at input_at
}

type diffRange struct {
	Region  string `json:"region"`
	Offset  int    `json:"offset"`
	Address uint64 `json:"address"`
	Size    int    `json:"size"`
	A       string `json:"a"`
	B       string `json:"b"`
}

func diffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff SPEC SPEC",
		Short: "Find where two histories part",
		Long: `Print the first frame at which two branches or recordings differ in input (writes
to RAM count), the first at which they differ in state, and the RAM that differs
there. They are compared from frame 0 to the earlier SPEC. A difference is not a
failure: the exit code is 0.`,
		Example: `  replay-probe diff pong pong/retry
  replay-probe diff monday@1m tuesday --json`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeNames(0, 1),
	}
	flags := machineFlags(cmd)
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
		report, err := a.diff(ctx, first, second, flags)
		if err != nil {
			return err
		}
		result := newDiffResult(report, first.Frame == second.Frame)
		if result.A, err = newDiffSide(ctx, first, report.InputAt); err != nil {
			return err
		}
		if result.B, err = newDiffSide(ctx, second, report.InputAt); err != nil {
			return err
		}
		return a.print(result, result.text)
	}
	return cmd
}

// diff falls back on the logs where a machine is not to be had.
func (a *app) diff(ctx context.Context, first, second spec.Moment, flags *machines.Choice) (replay.DiffReport, error) {
	var missing error
	o := replay.DiffOptions{To: new(min(first.Frame, second.Frame)), NewMachine: func(r replay.RecordingInfo) (m emu.Machine, _ error) {
		m, missing = openMachine(flags, r)
		return m, missing
	}}
	report, err := replay.Diff(ctx, first.History, second.History, o)
	if missing != nil && !flags.Given() {
		a.warnf("only the logs are compared, and no RAM: %v", missing)
		o.NewMachine = nil
		return replay.Diff(ctx, first.History, second.History, o)
	}
	if report.Diverged {
		a.warnf("this machine does not replay them as recorded, so only the logs are compared, and no RAM; see verify")
	}
	return report, err
}

func newDiffResult(report replay.DiffReport, sameLength bool) diffResult {
	r := diffResult{Frames: report.Frames, Unlike: report.Unlike, RAM: []diffRange{}}
	if report.InputAt != replay.NoFrame {
		r.InputAt = &report.InputAt
	}
	if report.StateAt != replay.NoFrame {
		r.StateAt = &report.StateAt
	}
	r.Same = sameLength && r.InputAt == nil && r.StateAt == nil
	for _, d := range report.RAM {
		r.RAM = append(r.RAM, diffRange{d.Region, d.Offset, d.Address, len(d.A), hex.EncodeToString(d.A), hex.EncodeToString(d.B)})
	}
	return r
}

func newDiffSide(ctx context.Context, m spec.Moment, inputAt replay.Frame) (diffSide, error) {
	side := diffSide{Name: m.History.Name().String(), Frames: m.Frame}
	if inputAt == replay.NoFrame {
		return side, nil
	}
	l, err := m.History.Entry(ctx, inputAt)
	if err != nil {
		return side, err
	}
	side.Input = "[" + shortHex(hex.EncodeToString(l.Input)) + "]"
	if in, err := pad.Decode(l.Input); err == nil && m.History.Recording().Header.Machine.InputFormat == pad.Format {
		side.Input = in.String()
	}
	if len(l.Writes) > 0 {
		side.Input += ", with " + spec.Count(len(l.Writes), "write") + " to RAM"
	}
	return side, nil
}

func (r diffResult) text(w io.Writer) {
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
			printable(d.Region, ""), d.Offset, d.Address, spec.Count(d.Size, "byte"), shortHex(d.A), shortHex(d.B))
	}
	if r.A.Frames != r.B.Frames {
		fmt.Fprintf(w, "length: %s has %s, and %s has %s\n", r.A.Name, spec.Count(r.A.Frames, "frame"), r.B.Name, spec.Count(r.B.Frames, "frame"))
	}
}

func shortHex(digits string) string {
	if len(digits) > 16 {
		return digits[:16] + "..."
	}
	return digits
}
