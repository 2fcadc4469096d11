package main

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/asking"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/outfile"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, traceCommand) }

const frameExpressionHelp = `
An EXPR has frame, each value by its name, held("a"), lag, and u8, s8, u16, s16, u32 and
s32 of a bus address or of a region and an offset. Only lag and RAM need the game.
RECORDING/* stands for every branch, with each frame once.`

func traceCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace SPEC --watch [NAME=]EXPR...",
		Short: "Show values, inputs or RAM at every frame",
		Long:  "Print CSV with a row for each frame up to SPEC's, or draw a plot.\n" + frameExpressionHelp,
		Example: `  replay-probe trace run --watch score --watch 'held("a")'
  replay-probe trace pong --watch 'x=u8(0x30)' --from 1m --png x.png`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	watches := cmd.Flags().StringArray("watch", nil, "a column, as `[NAME=]EXPR`; may be repeated")
	plot := cmd.Flags().String("png", "", "draw a plot in `FILE` instead; - is stdout")
	cmd.RunE = a.askingFlags(cmd, func(ctx context.Context, s *replay.Store, wanted spec.Spec, o asking.Options) error {
		if len(*watches) == 0 {
			return fault.Usagef("say what to trace with --watch EXPR")
		}
		if *plot == "-" && a.json {
			return fault.Usagef("--png - and --json both want stdout")
		}
		t, err := asking.NewTrace(ctx, s, wanted, *watches, o, a.listener())
		if err != nil {
			return err
		}
		defer t.Close()
		write := t.WriteCSV
		switch {
		case *plot == "-":
			write = t.WritePNG
		case *plot != "":
			if err := outfile.Write(*plot, func(w io.Writer) error { return t.WritePNG(ctx, w) }); err != nil {
				return err
			}
			t.Close()
			return a.printf(map[string]string{"path": *plot}, "drew %s", *plot)
		case a.json:
			write = t.WriteJSON
		}
		w := bufio.NewWriter(a.stdout)
		return errors.Join(write(ctx, w), w.Flush())
	})
	return cmd
}

// askingFlags adds the flags that trace and find share, and returns a RunE that calls ask with them.
func (a *app) askingFlags(cmd *cobra.Command, ask func(context.Context, *replay.Store, spec.Spec, asking.Options) error) func(*cobra.Command, []string) error {
	var o asking.Options
	machine := machineFlags(cmd)
	cmd.Flags().Var(&o.From, "from", "the first frame")
	cmd.Flags().Var(&o.To, "to", "the last frame")
	cmd.Flags().IntVar(&o.Workers, "workers", 0, "replay up to `N` parts at once (default one for each processor)")
	return func(cmd *cobra.Command, args []string) error {
		wanted, err := spec.Parse(args[0])
		if err != nil {
			return err
		}
		s, err := a.opener().Open(cmd.Context())
		if err != nil {
			return err
		}
		defer s.Close()
		o.Machine = *machine
		return ask(cmd.Context(), s, wanted, o)
	}
}
