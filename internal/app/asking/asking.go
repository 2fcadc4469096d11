// Package asking puts users' questions about frames to package query: it finds the
// frames and the machine that they mean, and gives the answers as CSV, JSON or a plot.
package asking

import (
	"context"
	"errors"
	"sync"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// everyBranch stands for all of a recording's branches, unless one has that name.
const everyBranch = "*"

// Options say which frames a question is about, and how to replay them if it must.
type Options struct {
	// From and To are the first and the last, by default frame 0 and the SPEC's.
	From, To spec.When
	// Machine helps to find the recording's game and core.
	Machine machines.Choice
	Workers int
}

// frames are those that a question is about.
type frames struct {
	recording replay.RecordingInfo
	ranges    []query.Range
	// ofTree says that they are those of a whole recording, so that answers name their branch.
	ofTree bool
}

func findFrames(ctx context.Context, s *replay.Store, wanted spec.Spec, o Options) (frames, error) {
	if o.Workers < 0 {
		return frames{}, fault.Usagef("--workers cannot be %d", o.Workers)
	}
	at, err := wanted.Find(ctx, s)
	if errors.Is(err, replay.ErrNotFound) && wanted.Name.Branch == everyBranch {
		if wanted.When.Given() || o.From.Given() || o.To.Given() {
			return frames{}, fault.Usagef("%s is all the frames of every branch, so it takes no moment, --from or --to", wanted.Name)
		}
		listings, err := s.List(ctx, wanted.Name.Recording)
		if err != nil {
			return frames{}, err
		}
		return frames{listings[0].RecordingInfo, query.OwnFrames(listings[0]), true}, nil
	}
	if err != nil {
		return frames{}, err
	}
	first, last, err := at.Between(o.From, o.To)
	return frames{recording: at.History.Recording(), ranges: []query.Range{{Branch: at.History.Name(), From: first, To: last}}}, err
}

// queryOptions looks for the game, and warns of an inexact machine, only once a machine is wanted.
func (f frames) queryOptions(o Options, l notify.Listener, meter notify.Meter) query.Options {
	choice := sync.OnceValues(func() (machines.Choice, error) {
		if h := f.recording.Header; h.Machine.Inexact && !h.NoLog {
			l.Warnf("%s does not replay exactly, so RAM and lag between keyframes may differ from what was recorded", h.Machine.Name)
		}
		return o.Machine.For(f.recording)
	})
	return query.Options{
		Workers:  o.Workers,
		Progress: notify.InFrames(meter),
		NewMachine: func() (emu.Machine, error) {
			c, err := choice()
			if err != nil {
				return nil, err
			}
			return c.Open()
		},
	}
}

// A Hit is frames at which a condition holds, From and To included.
type Hit struct {
	Branch string       `json:"branch"`
	From   replay.Frame `json:"from"`
	To     replay.Frame `json:"to"`
}

// Find returns the first frame at which a condition holds, or with all every run of such
// frames. Over a whole recording it does so for each branch's own frames.
func Find(ctx context.Context, s *replay.Store, wanted spec.Spec, condition string, all bool, o Options, l notify.Listener) ([]Hit, error) {
	f, err := findFrames(ctx, s, wanted, o)
	if err != nil {
		return nil, err
	}
	meter := l.Begin("searching", notify.Frames)
	defer meter.Stop()
	found, err := query.Find(ctx, s, f.ranges, condition, all, f.queryOptions(o, l, meter))
	hits := []Hit{}
	for _, r := range found {
		hits = append(hits, Hit{r.Branch.Branch, r.From, r.To})
	}
	return hits, err
}
