package upkeep

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/replay"
)

// A CheckResult says how much was checked, and what is damaged.
type CheckResult struct {
	OK         bool      `json:"ok"`
	Recordings int       `json:"recordings"`
	Branches   int       `json:"branches"`
	Problems   []Problem `json:"problems"`

	wayOut string
}

// A Problem is a damaged file, or all damage of one kind to one branch.
type Problem struct {
	File      string `json:"file,omitempty"`
	Recording string `json:"recording,omitempty"`
	Branch    string `json:"branch,omitempty"`
	What      string `json:"what,omitempty"`
	// Lost says that the Frames are out of reach. Otherwise they are only slower to seek.
	Lost   bool          `json:"lost"`
	Frames spec.FrameSet `json:"frames"`
	Error  string        `json:"error"` // the first
}

// InJournal reports whether the problem is about a journal. Its Error then says
// what it costs, and what to do.
func (p Problem) InJournal() bool { return strings.HasPrefix(p.File, backend.Journals) }

// Check opens the store, and checks its every byte and link. It writes nothing.
// Damage is no error but part of the result, even if it keeps the store from opening.
func Check(ctx context.Context, opener stores.Opener) (CheckResult, error) {
	report, err := openAndCheck(ctx, opener)
	if errors.Is(err, replay.ErrCorrupt) {
		report.Problems = append(report.Problems, replay.Problem{What: "the store as a whole", Err: err})
	} else if err != nil {
		return CheckResult{}, err
	}
	return CheckResult{len(report.Problems) == 0, report.Recordings, report.Branches, condense(report.Problems), fault.WayOutOfAll(opener.Chosen, report.Problems)}, nil
}

func openAndCheck(ctx context.Context, opener stores.Opener) (replay.FsckReport, error) {
	s, err := opener.Open(ctx)
	if err != nil {
		return replay.FsckReport{}, err
	}
	defer s.Close()
	meter := opener.Listener.Begin("checking", notify.Bytes)
	defer meter.Stop()
	return s.Fsck(ctx, meter.Set)
}

// condense joins the problems that differ only in their frames.
func condense(problems []replay.Problem) []Problem {
	type kind struct {
		file, what string
		branch     replay.Name
		lost       bool
	}
	joined, index := []Problem{}, map[kind]int{}
	for _, p := range problems {
		k := kind{p.File, p.What, p.Branch, p.Lost}
		_, seen := index[k]
		if !seen {
			index[k] = len(joined)
			joined = append(joined, Problem{p.File, p.Branch.Recording, p.Branch.Branch, p.What, p.Lost, spec.FrameSet{}, fmt.Sprint(p.Err)})
		}
		if p.Branch.Branch != "" && (p.Lost || p.To > 0) {
			joined[index[k]].Frames.Add(p.From, p.To)
		}
	}
	return joined
}

// Err returns nil for a sound store, and otherwise an error that says how to mend it.
func (r CheckResult) Err() error {
	if r.OK {
		return nil
	}
	return fault.Errorf(fault.Damaged, "the store is damaged; %s", r.wayOut)
}
