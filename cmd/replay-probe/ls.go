package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, lsCommand) }

func lsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ls [RECORDING[/BRANCH]]",
		Short: "List recordings and their branches",
		Example: `  replay-probe ls
  replay-probe ls pong --json
  replay-probe ls --remote s3://runs/reel`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	far := cmd.Flags().String("remote", "", "list the store at `REMOTE` instead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		names, err := spec.ParseNames(args)
		if err != nil {
			return err
		}
		var s *replay.Store
		address := a.store
		if cmd.Flags().Changed("remote") {
			s, address, err = a.opener().OpenRemote(ctx, *far, replay.Options{})
		} else {
			s, err = a.opener().Open(ctx)
		}
		if err != nil {
			return err
		}
		defer s.Close()
		listing, err := catalog.List(ctx, s, cmp.Or(names...))
		if err != nil && !errors.As(err, new(replay.LeftOut)) {
			return fault.InStore(address, err)
		}
		a.warnLeftOut(err)
		return errors.Join(fault.InStore(address, err), a.print(listing.Branches(), func(w io.Writer) {
			for _, l := range listing {
				drawRecording(w, l)
			}
		}))
	}
	return cmd
}

func drawRecording(out io.Writer, l replay.Listing) {
	machine := l.Header.Machine
	traits := words(machine.Name, machine.System, when(l.Header.NoLog, "imported states"), when(machine.Inexact, "inexact"),
		when(l.Pinned, "pinned"), when(len(l.Tiers) > 0, "tiers "+l.Tiers.String()))
	fmt.Fprintf(out, "%s  (%s)\n", l.Name, printable(cmp.Or(strings.Join(traits, ", "), "unnamed machine"), ""))
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	walkTree(l.Branches, func(b replay.BranchInfo, twigs string) {
		notes := words(when(b.Parent != "", fmt.Sprintf("from %s@%d", b.Parent, b.ForkFrame)), when(b.Live, "live"))
		for _, key := range slices.Sorted(maps.Keys(b.Meta)) {
			notes = append(notes, printable(fmt.Sprintf("%.40s=%.40s", key, b.Meta[key]), ""))
		}
		cells := words(spec.Count(b.Frames, "frame"), spec.Clock(machine.FrameRate, b.Frames), spec.Count(b.Keyframes, "keyframe"), strings.Join(notes, "  "))
		fmt.Fprintf(w, "  %s%s\t%s\n", twigs, b.Name.Branch, strings.Join(cells, "\t"))
	})
	w.Flush()
}

// maxIndent is the depth past which a tree is drawn no wider. Each line names its parent anyway.
const maxIndent = 8

// walkTree visits each branch after its parent, with the lines that lead to it.
func walkTree(branches []replay.BranchInfo, visit func(b replay.BranchInfo, twigs string)) {
	forks, unseen := map[string][]replay.BranchInfo{}, map[string]bool{}
	for _, b := range branches {
		forks[b.Parent], unseen[b.Name.Branch] = append(forks[b.Parent], b), true
	}
	type node struct {
		branch       replay.BranchInfo
		depth        int
		twigs, below string
	}
	// After the roots come any that no root leads to, which one branch listed alone is.
	for _, top := range slices.Concat(forks[""], branches) {
		for stack := []node{{branch: top}}; len(stack) > 0; {
			n := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			if !unseen[n.branch.Name.Branch] {
				continue
			}
			delete(unseen, n.branch.Name.Branch)
			visit(n.branch, n.twigs)
			children := forks[n.branch.Name.Branch]
			slices.SortStableFunc(children, func(a, b replay.BranchInfo) int { return cmp.Compare(a.ForkFrame, b.ForkFrame) })
			for i, child := range slices.Backward(children) {
				twig, below := "├─ ", "│  "
				if n.depth >= maxIndent {
					twig, below = "…  ", ""
				} else if i == len(children)-1 {
					twig, below = "└─ ", "   "
				}
				stack = append(stack, node{child, n.depth + 1, n.below + twig, n.below + below})
			}
		}
	}
}
