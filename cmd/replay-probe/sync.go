package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/internal/app/transfer"
	"github.com/reel/reel/replay"
)

func init() {
	register(groupShare, pushCommand)
	register(groupShare, pullCommand)
}

const remoteHelp = `

REMOTE is a folder, [USER@]HOST:PATH, ssh://[USER@]HOST[:PORT]/PATH,
s3://BUCKET/PREFIX, or a name set with config remote.NAME. SSH needs replay-probe
on the far side. S3 takes its keys and endpoint from the AWS_ variables.`

func pushCommand(a *app) *cobra.Command {
	return syncCommand(a, transfer.Push, "sent %s to %s\n", &cobra.Command{
		Use:   "push REMOTE [RECORDING[/BRANCH]...]",
		Short: "Copy recordings to another store",
		Long: `Send what another store lacks, and make that store if there is none. A branch that
has another future there is refused (exit 5): pull, and then push again. What is
damaged is left out and named (exit 4), and all the rest is sent.` + remoteHelp,
		Example: `  replay-probe push me@lab:runs
  replay-probe push s3://runs/reel pong --thin
  replay-probe push me@lab:runs --prune`,
	})
}

func pullCommand(a *app) *cobra.Command {
	var repair bool
	pull := func(ctx context.Context, opener stores.Opener, o transfer.Options) (transfer.Result, error) {
		o.Repair = repair
		return transfer.Pull(ctx, opener, o)
	}
	cmd := syncCommand(a, pull, "received %s from %s\n", &cobra.Command{
		Use:   "pull REMOTE [RECORDING[/BRANCH]...]",
		Short: "Copy recordings from another store",
		Long:  `Fetch what this store lacks. Where a branch has two futures, both are kept.` + remoteHelp,
		Example: `  replay-probe pull me@lab:runs
  replay-probe pull /mnt/backup/reel pong/root
  replay-probe pull /mnt/backup/reel --repair`,
	})
	cmd.Flags().BoolVar(&repair, "repair", false, "check this store, and replace what is damaged with the remote's copy")
	return cmd
}

// syncCommand completes a command that copies in one direction. Summary
// formats the size and the address.
func syncCommand(a *app, run func(context.Context, stores.Opener, transfer.Options) (transfer.Result, error), summary string, cmd *cobra.Command) *cobra.Command {
	var o transfer.Options
	cmd.Flags().BoolVar(&o.Thin, "thin", false, "copy only the log and the start state; verify --repair rebuilds the keyframes")
	cmd.Flags().BoolVar(&o.Prune, "prune", false, "also remove at the receiver what the sender removed with rm, unless it is pinned or has gained frames there")
	cmd.Args = takes(1, -1)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return a.remotesLike(cmd.Context(), typed), cobra.ShellCompDirectiveDefault
		}
		return a.completeNames()(cmd, args, typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.Names, err = spec.ParseNames(args[1:]); err != nil {
			return err
		}
		o.Remote = args[0]
		result, err := run(cmd.Context(), a.opener(), o)
		if err != nil && len(result.Branches) == 0 {
			return err
		}
		for _, c := range result.Conflicts {
			a.warnf("%s: both sides had changed the key %.80q: %s is the later, and wins over %s", c.Branch, c.Key, describeValue(c.Kept), describeValue(c.Lost))
		}
		return errors.Join(err, a.print(result, func(w io.Writer) { writeTransferred(w, result, summary) }))
	}
	return cmd
}

func describeValue(value string) string {
	if value == "" {
		return "its removal"
	}
	return fmt.Sprintf("%.80q", value)
}

func writeTransferred(w io.Writer, r transfer.Result, summary string) {
	current := 0
	for _, b := range r.Branches {
		if b.Result == replay.SyncCurrent {
			current++
		} else {
			fmt.Fprintln(w, describeTransferred(b))
		}
	}
	if current > 0 {
		fmt.Fprintln(w, spec.Count(current, "branch"), "already up to date")
	}
	fmt.Fprintf(w, summary, spec.Size(r.Bytes), printable(r.Remote, ""))
}

func describeTransferred(b transfer.Branch) string {
	switch b.Result {
	case replay.SyncKeptBoth:
		return fmt.Sprintf("%s: has two futures after frame %d; the other is now %s", b.From, *b.Shared, b.To)
	case replay.SyncDiverged:
		return fmt.Sprintf("%s: refused, since it has another future there after frame %d", b.From, *b.Shared)
	case replay.SyncBusy:
		return b.From + ": left out, since it is being recorded in the destination"
	case replay.SyncDamaged:
		return printable(fmt.Sprintf("%s: left out: %s", b.From, b.Error), "")
	case replay.SyncRemoved:
		return b.To + ": removed"
	case replay.SyncPinned:
		return b.To + ": not removed, since it is pinned in the destination"
	case replay.SyncGained:
		return b.To + ": not removed, since the destination has frames that the sender never had"
	case replay.SyncRepaired:
		return b.To + ": repaired" + when(b.Frames > 0, ", "+spec.Count(b.Frames, "frame")+" copied")
	}
	return fmt.Sprintf("%s: %s%s, %s", b.From, b.Result, when(b.To != b.From, " as "+b.To), spec.Count(b.Frames, "new frame"))
}
