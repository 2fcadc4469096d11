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

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/asking"
	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

func init() { register(groupPlay, lsCommand) }

func lsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ls [PATTERN]",
		Short: "List recordings and their branches",
		Long: `Draw the trees of branches, or pick and rank branches. A PATTERN is RECORDING[/BRANCH],
in which *, ? and [a-z] match as in a shell unless the name exists.

An EXPR has frames, seconds, each key of the metadata, and each value's sum by its name,
with last.NAME, min.NAME and max.NAME.`,
		Example: `  replay-probe ls
  replay-probe ls 'episode-*' --where 'seconds > 10' --sort reward --top 10
  replay-probe ls pong --json
  replay-probe ls --remote s3://runs/reel`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	far := cmd.Flags().String("remote", "", "list the store at `REMOTE` instead")
	var pick query.Selection
	cmd.Flags().StringVar(&pick.Where, "where", "", "list only the branches for which `EXPR` holds")
	cmd.Flags().StringVar(&pick.Sort, "sort", "", "put the branch with the greatest `EXPR` first")
	cmd.Flags().BoolVar(&pick.Reverse, "reverse", false, "turn the order round")
	cmd.Flags().IntVar(&pick.Top, "top", 0, "list only the first `N`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("top") && pick.Top < 1 {
			return fault.Usagef("--top cannot be %d", pick.Top)
		}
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
		picked, pickErr := query.Select(listing, pick)
		if pickErr != nil {
			return pickErr
		}
		a.warnLeftOut(err)
		var rows []catalog.Branch
		if a.json {
			rows = catalog.Rows(picked)
		}
		return errors.Join(fault.InStore(address, err), a.print(rows, func(w io.Writer) {
			if pick != (query.Selection{}) {
				drawPicked(w, picked, pick.Sort)
				return
			}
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
		fmt.Fprintf(w, "  %s%s\t%s\n", twigs, b.Name.Branch, describeBranch(b, machine.FrameRate))
	})
	w.Flush()
}

// drawPicked draws a line for each branch, with its result of the expression that sorted them, if any did.
func drawPicked(out io.Writer, picked []query.Selected, sortedBy string) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, b := range picked {
		key := "-"
		switch k := b.Key.(type) {
		case float64:
			key = asking.FormatNumber(k)
		case string:
			key = printable(fmt.Sprintf("%.40s", k), "")
		}
		fmt.Fprintf(w, "%s\t%s%s\n", b.Name, when(sortedBy != "", key+"\t"), describeBranch(*b.BranchInfo, b.Recording.Header.Machine.FrameRate))
	}
	w.Flush()
}

// describeBranch returns the cells that follow a branch's name.
func describeBranch(b replay.BranchInfo, rate emu.Rate) string {
	notes := words(when(b.Parent != "", fmt.Sprintf("from %s@%d", b.Parent, b.ForkFrame)), when(b.Live, "live"))
	for _, key := range slices.Sorted(maps.Keys(b.Meta)) {
		notes = append(notes, printable(fmt.Sprintf("%.40s=%.40s", key, b.Meta[key]), ""))
	}
	return strings.Join(words(spec.Count(b.Frames, "frame"), playback.Clock(rate, b.Frames), spec.Count(b.Keyframes, "keyframe"), strings.Join(notes, "  ")), "\t")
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
