package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/upkeep"
	"github.com/reel/reel/replay"
)

func init() { register(groupStore, duCommand) }

func duCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "du",
		Short: "Show what takes the space",
		Long: `Show the space that each recording alone needs, what several share, and the total.
States are compressed together, so all but the total are estimates.`,
		Example:           "  replay-probe du",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.opener().Open(cmd.Context())
			if err != nil {
				return err
			}
			defer s.Close()
			u, err := upkeep.Usage(cmd.Context(), s)
			if err != nil && !errors.As(err, new(replay.LeftOut)) {
				return err
			}
			a.warnLeftOut(err)
			return errors.Join(err, a.print(u, func(w io.Writer) { writeUsage(w, u) }))
		},
	}
}

func writeUsage(w io.Writer, u upkeep.UsageResult) {
	line := func(bytes int64, what string) { fmt.Fprintf(w, "%9s  %s\n", spec.Size(bytes), what) }
	for _, r := range u.Recordings {
		line(r.Bytes, r.Recording)
	}
	line(u.Shared, "(shared between recordings)")
	if u.Unreachable > 0 {
		line(u.Unreachable, "(no longer needed; gc frees it)")
	}
	if u.Reserve > 0 {
		line(u.Reserve, "(kept in reserve for a full disk)")
	}
	if u.Cap == nil {
		line(u.Bytes, "in all, with no cap")
	} else {
		line(u.Bytes, "in all, of a cap of "+spec.Size(*u.Cap))
	}
}
