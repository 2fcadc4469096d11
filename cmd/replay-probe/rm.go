package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupStore, rmCommand) }

type rmResult struct {
	Removed []string `json:"removed"`
	// Freed is null if the space is left for gc.
	Freed *int64 `json:"freed"`
}

// rmPatience is how long rm spends on giving the space back.
const rmPatience = 2 * time.Second

func rmCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm RECORDING[/BRANCH]...",
		Short: "Remove recordings or branches",
		Long: `Remove whole recordings, or single branches. A branch's forks outlive it.
The space is given back at once if that is quick, and otherwise by gc.`,
		Example: `  replay-probe rm pong/root-at-500-1
  replay-probe rm episode-1 episode-2`,
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeNames(),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		names, err := parseNames(args)
		if err != nil {
			return err
		}
		s, err := a.openStore(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		var result rmResult
		var failures []error
		for i := 0; i < len(names) && ctx.Err() == nil; i++ {
			if err := s.Remove(ctx, names[i]); err != nil {
				failures = append(failures, err)
			} else {
				result.Removed = append(result.Removed, names[i].String())
			}
		}
		if failures = append(failures, ctx.Err()); len(result.Removed) > 0 {
			result.Freed = reclaim(ctx, s)
			failures = append(failures, a.print(result, result.write))
		}
		return errors.Join(failures...)
	}
	return cmd
}

// reclaim collects for a moment, and returns the bytes freed if it got through.
// Whatever stops it, gc will meet too, and say.
func reclaim(ctx context.Context, s *replay.Store) *int64 {
	ctx, cancel := context.WithTimeout(ctx, rmPatience)
	defer cancel()
	report, err := s.Collect(ctx, replay.CollectOptions{Cap: replay.NoCap})
	if err != nil {
		return nil
	}
	return new(max(0, report.Before-report.After))
}

func (r rmResult) write(w io.Writer) {
	for _, name := range r.Removed {
		fmt.Fprintln(w, "removed", name)
	}
	if r.Freed == nil {
		fmt.Fprintln(w, "gc gives the space back")
	} else {
		fmt.Fprintln(w, "freed", spec.Size(*r.Freed))
	}
}
