package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

const spacing = replay.DefaultKeyframeEvery

var scratch = replay.Name{Recording: "probe", Branch: replay.Root}

// measure records random play, and seeks in it. The sizes are differences
// between stores, so that what a recording costs once is not counted hourly.
func (p *prober) measure() (err error) {
	dir, err := os.MkdirTemp("", "reel-probe-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	f := &p.report.Figures
	f.KeyframeEvery, f.Frames = spacing, spacing*max(p.Trials/10, 4)
	inputs := p.inputs(f.Frames)

	var whole, empty, logOnly int64
	err = p.with(func(s *subject) (err error) {
		var checks []replay.Check
		whole, err = p.inStore(filepath.Join(dir, "whole"), func(store *replay.Store) (err error) {
			checks, err = p.timeRecording(store, s, inputs)
			if err != nil {
				return err
			}
			return p.timeSeeks(store, s)
		})
		if err != nil {
			return err
		}
		// The same entries without their keyframes, and then none at all.
		recordLog := func(name string, frames int) (int64, error) {
			return p.inStore(filepath.Join(dir, name), func(store *replay.Store) error {
				if err := s.restore(p.opening.states[0], 0); err != nil {
					return err
				}
				r, err := store.Create(p.ctx, scratch.Recording, s.Machine, replay.RecordOptions{KeyframeEvery: replay.Frame(frames + 1)})
				if err != nil {
					return err
				}
				for i := 0; i < frames && err == nil; i++ {
					err = r.RecordObserved(replay.Entry{Input: inputs[i]}, replay.Observed{Check: checks[i]})
				}
				return errors.Join(err, r.Close(p.ctx))
			})
		}
		logOnly, err = recordLog("log", f.Frames)
		if err != nil {
			return err
		}
		empty, err = recordLog("empty", 0)
		return err
	})
	f.KeyframeBytes = max(whole-logOnly, 0) / int64(f.Frames/spacing)
	f.BytesPerHour = max(whole-empty, 0) * p.info.FrameRate.Frames(time.Hour) / int64(f.Frames)
	return err
}

// inStore runs f on a new store in dir, and returns the size of its files afterwards.
func (p *prober) inStore(dir string, f func(*replay.Store) error) (size int64, err error) {
	store, err := replay.Open(p.ctx, objects.Dir(dir), replay.Options{Create: true, Cap: replay.NoCap})
	if err != nil {
		return 0, err
	}
	if err := errors.Join(f(store), store.Close()); err != nil {
		return 0, err
	}
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// timeRecording records the inputs from the start state, and returns each frame's check.
func (p *prober) timeRecording(store *replay.Store, s *subject, inputs [][]byte) (checks []replay.Check, err error) {
	if err := s.restore(p.opening.states[0], 0); err != nil {
		return nil, err
	}
	r, err := store.Create(p.ctx, scratch.Recording, s.Machine, replay.RecordOptions{KeyframeEvery: spacing})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close(p.ctx)) }()
	var keyframes []time.Duration
	var total time.Duration
	for i, input := range inputs {
		start := time.Now()
		if err := s.step(input); err != nil {
			return nil, err
		}
		due, stepped := r.KeyframeDue(), time.Now()
		if err := r.Record(replay.Entry{Input: input}); err != nil {
			return nil, err
		}
		total += time.Since(start)
		if due {
			keyframes = append(keyframes, time.Since(stepped))
		}
		checks = append(checks, replay.CheckOf(s.Machine))
		p.progress(stageFigures, i, 2*len(inputs))
	}
	p.report.Figures.FramesPerSecond = float64(len(inputs)) / max(total, 1).Seconds()
	p.report.Figures.KeyframeMillis, _ = medianAndWorst(keyframes)
	return checks, nil
}

func (p *prober) timeSeeks(store *replay.Store, s *subject) error {
	f := &p.report.Figures
	player, err := store.Play(p.ctx, scratch, s.Machine, replay.PlayOptions{CacheBytes: replay.NoCache})
	if err != nil {
		return err
	}
	// Seeks start past the first keyframe: before it, some machines must be restarted.
	seeks := make([]time.Duration, f.Frames/spacing)
	for i := range seeks {
		to := replay.Frame(spacing + 1 + p.rng.IntN(f.Frames-spacing))
		start := time.Now()
		if err := player.Seek(p.ctx, to); err != nil {
			return fmt.Errorf("seeking to frame %d: %w", to, err)
		}
		seeks[i] = time.Since(start)
		p.progress(stageFigures, f.Frames+i*spacing, 2*f.Frames)
	}
	f.SeekMillis, f.WorstSeekMillis = medianAndWorst(seeks)
	frame, diverged := player.Diverged()
	if diverged && p.exact() {
		p.report.Restore.add(fmt.Sprintf("in a recording, frame %d failed its check after a seek", frame))
		p.report.Unstable.Harmless = false
	}
	for frame := replay.Frame(0); frame <= player.Len(); frame += spacing {
		_, state, err := player.History().StateBefore(p.ctx, frame)
		if err != nil {
			return err
		}
		f.StateBytes = max(f.StateBytes, len(state))
	}
	return nil
}

func medianAndWorst(times []time.Duration) (median, worst float64) {
	if len(times) == 0 {
		return 0, 0
	}
	slices.Sort(times)
	const millisecond = float64(time.Millisecond)
	return float64(times[len(times)/2]) / millisecond, float64(times[len(times)-1]) / millisecond
}
