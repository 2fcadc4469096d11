package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/asking"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, findCommand) }

func findCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "find SPEC --where EXPR",
		Short: "Find the frames at which something holds",
		Long:  "Print the first frame at which EXPR holds, as a SPEC, or every run of such frames.\n" + frameExpressionHelp,
		Example: `  replay-probe find run --where 'score >= 100'
  replay-probe find 'pong/*' --where 'u8(0x30) > 5 && held("a")' --all`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	where := cmd.Flags().String("where", "", "the condition, an `EXPR`")
	all := cmd.Flags().Bool("all", false, "find every run of frames, and not just the first frame")
	cmd.RunE = a.askingFlags(cmd, func(ctx context.Context, s *replay.Store, wanted spec.Spec, o asking.Options) error {
		if *where == "" {
			return fault.Usagef("say what to find with --where EXPR")
		}
		hits, err := asking.Find(ctx, s, wanted, *where, *all, o, a.listener())
		if err != nil {
			return err
		}
		if len(hits) == 0 && !a.json {
			a.notef("it holds at no frame")
		}
		return a.print(hits, func(w io.Writer) {
			for _, hit := range hits {
				fmt.Fprintf(w, "%s/%s@%d%s\n", wanted.Name.Recording, hit.Branch, hit.From, when(hit.To > hit.From, fmt.Sprint(" to ", hit.To)))
			}
		})
	})
	return cmd
}
