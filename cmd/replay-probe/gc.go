package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/upkeep"
	"github.com/reel/reel/replay"
)

func init() { register(groupStore, gcCommand) }

func gcCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free space, and enforce the cap",
		Long: `Free what nothing needs. Then, until the store fits its cap: thin keyframes, evict
idle recordings that are not pinned, oldest first, and thin those being written.
If the pinned ones and those being written cannot fit anyway, the idle ones stay.
Recorders do this by themselves. It is safe beside any other command.`,
		Example: `  replay-probe gc --repack
  replay-probe gc --cap 200MB --dry-run`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var o replay.CollectOptions
	limit := cmd.Flags().String("cap", "", "enforce this `SIZE`, or none, this once")
	cmd.Flags().BoolVar(&o.Repack, "repack", false, "make the store as small as it gets, which takes longer")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "say what would go and why, and change nothing")
	cmd.Flags().BoolVar(&o.DropDamaged, "drop-damaged", false, "delete the damaged journals and packs that fsck reports as kept")
	history := cmd.Flags().Bool("history", false, "list the recordings that were evicted, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cmd.Flags().Changed("cap") {
			if o.Cap, err = spec.ParseCap(*limit); err != nil {
				return fault.Usage(err)
			}
		}
		if *history && o != (replay.CollectOptions{}) {
			return fault.Usagef("--history only lists, so it goes with no other flag of gc")
		}
		s, err := a.opener().Open(cmd.Context())
		if err != nil {
			return err
		}
		defer s.Close()
		if *history {
			return a.listEvictions(cmd.Context(), s)
		}
		return a.collect(cmd.Context(), s, o)
	}
	return cmd
}

func (a *app) collect(ctx context.Context, s *replay.Store, o replay.CollectOptions) error {
	if os.Getenv("GOGC") == "" {
		// A collection that lasts has a heap of large buffers without pointers,
		// which costs little time to keep near what is live.
		defer time.AfterFunc(500*time.Millisecond, func() { debug.SetGCPercent(40) }).Stop()
	}
	result, err := upkeep.Collect(ctx, s, o, a.listener())
	if err != nil && !errors.As(err, new(replay.LeftOut)) {
		return err
	}
	a.warnLeftOut(err)
	return errors.Join(err, a.print(result, func(w io.Writer) { writeCollected(w, result) }))
}

func writeCollected(w io.Writer, r upkeep.CollectResult) {
	for _, action := range r.Actions {
		fmt.Fprintln(w, describeAction(action, r.DryRun))
	}
	if !r.DryRun {
		fmt.Fprintf(w, "the store took %s, and now takes %s\n", spec.Size(r.Before), spec.Size(r.After))
		return
	}
	fmt.Fprintf(w, "the store takes %s, and would take about %s%s\n", spec.Size(r.Before), spec.Size(r.After),
		when(r.OverCap, ", still past the cap: what is pinned, being written or cannot be rebuilt does not fit by itself"))
}

func describeAction(a upkeep.Action, dryRun bool) string {
	did, would, what := "freed", "would free", "about "+spec.Size(a.Bytes)
	switch a.Kind {
	case replay.ActionThin:
		did, would, what = "thinned", "would thin", fmt.Sprintf("%s by %s (%s)", a.Recording, spec.Count(a.Keyframes, "keyframe"), what)
	case replay.ActionEvict:
		did, would, what = "evicted", "would evict", fmt.Sprintf("%s (%s)", a.Recording, what)
	}
	if dryRun {
		did = would
	}
	return fmt.Sprintf("%s %s: %s", did, what, a.Reason)
}

func (a *app) listEvictions(ctx context.Context, s *replay.Store) error {
	evictions, err := upkeep.Evictions(ctx, s)
	if err != nil {
		return err
	}
	return a.print(evictions, func(w io.Writer) {
		if len(evictions) == 0 {
			fmt.Fprintln(w, "nothing has been evicted")
		}
		for _, e := range evictions {
			fmt.Fprintf(w, "%s  %s (%s, about %s, last written %s)\n", e.At.Format(time.DateTime), printable(e.Recording, ""),
				spec.Count(e.Branches, "branch"), spec.Size(e.Bytes), e.Written.Format(time.DateTime))
		}
	})
}
