package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, lsCommand) }

type listedBranch struct {
	Recording string            `json:"recording"`
	Branch    string            `json:"branch"`
	Frames    replay.Frame      `json:"frames"`
	Keyframes int64             `json:"keyframes"`
	Parent    *string           `json:"parent"`
	ForkFrame *replay.Frame     `json:"fork_frame"`
	Pinned    bool              `json:"pinned"`
	Live      bool              `json:"live"`
	Meta      map[string]string `json:"meta"`
	Machine   string            `json:"machine"`
	Seconds   float64           `json:"seconds"`
	Written   time.Time         `json:"written"`
}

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
		names, err := parseNames(args)
		if err != nil {
			return err
		}
		var s *replay.Store
		if cmd.Flags().Changed("remote") {
			s, _, err = a.openRemote(ctx, *far, replay.Options{})
		} else {
			s, err = a.openStore(ctx)
		}
		if err != nil {
			return err
		}
		defer s.Close()
		only := cmp.Or(names...)
		listings, err := s.List(ctx, only.Recording)
		if err != nil {
			return err
		}
		if only.Branch != "" {
			l := &listings[0]
			if l.Branches = slices.DeleteFunc(l.Branches, func(b replay.BranchInfo) bool { return b.Name != only }); len(l.Branches) == 0 {
				return fmt.Errorf("branch %q: %w", only, replay.ErrNotFound)
			}
		}
		return a.print(listedBranches(listings), func(w io.Writer) {
			for _, l := range listings {
				drawRecording(w, l)
			}
		})
	}
	return cmd
}

func listedBranches(listings []replay.Listing) []listedBranch {
	rows := []listedBranch{}
	for _, l := range listings {
		machine := l.Header.Machine
		for _, b := range l.Branches {
			row := listedBranch{
				Recording: l.Name, Branch: b.Name.Branch, Frames: b.Frames, Keyframes: b.Keyframes, Pinned: l.Pinned, Live: b.Live,
				Meta: b.Meta, Machine: machine.Name, Seconds: machine.FrameRate.Duration(int64(b.Frames)).Seconds(), Written: b.Written.UTC(),
			}
			if b.Parent != "" {
				row.Parent, row.ForkFrame = &b.Parent, &b.ForkFrame
			}
			if row.Meta == nil {
				row.Meta = map[string]string{}
			}
			rows = append(rows, row)
		}
	}
	return rows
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
		cells := words(count(b.Frames, "frame"), spec.Clock(machine.FrameRate, b.Frames), count(b.Keyframes, "keyframe"), strings.Join(notes, "  "))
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
			if stack = stack[:len(stack)-1]; !unseen[n.branch.Name.Branch] {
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
