package bot

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// A Turn is what a bot sees of one frame. Nothing in it may be changed, or kept
// after Tick returns.
type Turn struct {
	// Frame is the frame that the machine is at.
	Frame replay.Frame
	// Settings are those in effect. NewSeed and NewMeta say that they differ
	// from the frame before: a bot with a generator of its own seeds it again.
	Settings
	NewSeed, NewMeta bool
	// RAM is empty if the machine is not an [emu.Memory]. To change it, return Writes.
	RAM []emu.Region
	// Human is the input that a person is holding, if any.
	Human []byte
	// Live is false during a rebuild, when the Action is only compared with the
	// log. It may silence a bot's reports, and must not sway what the bot does.
	Live bool

	machine   emu.Machine
	logged    []replay.Decision // the frame's own, during a rebuild
	decisions []replay.Decision
	bytes     int // that the decisions take
}

// Picture returns the frame's picture, or nil if the machine has none.
func (t *Turn) Picture() *image.RGBA {
	d, ok := t.machine.(emu.Display)
	if ok {
		return d.Picture()
	}
	return nil
}

// A Decider makes a choice that may be slow and cannot be repeated. Pick indexes
// the options; where there are none it is 0, and the note is the answer.
type Decider func(ctx context.Context, question string, options []string) (pick int, note string, err error)

// Decide asks the decider, and logs the answer with the frame. During a rebuild
// the decider is never called: the answer is the logged one, or the first option
// where the log has none.
func (t *Turn) Decide(ctx context.Context, question string, options []string, decider Decider) (replay.Decision, error) {
	d := replay.Decision{Question: question, Options: slices.Clone(options)}
	switch n := len(t.decisions); {
	case t.Live:
		var err error
		d.Pick, d.Note, err = decider(ctx, question, options)
		if err != nil {
			return replay.Decision{}, err
		}
		if d.Pick < 0 || d.Pick >= max(len(options), 1) {
			return replay.Decision{}, fmt.Errorf("it picked option %d of %d, which count from 0, for %.80q", d.Pick, len(options), question)
		}
	case n < len(t.logged):
		d.Pick, d.Note = pickAmong(options, t.logged[n]), t.logged[n].Note
	}
	t.bytes += sizeOf(d)
	if t.bytes > replay.MaxEntry {
		return replay.Decision{}, errors.New("its decisions in one frame are past the limit of 16 MiB")
	}
	t.decisions = append(t.decisions, d)
	return d, nil
}

// pickAmong finds a logged pick among options, which a changed bot may have reordered.
func pickAmong(options []string, logged replay.Decision) int {
	switch {
	case len(options) == 0 || len(logged.Options) == 0:
		return 0
	case slices.Equal(options, logged.Options):
		return logged.Pick
	}
	return max(slices.Index(options, logged.Options[logged.Pick]), 0)
}

// sizeOf is about the memory that a decision takes.
func sizeOf(d replay.Decision) int {
	n := 128 + len(d.Question) + len(d.Note)
	for _, option := range d.Options {
		n += 16 + len(option)
	}
	return n
}
