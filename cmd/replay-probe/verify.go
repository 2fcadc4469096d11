package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, verifyCommand) }

type verifyResult struct {
	Recording  string         `json:"recording"`
	Branch     string         `json:"branch"`
	OK         bool           `json:"ok"`
	Frames     replay.Frame   `json:"frames"`
	DivergedAt *replay.Frame  `json:"diverged_at"`
	Damaged    []replay.Frame `json:"damaged_keyframes"`
	Rebuilt    int            `json:"rebuilt"`
}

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
	var o replay.VerifyOptions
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
		return a.verify(cmd.Context(), at, *machine, o)
	}
	return cmd
}

func (a *app) verify(ctx context.Context, at spec.Moment, machine machines.Choice, o replay.VerifyOptions) (err error) {
	name, recording := at.History.Name(), at.History.Recording()
	if !recording.Header.NoLog {
		if machine, err = machine.For(recording); err != nil {
			return err
		}
	}
	bar := a.progress("replaying", notify.Frames)
	o.Progress = func(done, total replay.Frame) { bar.Set(int64(done), int64(total)) }
	report, err := at.Store.Verify(ctx, name, machine.Open, o)
	bar.Stop()
	if err != nil {
		return err
	}
	failure := verdict(name, recording.Header, report)
	result := verifyResult{
		Recording: name.Recording, Branch: name.Branch, OK: failure == nil, Frames: report.Frames,
		Damaged: append([]replay.Frame{}, report.Damaged...), Rebuilt: report.Rebuilt,
	}
	if report.DivergedAt != 0 {
		result.DivergedAt = &report.DivergedAt
	}
	err = a.print(result, func(w io.Writer) {
		switch {
		case report.DivergedAt != 0:
			fmt.Fprintf(w, "%s: diverged at frame %d of %d\n", name, report.DivergedAt, report.Frames)
		case !recording.Header.NoLog:
			fmt.Fprintf(w, "%s: %s replayed as recorded\n", name, spec.Count(report.Frames, "frame"))
		case failure == nil:
			fmt.Fprintf(w, "%s: every imported state can be read; there is no log to replay\n", name)
		}
		if o.Repair {
			fmt.Fprintf(w, "rebuilt %s\n", spec.Count(report.Rebuilt, "keyframe"))
		}
	})
	if err != nil {
		return err
	}
	return failure
}

// verdict returns what is wrong with a branch, and the way out.
func verdict(name replay.Name, h replay.Header, report replay.VerifyReport) error {
	switch {
	case report.DivergedAt != 0 && h.Machine.Inexact:
		return fmt.Errorf("%w at frame %d of %s: %s is known not to replay exactly", replay.ErrDiverged, report.DivergedAt, name, h.Machine.Name)
	case report.DivergedAt != 0:
		return fmt.Errorf("%w at frame %d of %s: use the core version and options that recorded it, or test the machine with probe", replay.ErrDiverged, report.DivergedAt, name)
	case len(report.Damaged) == 0:
		return nil
	}
	var damaged spec.FrameSet
	for _, frame := range report.Damaged {
		damaged.Add(frame, frame)
	}
	advice := "no frame is lost, and verify --repair rebuilds keyframes"
	if h.NoLog || h.Machine.Inexact {
		advice = "this recording's keyframes cannot be rebuilt, so get it again from a copy"
	}
	return fault.Errorf(fault.Damaged, "%s has %s, at %v; %s", name, spec.Count(len(report.Damaged), "damaged keyframe"), damaged, advice)
}
