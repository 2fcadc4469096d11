package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/inspect"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, verifyCommand) }

func verifyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify SPEC",
		Short: "Replay a whole branch against its checks",
		Long: `Replay a whole branch, and name the first frame that is not as it was recorded
(exit 3). Damaged keyframes exit 4. --repair rebuilds those, and any that were
thinned or left out of a thin transfer.`,
		Example: `  replay-probe verify pong/root-at-500-1
  replay-probe verify pong --repair`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	machine := machineFlags(cmd)
	var o inspect.VerifyOptions
	cmd.Flags().BoolVar(&o.Repair, "repair", false, "rebuild the keyframes that are missing or damaged")
	cmd.Flags().IntVar(&o.Workers, "workers", 0, "replay up to `N` parts at once; 1 is one unbroken run (default one for each processor)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Workers < 0 {
			return fault.Usagef("--workers cannot be %d", o.Workers)
		}
		at, err := a.opener().OpenSpec(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer at.Store.Close()
		o.Machine = *machine
		result, err := inspect.Verify(cmd.Context(), at, o, a.listener())
		if err != nil {
			return err
		}
		err = a.print(result, func(w io.Writer) { writeVerified(w, result, at.History, o.Repair) })
		return cmp.Or(err, result.Err())
	}
	return cmd
}

func writeVerified(w io.Writer, r inspect.VerifyResult, h *replay.History, repaired bool) {
	switch {
	case r.DivergedAt != nil:
		fmt.Fprintf(w, "%s: diverged at frame %d of %d\n", h.Name(), *r.DivergedAt, r.Frames)
	case !h.Recording().Header.NoLog:
		fmt.Fprintf(w, "%s: %s replayed as recorded\n", h.Name(), spec.Count(r.Frames, "frame"))
	case r.OK:
		fmt.Fprintf(w, "%s: every imported state can be read; there is no log to replay\n", h.Name())
	}
	if repaired {
		fmt.Fprintf(w, "rebuilt %s\n", spec.Count(r.Rebuilt, "keyframe"))
	}
}
