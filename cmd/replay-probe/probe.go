package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu/external"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/probing"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay/probe"
)

func init() {
	register(groupPlay, probeCommand)
	register(groupHidden, probeChildCommand)
}

const probeChild = "probe-child"

func probeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Test whether a machine replays exactly, and measure it",
		Long: `Test that a machine gives the same run in a second process and after restoring a
snapshot, and measure what recording it costs. One that is not exact exits 3, and
the store, if there is one, then marks new recordings of it as inexact.`,
		Example: `  replay-probe probe --rom efp.nes
  replay-probe probe --rom game.gb --core gambatte --json`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	machine := machineFlags(cmd)
	var o probe.Options
	cmd.Flags().Uint64Var(&o.Seed, "seed", 0, "choose other inputs and trials")
	cmd.Flags().IntVar(&o.Trials, "trials", 300, "restore and replay `N` times")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.Trials < 1 {
			return fault.Usagef("--trials cannot be %d", o.Trials)
		}
		return a.probe(cmd.Context(), *machine, o)
	}
	return cmd
}

func probeChildCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: probeChild, Short: "Be the second process of a probe", Args: takes(0, 0)}
	machine := machineFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return probe.Serve(cmd.Context(), machine.Open, os.Stdin, a.stdout)
	}
	return cmd
}

func (a *app) probe(ctx context.Context, machine machines.Choice, o probe.Options) error {
	o.SecondProcess = func(ctx context.Context, request []byte) ([]byte, error) { return runProbeChild(ctx, machine, request) }
	result, err := probing.Run(ctx, a.opener(), machine, o)
	if err != nil {
		return err
	}
	err = a.print(result, func(w io.Writer) { writeProbe(w, result.Report) })
	return cmp.Or(err, result.Err())
}

func runProbeChild(ctx context.Context, machine machines.Choice, request []byte) ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, self, probeChild, "--rom="+machine.ROM, "--core="+machine.Core)
	for key, value := range machine.CoreOptions {
		child.Args = append(child.Args, "--core-option="+key+"="+value)
	}
	if machine.Command != "" {
		timeout := max(cmp.Or(machine.Program.Timeout, external.DefaultTimeout), 0)
		child.Args = append(child.Args, "--machine="+machine.Command, "--machine-timeout="+timeout.String())
	}
	child.Stdin = bytes.NewReader(request)
	reply, err := child.Output()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		return nil, fmt.Errorf("%w: %.500s", err, bytes.TrimSpace(exit.Stderr))
	}
	return reply, err
}

func writeProbe(out io.Writer, r probe.Report) {
	verdict := "exact"
	if !r.Exact {
		verdict = "inexact"
	}
	fmt.Fprintf(out, "%s %s: %s (comparing %s)\n\n", r.Machine, r.Version, verdict, strings.Join(r.Compared, " and "))
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, test := range []struct {
		what string
		probe.Finding
	}{
		{"the same run in a second process", r.Repeat}, {"restore, then replay", r.Restore}, {"the same with resets", r.Resets},
		{"a snapshot changes nothing", r.Snapshots}, {"a pause changes nothing", r.Clock}, {"rolling back every frame", r.Rollback},
	} {
		trials := spec.Count(test.Trials, "trial")
		if test.Status == probe.Fail {
			trials = fmt.Sprintf("%d of %s", test.Failures, trials)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", test.what, test.Status, strings.Join(words(when(test.Trials > 0, trials), test.Detail), ": "))
	}
	fmt.Fprintf(w, "unstable bytes in the state\t%d%s\n\n", r.Unstable.Bytes, when(r.Unstable.Harmless, ", harmless"))
	f := r.Figures
	fmt.Fprintf(w, "recording speed\t%.0f frames a second\n", f.FramesPerSecond)
	fmt.Fprintf(w, "state\t%s\n", spec.Size(int64(f.StateBytes)))
	fmt.Fprintf(w, "keyframe\t%s, and %.2f ms\n", spec.Size(max(f.KeyframeBytes, 0)), f.KeyframeMillis)
	fmt.Fprintf(w, "an hour\t%s, with a keyframe every %d frames\n", spec.Size(f.BytesPerHour), f.KeyframeEvery)
	fmt.Fprintf(w, "seek\t%.1f ms, and %.1f ms at worst\n", f.SeekMillis, f.WorstSeekMillis)
	w.Flush()
	for i, note := range r.Notes {
		fmt.Fprintf(out, "%snote: %s\n", when(i == 0, "\n"), note)
	}
}
