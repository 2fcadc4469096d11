package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupStore, duCommand) }

type duResult struct {
	Bytes       int64         `json:"bytes"`
	Cap         *int64        `json:"cap"`
	Packs       int64         `json:"packs"`
	Journals    int64         `json:"journals"`
	Reserve     int64         `json:"reserve"`
	Shared      int64         `json:"shared"`
	Unreachable int64         `json:"unreachable"`
	Recordings  []duRecording `json:"recordings"`
}

type duRecording struct {
	Recording string `json:"recording"`
	Bytes     int64  `json:"bytes"`
}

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
			s, err := a.openStore(cmd.Context())
			if err != nil {
				return err
			}
			defer s.Close()
			u, err := s.Usage(cmd.Context())
			if err != nil {
				return err
			}
			result := duResult{u.Bytes, capOrNull(u.Cap), u.Packs, u.Journals, u.Reserve, u.Shared, u.Unreachable, []duRecording{}}
			for _, r := range u.Recordings {
				result.Recordings = append(result.Recordings, duRecording{r.Name, r.Bytes})
			}
			return a.print(result, func(w io.Writer) { writeUsage(w, u) })
		},
	}
}

// capOrNull is a cap as JSON has it.
func capOrNull(bytes int64) *int64 {
	if bytes == replay.NoCap {
		return nil
	}
	return &bytes
}

func writeUsage(w io.Writer, u replay.Usage) {
	line := func(bytes int64, what string) { fmt.Fprintf(w, "%9s  %s\n", spec.Size(bytes), what) }
	for _, r := range u.Recordings {
		line(r.Bytes, r.Name)
	}
	line(u.Shared, "(shared between recordings)")
	if u.Unreachable > 0 {
		line(u.Unreachable, "(no longer needed; gc frees it)")
	}
	if u.Reserve > 0 {
		line(u.Reserve, "(kept in reserve for a full disk)")
	}
	if u.Cap == replay.NoCap {
		line(u.Bytes, "in all, with no cap")
	} else {
		line(u.Bytes, "in all, of a cap of "+spec.Size(u.Cap))
	}
}
