package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// A Range is frames of a branch, From and To included.
type Range struct {
	Branch   replay.Name
	From, To replay.Frame
}

// OwnFrames returns each branch's frames after its fork, and all of those of a branch without a
// parent. Together they are every frame of the recording, once. The earliest come first.
func OwnFrames(l replay.Listing) []Range {
	ends := map[string]replay.Frame{}
	for _, b := range l.Branches {
		ends[b.Name.Branch] = b.Frames
	}
	var ranges []Range
	for _, b := range l.Branches {
		r := Range{Branch: b.Name, To: b.Frames}
		if b.Parent != "" {
			r.From = min(b.ForkFrame, ends[b.Parent]) + 1 // a sync or a recovery may leave the parent shorter
		}
		if r.From <= r.To {
			ranges = append(ranges, r)
		}
	}
	slices.SortStableFunc(ranges, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	return ranges
}

// Options say how to replay, for expressions that need a machine. The functions may be
// called from any goroutine, and NewMachine from several at once.
type Options struct {
	// NewMachine is called once for each worker, or twice for lag. A machine that is an [io.Closer] is closed.
	NewMachine func() (emu.Machine, error)
	// Workers is how many parts are evaluated at once: the number of processors if zero.
	Workers int
	// Progress is told how many frames are done, and of how many.
	Progress func(done, total replay.Frame)
}

// newScan checks ranges and expressions, and does no other work.
func newScan(ctx context.Context, store *replay.Store, ranges []Range, sources []string, o Options) (*scan, *frameScope, error) {
	s := &scan{store: store, options: o, sources: sources, ranges: slices.Clone(ranges), subject: subject{values: map[string]bool{}}}
	if len(ranges) == 0 {
		return nil, nil, errors.New("there are no frames to ask about")
	}
	for i, r := range ranges {
		h, err := store.History(ctx, r.Branch)
		switch {
		case err != nil:
			return nil, nil, err
		case r.Branch.Recording != ranges[0].Branch.Recording:
			return nil, nil, fmt.Errorf("%s and %s are in two recordings, and a question is about one", ranges[0].Branch, r.Branch)
		case r.From < 0 || r.From > r.To || r.To > h.Len():
			return nil, nil, fmt.Errorf("frames %d to %d of %s, which ends at %d: %w", r.From, r.To, h.Name(), h.Len(), replay.ErrNotFound)
		}
		s.ranges[i].Branch, s.subject.header = h.Name(), h.Recording().Header
		for name := range h.Totals() {
			s.subject.values[name] = true
		}
	}
	scope, err := newFrameScope(s.subject, sources)
	if err != nil {
		return nil, nil, err
	}
	s.replays = scope.needsMachine()
	return s, scope, nil
}

// A Trace is expressions that have been checked, and are ready to be evaluated at each of some frames.
// It is not safe for concurrent use.
type Trace struct {
	// IsCondition says of each expression whether its results are 0 for false and 1 for true.
	IsCondition []bool
	// Replays says that some expression needs a machine, and so takes as long as playing the frames.
	Replays bool
	scan    *scan
}

// NewTrace checks expressions against ranges of one recording. Mistakes wrap [ErrExpression].
func NewTrace(ctx context.Context, store *replay.Store, ranges []Range, expressions []string, o Options) (*Trace, error) {
	s, scope, err := newScan(ctx, store, ranges, expressions, o)
	if err != nil {
		return nil, err
	}
	t := &Trace{Replays: s.replays, scan: s}
	for _, e := range scope.expressions {
		t.IsCondition = append(t.IsCondition, e.kind() == reflect.Bool)
	}
	return t, nil
}

// Run calls row for each frame in order, with the result of each expression, until it returns
// an error. Row must not change the results. Of imported states, only they are frames.
func (t *Trace) Run(ctx context.Context, row func(branch replay.Name, frame replay.Frame, results []float64) error) error {
	return t.scan.run(ctx, func(branch replay.Name, s sample) error {
		for frame := s.from; frame <= s.to; frame++ {
			if err := row(branch, frame, s.results); err != nil {
				return err
			}
		}
		return nil
	})
}

var errFound = errors.New("each branch has its first frame")

// Find returns the first frame of each branch at which a condition holds, or with all every
// run of such frames. It passes over the frames whose values rule it out, without
// decoding or replaying them. Mistakes wrap [ErrExpression].
func Find(ctx context.Context, store *replay.Store, ranges []Range, condition string, all bool, o Options) ([]Range, error) {
	s, scope, err := newScan(ctx, store, ranges, []string{condition}, o)
	if err == nil {
		err = scope.expressions[0].requireCondition()
	}
	if err != nil {
		return nil, err
	}
	s.settle = true
	var found []Range
	unanswered := map[replay.Name]bool{}
	for _, r := range s.ranges {
		unanswered[r.Branch] = true
	}
	err = s.run(ctx, func(branch replay.Name, s sample) error {
		last := len(found) - 1
		switch {
		case s.results[0] != 1:
		case all && last >= 0 && found[last].Branch == branch && found[last].To == s.from-1:
			found[last].To = s.to
		case all:
			found = append(found, Range{branch, s.from, s.to})
		case unanswered[branch]:
			found = append(found, Range{branch, s.from, s.from})
			delete(unanswered, branch)
			if len(unanswered) == 0 {
				return errFound
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errFound) {
		return nil, err
	}
	return found, nil
}
