package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() {
	register(groupShare, pushCommand)
	register(groupShare, pullCommand)
}

type syncResult struct {
	Remote   string         `json:"remote"`
	Bytes    int64          `json:"bytes"`
	Branches []syncedBranch `json:"branches"`
}

type syncedBranch struct {
	From   string            `json:"from"`
	To     string            `json:"to"`
	Result replay.SyncResult `json:"result"`
	Frames replay.Frame      `json:"frames"`
	// Shared is the last frame that two futures have in common, if there are two.
	Shared *replay.Frame `json:"shared,omitempty"`
}

const remoteHelp = `

REMOTE is a folder, [USER@]HOST:PATH, ssh://[USER@]HOST[:PORT]/PATH,
s3://BUCKET/PREFIX, or a name set with config remote.NAME. SSH needs replay-probe
on the far side. S3 takes its keys and endpoint from the AWS_ variables.`

func pushCommand(a *app) *cobra.Command {
	return syncCommand(a, a.push, &cobra.Command{
		Use:   "push REMOTE [RECORDING[/BRANCH]...]",
		Short: "Copy recordings to another store",
		Long: `Send what another store lacks, and make that store if there is none. A branch that
has another future there is refused (exit 5): pull, and then push again.` + remoteHelp,
		Example: `  replay-probe push me@lab:runs
  replay-probe push s3://runs/reel pong --thin`,
	})
}

func pullCommand(a *app) *cobra.Command {
	return syncCommand(a, a.pull, &cobra.Command{
		Use:   "pull REMOTE [RECORDING[/BRANCH]...]",
		Short: "Copy recordings from another store",
		Long:  `Fetch what this store lacks. Where a branch has two futures, both are kept.` + remoteHelp,
		Example: `  replay-probe pull me@lab:runs
  replay-probe pull /mnt/backup/reel pong/root`,
	})
}

// syncCommand completes a command that copies in one direction.
func syncCommand(a *app, transfer func(context.Context, string, replay.SyncOptions) error, cmd *cobra.Command) *cobra.Command {
	var o replay.SyncOptions
	cmd.Flags().BoolVar(&o.Thin, "thin", false, "copy only the log and the start state; verify --repair rebuilds the keyframes")
	cmd.Args = takes(1, -1)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return a.remotesLike(cmd.Context(), typed), cobra.ShellCompDirectiveDefault
		}
		return a.completeNames()(cmd, args, typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.Names, err = parseNames(args[1:]); err != nil {
			return err
		}
		return transfer(cmd.Context(), args[0], o)
	}
	return cmd
}

func (a *app) push(ctx context.Context, far string, o replay.SyncOptions) error {
	local, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer local.Close()
	if err := requireNames(ctx, local, o.Names); err != nil {
		return err
	}
	remote, address, err := a.openRemote(ctx, far, replay.Options{Create: true, Cap: replay.NoCap})
	if err != nil {
		return err
	}
	defer remote.Close()
	return a.sync(ctx, remote, local, o, address, "sent %s to %s\n")
}

func (a *app) pull(ctx context.Context, far string, o replay.SyncOptions) error {
	remote, address, err := a.openRemote(ctx, far, replay.Options{})
	if err != nil {
		return err
	}
	defer remote.Close()
	local, err := a.openStore(ctx)
	if errors.Is(err, replay.ErrNoStore) {
		if err := requireNames(ctx, remote, o.Names); err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
		local, err = a.createStore(ctx)
	}
	if err != nil {
		return err
	}
	defer local.Close()
	o.KeepBoth = true
	err = a.sync(ctx, local, remote, o, address, "received %s from %s\n")
	if errors.Is(err, replay.ErrCorrupt) {
		return failf(exitDamaged, "nothing was pulled: %w; fsck --store %s checks the remote", err, address)
	}
	return err
}

// requireNames fails unless a store has all the names, so that a slip makes no store at the other end.
func requireNames(ctx context.Context, s *replay.Store, names []replay.Name) (err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		if names[i].Branch == "" {
			_, err = s.List(ctx, names[i].Recording)
		} else {
			_, err = s.History(ctx, names[i])
		}
	}
	return err
}

// openRemote opens a REMOTE, and returns its address too.
func (a *app) openRemote(ctx context.Context, far string, o replay.Options) (*replay.Store, string, error) {
	if isRemoteName(far) {
		remotes, err := a.remotes(ctx)
		if err != nil {
			return nil, "", err
		}
		if address, ok := remotes[remotePrefix+far]; ok {
			far = address
		}
	}
	s, err := a.openAt(ctx, far, o)
	return s, far, err
}

// remotes returns the store's settings for named remotes. Without a store there are none.
func (a *app) remotes(ctx context.Context) (map[string]string, error) {
	s, err := a.openStore(ctx)
	if errors.Is(err, replay.ErrNoStore) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Settings(ctx, remotePrefix)
}

func (a *app) remotesLike(ctx context.Context, typed string) (names []string) {
	remotes, _ := a.remotes(ctx) // on an error there is nothing to offer
	for key := range remotes {
		if strings.HasPrefix(key, remotePrefix+typed) {
			names = append(names, strings.TrimPrefix(key, remotePrefix))
		}
	}
	return names
}

// sync copies, and prints what it did, even if some branches were refused.
// Summary formats the size and the address.
func (a *app) sync(ctx context.Context, dst, src *replay.Store, o replay.SyncOptions, address, summary string) error {
	bar := a.progress("copying", inBytes)
	o.Progress = func(_ replay.Frame, bytes int64) { bar.set(bytes, 0) }
	report, failure := replay.Sync(ctx, dst, src, o)
	bar.stop()
	if failure != nil && len(report.Branches) == 0 {
		return failure
	}
	result := syncResult{address, report.Bytes, []syncedBranch{}}
	for _, b := range report.Branches {
		row := syncedBranch{From: b.From.String(), To: b.To.String(), Result: b.Result, Frames: b.Frames}
		if b.Result == replay.SyncKeptBoth || b.Result == replay.SyncDiverged {
			row.Shared = &b.Shared
		}
		result.Branches = append(result.Branches, row)
	}
	err := a.print(result, func(w io.Writer) {
		current := 0
		for _, b := range result.Branches {
			if b.Result == replay.SyncCurrent {
				current++
			} else {
				fmt.Fprintln(w, b)
			}
		}
		if current > 0 {
			fmt.Fprintln(w, count(current, "branch"), "already up to date")
		}
		fmt.Fprintf(w, summary, spec.Size(report.Bytes), address)
	})
	return errors.Join(failure, err)
}

func (b syncedBranch) String() string {
	switch b.Result {
	case replay.SyncKeptBoth:
		return fmt.Sprintf("%s: has two futures after frame %d; the other is now %s", b.From, *b.Shared, b.To)
	case replay.SyncDiverged:
		return fmt.Sprintf("%s: refused, since it has another future there after frame %d", b.From, *b.Shared)
	case replay.SyncBusy:
		return b.From + ": left out, since it is being recorded in the destination"
	}
	return fmt.Sprintf("%s: %s%s, %s", b.From, b.Result, when(b.To != b.From, " as "+b.To), count(b.Frames, "new frame"))
}
