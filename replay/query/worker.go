package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
)

// A sample is frames in a row that have the same results, or the error that ended a part.
type sample struct {
	from, to replay.Frame
	results  []float64
	err      error
}

// A span is frames whose values are read together. Values is nil if none are wanted.
type span struct {
	from, to replay.Frame
	values   replaybridge.ValueSpan
}

// A worker evaluates parts, on a machine of its own if they need one.
type worker struct {
	*scan
	scope   *frameScope
	history *replay.History
	machine emu.Machine
	player  *replay.Player // of history's branch, once it is needed
	lag     playback.LagFinder
	samples []sample
	results []float64
}

func (s *scan) work(ctx context.Context, parts <-chan part) (err error) {
	w := &worker{scan: s, lag: playback.LagFinder{Store: s.store, NewMachine: s.options.NewMachine}}
	w.scope, err = newFrameScope(s.subject, s.sources)
	if err != nil {
		return err
	}
	for p := range parts {
		w.samples = nil
		if err := w.evaluatePart(ctx, p); err != nil {
			// It counts only if the frames before it do not answer the question.
			w.samples, w.history = append(w.samples, sample{err: err}), nil
		}
		p.samples <- w.samples
	}
	for _, m := range []emu.Machine{w.machine, w.lag.SecondMachine()} {
		if c, ok := m.(io.Closer); ok {
			err = errors.Join(err, c.Close())
		}
	}
	return err
}

func (w *worker) evaluatePart(ctx context.Context, p part) (err error) {
	if w.history == nil || w.history.Name() != p.branch {
		w.player = nil
		w.history, err = w.store.History(ctx, p.branch)
		if err != nil {
			return err
		}
	}
	if w.history.Len() < p.to {
		return fmt.Errorf("%s was replaced by a shorter branch while it was being read: %w", p.branch, replay.ErrNotFound)
	}
	if len(w.scope.valueNames) == 0 {
		return w.evaluateSpan(ctx, span{from: p.from, to: p.to})
	}
	for values, err := range replaybridge.ValueSpans(ctx, w.history, int64(p.from), int64(p.to)) {
		if err == nil {
			from, to := values.Frames()
			err = w.evaluateSpan(ctx, span{replay.Frame(from), replay.Frame(to), values})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) evaluateSpan(ctx context.Context, s span) (err error) {
	scope := w.scope
	if w.settle {
		if b := boundsOf(scope.expressions[0].program.Node(), s); b.least == b.most && !b.gaps {
			w.add(s.from, s.to, []float64{b.least})
			return ctx.Err()
		}
	}
	columns, variables := make([][]float64, len(scope.valueNames)), make([]string, len(scope.valueNames))
	for i, name := range scope.valueNames {
		variables[i] = valuePrefix + name
		columns[i], err = s.values.Values(ctx, name)
		if err != nil {
			return err
		}
	}
	valuesAlone := !scope.usesFrame && !scope.usesInput && !w.replays
	for frame := s.from; frame <= s.to; frame++ {
		at, changed := int(frame-s.from), frame == s.from
		for i, column := range columns {
			if at == 0 || !same(column[at], column[at-1]) {
				scope.variables[variables[i]], changed = column[at], true
			}
		}
		if valuesAlone && !changed {
			w.samples[len(w.samples)-1].to = frame
			continue
		}
		if err := w.show(ctx, frame); err != nil {
			return err
		}
		w.results, err = scope.evaluate(w.results[:0])
		if err := cmp.Or(emu.Err(w.machine), err); err != nil {
			return fmt.Errorf("at frame %d of %s: %w", frame, w.history.Name(), err)
		}
		w.add(frame, frame, w.results)
	}
	return ctx.Err()
}

func same(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

// add notes the results of the frames that come next.
func (w *worker) add(from, to replay.Frame, results []float64) {
	if n := len(w.samples); n > 0 && slices.EqualFunc(w.samples[n-1].results, results, same) {
		w.samples[n-1].to = to
		return
	}
	w.samples = append(w.samples, sample{from: from, to: to, results: slices.Clone(results)})
}

// show gives the scope all that it needs of a frame but its values.
func (w *worker) show(ctx context.Context, frame replay.Frame) (err error) {
	scope := w.scope
	if scope.usesFrame {
		scope.variables["frame"] = int(frame)
	}
	scope.input = pad.Input{}
	if scope.usesInput && frame > 0 {
		_, scope.input, err = playback.PadEntry(ctx, w.history.Name(), w, frame)
	}
	if err == nil && scope.needsMachine() {
		err = w.openMachine()
	}
	switch {
	case err != nil:
	case scope.usesLag:
		scope.variables["lag"], err = w.lag.Lagged(ctx, w.history, w, w.machine, frame)
	case scope.usesRAM:
		err = w.Seek(ctx, frame)
	}
	if err == nil && scope.usesRAM {
		scope.showRAM(w.machine)
	}
	return err
}

func (w *worker) openMachine() error {
	if w.machine != nil {
		return nil
	}
	if w.options.NewMachine == nil {
		return errors.New("RAM and lag need a machine, and the options give none")
	}
	m, err := w.options.NewMachine()
	if err == nil {
		w.machine = m
	}
	return err
}

// Entry, State and Seek make a worker the [playback.Course] of its branch.
func (w *worker) Entry(ctx context.Context, frame replay.Frame) (replay.Entry, error) {
	l, err := w.history.Entry(ctx, frame)
	return l.Entry, err
}

func (w *worker) State(ctx context.Context) ([]byte, error) { return w.player.State(ctx) }

func (w *worker) Seek(ctx context.Context, frame replay.Frame) (err error) {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case w.player == nil:
		w.player, err = w.store.Play(ctx, w.history.Name(), w.machine, replay.PlayOptions{At: frame, CacheBytes: replay.NoCache})
	case w.player.Frame() == frame:
	case w.player.Frame() == frame-1:
		err = w.player.Step(ctx)
	default:
		err = w.player.Seek(ctx, frame)
	}
	if err != nil {
		return err
	}
	if at, diverged := w.player.Diverged(); diverged && !w.subject.header.Machine.Inexact {
		return fmt.Errorf("%w at frame %d of %s: use the core version and options that recorded it", replay.ErrDiverged, at, w.history.Name())
	}
	return nil
}
