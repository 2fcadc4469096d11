package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/replay"
)

func init() { register(groupStore, fsckCommand) }

type fsckResult struct {
	OK         bool          `json:"ok"`
	Recordings int           `json:"recordings"`
	Branches   int           `json:"branches"`
	Problems   []fsckProblem `json:"problems"`
}

// An fsckProblem is a damaged file, or all damage of one kind to one branch.
type fsckProblem struct {
	File      string `json:"file,omitempty"`
	Recording string `json:"recording,omitempty"`
	Branch    string `json:"branch,omitempty"`
	What      string `json:"what,omitempty"`
	// Lost says that the Frames are out of reach. Otherwise they are only slower to seek.
	Lost   bool   `json:"lost"`
	Frames spans  `json:"frames"`
	Error  string `json:"error"` // the first
}

const problemsShown = 40

func fsckCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "fsck",
		Short: "Check every byte and link of the store",
		Long: `Check every hash and every link, and say which frames any damage costs (exit 4).
It writes nothing, and needs no machine.`,
		Example: `  replay-probe fsck
  replay-probe fsck --store s3://runs/reel --json`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.inspect(cmd.Context())
			if errors.Is(err, replay.ErrCorrupt) {
				report.Problems = append(report.Problems, replay.Problem{What: "the store as a whole", Err: err})
			} else if err != nil {
				return err
			}
			result := fsckResult{len(report.Problems) == 0, report.Recordings, report.Branches, condense(report.Problems)}
			if err := a.print(result, result.write); err != nil || result.OK {
				return err
			}
			return failf(exitDamaged, "the store is damaged; %s", result.advice())
		},
	}
}

func (a *app) inspect(ctx context.Context) (replay.FsckReport, error) {
	s, err := a.openStore(ctx)
	if err != nil {
		return replay.FsckReport{}, err
	}
	defer s.Close()
	bar := a.progress("checking", inBytes)
	defer bar.stop()
	return s.Fsck(ctx, bar.set)
}

// condense joins the problems that differ only in their frames.
func condense(problems []replay.Problem) []fsckProblem {
	type kind struct {
		file, what string
		branch     replay.Name
		lost       bool
	}
	joined, index := []fsckProblem{}, map[kind]int{}
	for _, p := range problems {
		k := kind{p.File, p.What, p.Branch, p.Lost}
		if _, ok := index[k]; !ok {
			index[k] = len(joined)
			joined = append(joined, fsckProblem{p.File, p.Branch.Recording, p.Branch.Branch, p.What, p.Lost, spans{}, fmt.Sprint(p.Err)})
		}
		if p.Branch.Branch != "" && (p.Lost || p.To > 0) {
			joined[index[k]].Frames.add(p.From, p.To)
		}
	}
	return joined
}

func (r fsckResult) write(w io.Writer) {
	for _, p := range r.Problems[:min(len(r.Problems), problemsShown)] {
		fmt.Fprintln(w, printable(p.String(), ""))
	}
	if more := len(r.Problems) - problemsShown; more > 0 {
		fmt.Fprintf(w, "and %d more, which --json lists\n", more)
	}
	found := "no damage"
	if !r.OK {
		found = count(len(r.Problems), "problem")
	}
	fmt.Fprintf(w, "checked %s and %s: %s\n", count(r.Recordings, "recording"), count(r.Branches, "branch"), found)
}

func (p fsckProblem) String() string {
	name := replay.Name{Recording: p.Recording, Branch: p.Branch}
	switch {
	case p.Lost:
		return fmt.Sprintf("%s: damage to %s costs %v", name, p.What, p.Frames)
	case len(p.Frames) > 0:
		return fmt.Sprintf("%s: %s is damaged at %v; that costs time and no frame", name, p.What, p.Frames)
	case p.What != "":
		return fmt.Sprintf("%s%s is damaged: %s", when(p.Recording != "", name.String()+": "), p.What, p.Error)
	case strings.Contains(p.Error, p.File):
		return p.Error
	}
	return p.File + ": " + p.Error
}

func (r fsckResult) advice() string {
	has := func(is func(fsckProblem) bool) bool { return slices.ContainsFunc(r.Problems, is) }
	switch {
	case has(func(p fsckProblem) bool { return p.What != "" && p.Recording == "" }):
		return "pull from a copy into a new store"
	case has(func(p fsckProblem) bool { return p.Lost || p.What != "" && len(p.Frames) == 0 }):
		return "the frames not named can still be sought; to mend it, rm those recordings, run gc --repack, and pull them from a copy"
	case has(func(p fsckProblem) bool { return p.Recording != "" }):
		return "no frame is lost: run verify --repair on those branches, and then gc --repack"
	}
	return "no recording is affected, and gc --repack removes the damage"
}
