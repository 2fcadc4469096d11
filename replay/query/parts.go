package query

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/replay"
)

// A part is frames of one branch that one worker takes in a row.
type part struct {
	branch   replay.Name
	from, to replay.Frame
	samples  chan []sample // gets one result
}

const (
	// A part that is replayed has about this many frames. With fewer the workers end closer
	// together, and with more they restore fewer keyframes.
	leastReplayed, mostReplayed = 120, 4096
	partsPerWorker              = 16
	// readAtOnce is the frames of a part that needs no machine.
	readAtOnce = 1 << 16
)

// A scan evaluates expressions over ranges of branches, on several workers, and
// hands the results over in order.
type scan struct {
	store   *replay.Store
	options Options
	subject subject
	sources []string
	ranges  []Range
	// settle lets bounds stand for the frames' results, which must then be one condition.
	settle bool
	// replays says that the expressions need a machine.
	replays bool
}

func (s *scan) frames() (total replay.Frame) {
	for _, r := range s.ranges {
		total += r.To - r.From + 1
	}
	return total
}

// run calls take with each sample, until it returns an error.
func (s *scan) run(ctx context.Context, take func(replay.Name, sample) error) error {
	workers := cmp.Or(max(s.options.Workers, 0), runtime.GOMAXPROCS(0))
	group, ctx := errgroup.WithContext(ctx)
	toWork, inOrder := make(chan part), make(chan part, 2*workers)
	group.Go(func() error {
		defer close(toWork)
		defer close(inOrder)
		return s.divide(ctx, workers, func(p part) error {
			p.samples = make(chan []sample, 1)
			if err := send(ctx, inOrder, p); err != nil {
				return err
			}
			return send(ctx, toWork, p)
		})
	})
	for range workers {
		group.Go(func() error { return s.work(ctx, toWork) })
	}
	group.Go(func() error {
		done, total := replay.Frame(0), s.frames()
		for p := range inOrder {
			var samples []sample
			select {
			case samples = <-p.samples:
			case <-ctx.Done():
				return ctx.Err()
			}
			for _, sample := range samples {
				if sample.err != nil {
					return sample.err
				}
				if err := take(p.branch, sample); err != nil {
					return err
				}
			}
			done += p.to - p.from + 1
			if s.options.Progress != nil {
				s.options.Progress(done, total)
			}
		}
		return nil
	})
	return group.Wait()
}

func send(ctx context.Context, to chan<- part, p part) error {
	select {
	case to <- p:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// divide cuts the ranges into parts. One that is replayed ends at a keyframe, so that
// the next starts from there and no frame is played twice.
func (s *scan) divide(ctx context.Context, workers int, add func(part) error) error {
	size := replay.Frame(readAtOnce)
	if s.replays {
		size = min(max(s.frames()/replay.Frame(workers*partsPerWorker), leastReplayed), mostReplayed)
	}
	for _, r := range s.ranges {
		var h *replay.History
		for from := r.From; from <= r.To; {
			p := part{branch: r.Branch, from: from, to: min(from+size-1, r.To)}
			if s.subject.header.NoLog || s.replays && p.to < r.To {
				var err error
				if h == nil {
					h, err = s.store.History(ctx, r.Branch)
				}
				if err == nil {
					p, err = alignPart(ctx, h, p, r.To)
				}
				if err != nil {
					return err
				}
			}
			if p.from > r.To {
				break
			}
			if err := add(p); err != nil {
				return err
			}
			from = p.to + 1
		}
	}
	return nil
}

// alignPart moves the end of a part on to a keyframe, or to last. Of imported states, a part is the next one alone.
func alignPart(ctx context.Context, h *replay.History, p part, last replay.Frame) (part, error) {
	imported := h.Recording().Header.NoLog
	if imported {
		p.to = p.from
	}
	next := last + 1
	for frame, err := range h.Keyframes(ctx, p.to) {
		if err != nil && imported {
			return p, err
		}
		if err == nil { // else the Player warns, and does without
			next = frame
		}
		break
	}
	p.to = min(next, last)
	if imported {
		p.from = next
	}
	return p, nil
}
