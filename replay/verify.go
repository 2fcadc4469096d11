package replay

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/emu"
)

// VerifyOptions say how to verify a branch.
type VerifyOptions struct {
	// Repair rebuilds the keyframes that are missing or damaged. They are durable on return.
	Repair bool
	// Workers bounds how many machines replay parts of the branch at once. It
	// is the number of processors if zero. With 1 the replay is one unbroken run.
	Workers int
	// Progress is told how many frames are done, and of how many.
	Progress func(done, total Frame)
}

// A VerifyReport says what a replay found.
type VerifyReport struct {
	// Frames is the branch's length.
	Frames Frame
	// DivergedAt is the first frame that failed its check, or 0 if none did.
	DivergedAt Frame
	// Damaged lists the keyframes that cannot be read, and were not rebuilt.
	Damaged []Frame
	// Rebuilt counts the keyframes that Repair wrote.
	Rebuilt int
}

const (
	// Each part plays on this far into the next, so that state which the checks
	// do not cover has time to show itself across the joint.
	verifyOverlap = 120
	// A part is worth a machine of its own from this length.
	verifyPart    = 10 * verifyOverlap
	progressEvery = 256
)

// Verify replays a whole branch against its checks, and reads all its keyframes.
// NewMachine is called once for each worker, and a machine that is an
// [io.Closer] is closed. Imported states are only read, and need no machine.
func (s *Store) Verify(ctx context.Context, name Name, newMachine func() (emu.Machine, error), o VerifyOptions) (VerifyReport, error) {
	h, err := s.History(ctx, name)
	if err != nil {
		return VerifyReport{}, err
	}
	v := &verifier{newMachine: newMachine, options: o, report: VerifyReport{Frames: h.end}}
	switch {
	case h.header.NoLog:
		v.report.Damaged, err = h.damagedKeyframes(ctx, 0, h.end)
	case o.Repair:
		err = v.repair(ctx, h)
	default:
		err = v.replay(ctx, h)
	}
	return v.report, err
}

type verifier struct {
	newMachine func() (emu.Machine, error)
	options    VerifyOptions

	mu     sync.Mutex
	report VerifyReport
	done   Frame
	// replaced says that a repair found damage, and not just gaps.
	replaced bool
}

func (v *verifier) replay(ctx context.Context, h *History) error {
	starts, err := v.split(ctx, h)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, from := range starts {
		to := v.report.Frames
		if i+1 < len(starts) {
			to = starts[i+1]
		}
		group.Go(func() error {
			own, err := h.store.History(ctx, h.branch.name)
			if err != nil {
				return err
			}
			damaged, err := own.damagedKeyframes(ctx, from+Frame(min(i, 1)), to)
			if err != nil {
				return err
			}
			v.mu.Lock()
			v.report.Damaged = append(v.report.Damaged, damaged...)
			v.mu.Unlock()
			return v.play(ctx, own, from, min(to+verifyOverlap, v.report.Frames), nil)
		})
	}
	err = group.Wait()
	slices.Sort(v.report.Damaged)
	return err
}

// split returns the frames at which the parts start.
func (v *verifier) split(ctx context.Context, h *History) ([]Frame, error) {
	parts := Frame(v.options.Workers)
	if parts <= 0 {
		parts = Frame(runtime.GOMAXPROCS(0))
	}
	parts = min(parts, h.end/verifyPart)
	if h.header.Machine.Inexact {
		parts = 1
	}
	starts := []Frame{0}
	for i := Frame(1); i < parts; i++ {
		k, _, err := h.itemAtOrBefore(ctx, keyframeRole, (h.end-verifyOverlap)/parts*i)
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return nil, err
		}
		if k.frame > starts[len(starts)-1] {
			starts = append(starts, k.frame)
		}
	}
	return starts, nil
}

// play replays frames on a new machine until one diverges. Rebuild, which may
// be nil, is as in Player.
func (v *verifier) play(ctx context.Context, h *History, from, to Frame, rebuild func(Frame, []byte) error) (err error) {
	m, err := v.newMachine()
	if err != nil {
		return err
	}
	defer closeMachine(m, &err)
	p, err := newPlayer(h, m, PlayOptions{CacheBytes: NoCache})
	if err != nil {
		return err
	}
	p.rebuild = rebuild
	if err := p.approach(ctx, from+min(from, 1)); err != nil {
		return err
	}
	for p.frame < to && p.diverged == 0 {
		if err := p.step(ctx); err != nil {
			return err
		}
		if p.frame%progressEvery == 0 && (!v.advance(p.frame) || ctx.Err() != nil) {
			return ctx.Err()
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if p.diverged != 0 && (v.report.DivergedAt == 0 || p.diverged < v.report.DivergedAt) {
		v.report.DivergedAt = p.diverged
	}
	return nil
}

// advance reports progress, and whether a part at a frame need go on.
func (v *verifier) advance(frame Frame) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.done += progressEvery
	if v.options.Progress != nil {
		v.options.Progress(min(v.done, v.report.Frames), v.report.Frames)
	}
	return v.report.DivergedAt == 0 || frame < v.report.DivergedAt
}

// damagedKeyframes reads the keyframes in a range of frames. For a damaged page
// of their table it lists the page's first.
func (h *History) damagedKeyframes(ctx context.Context, from, to Frame) ([]Frame, error) {
	var damaged []Frame
	var buf []byte
	for again := true; again; {
		again = false
		for k, err := range h.itemsFrom(ctx, keyframeRole, from) {
			if k.frame > to {
				break
			}
			if err == nil {
				buf, err = h.readKeyframe(ctx, k, buf)
			}
			if errors.Is(err, ErrCorrupt) {
				// It may only have been thinned meanwhile.
				was := h.branch.object
				if err := h.Refresh(ctx); err != nil {
					return nil, err
				}
				again = h.branch.object != was
				if again {
					break
				}
				damaged = append(damaged, k.frame)
			} else if err != nil {
				return nil, fmt.Errorf("read the keyframe at frame %d of %s: %w", k.frame, h.branch.name, err)
			}
			from = k.frame + 1
		}
	}
	return damaged, nil
}
