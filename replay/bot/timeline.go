package bot

import (
	"maps"
	"slices"
	"sort"

	"github.com/reel/reel/replay"
)

// A timeline says which frames of a branch a bot played, and what its settings
// were at each. While others played, the bot's last settings stay in effect, and
// before its first run those of that run. So each rebuild gives the bot what the
// rebuild before it gave.
type timeline struct {
	name     string
	all, own []replay.Run // both end with the run that is starting
}

// newTimeline adds a run of the named bot to the past of a branch that ends at a
// frame and has some metadata.
func newTimeline(name string, past []replay.Run, end replay.Frame, meta map[string]string, o Options) timeline {
	run := replay.Run{From: end, Bot: name}
	for _, r := range past {
		if r.Bot == name {
			run.Seed, meta = r.Seed, r.Options
		}
	}
	if o.Seed != nil {
		run.Seed = *o.Seed
	}
	run.Options = map[string]string{}
	maps.Copy(run.Options, meta)
	maps.Copy(run.Options, o.Record.Meta)
	maps.DeleteFunc(run.Options, func(_, value string) bool { return value == "" })

	all := append(slices.DeleteFunc(past, func(r replay.Run) bool { return r.From >= end }), run)
	own := slices.DeleteFunc(slices.Clone(all), func(r replay.Run) bool { return r.Bot != name })
	return timeline{name, all, own}
}

// starting returns the run that is starting.
func (t timeline) starting() *replay.Run { return &t.all[len(t.all)-1] }

// runAt returns the index of the run that plays on from a frame, or -1.
func runAt(runs []replay.Run, frame replay.Frame) int {
	return sort.Search(len(runs), func(i int) bool { return runs[i].From > frame }) - 1
}

// played reports whether it was this bot that played on from a frame.
func (t timeline) played(frame replay.Frame) bool {
	i := runAt(t.all, frame)
	return i >= 0 && t.all[i].Bot == t.name
}

// turn returns a Turn with the settings at a frame.
func (t timeline) turn(frame replay.Frame) Turn {
	i := max(runAt(t.own, frame), 0)
	run := t.own[i]
	turn := Turn{Frame: frame, Settings: Settings{run.Seed, run.Options}}
	if i > 0 && run.From == frame {
		turn.NewSeed, turn.NewMeta = run.Seed != t.own[i-1].Seed, !maps.Equal(run.Options, t.own[i-1].Options)
	}
	return turn
}
