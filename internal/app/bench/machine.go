package bench

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// MinFrames is the shortest run that can be measured: two keyframes.
const MinFrames = 2 * keyframeEvery

// MachineOptions say how to measure a machine. A count of zero leaves its part out.
type MachineOptions struct {
	// Rounds is how often Frames are run bare, recorded and verified.
	Rounds int
	Frames replay.Frame
	// Lengths are the playing times of recordings to make, and Seeks says how
	// many frames are sought in each.
	Lengths []time.Duration
	Seeks   int
	// Keep, if set, is a folder that keeps those recordings for later runs.
	Keep     string
	Seed     uint64
	Progress Progress
}

// A MachineReport says what recording a machine costs.
type MachineReport struct {
	Machine    string      `json:"machine"`
	Version    string      `json:"version"`
	Speed      *Speed      `json:"speed,omitempty"`
	Recordings []Recording `json:"recordings,omitempty"`
}

// Speed compares reel with the bare machine and the plain recorder.
type Speed struct {
	Frames replay.Frame `json:"frames"`
	Rounds int          `json:"rounds"`
	// Record is from making the store to closing it. Verify has the making of
	// its machines in it, and so has its baseline. Each is the median round's.
	Record Comparison `json:"record"`
	Verify Comparison `json:"verify"`
	// RecordWithin sets a recording against its own machine's part of it. A host
	// whose speed varies cannot move that, but it hides any slowing of the machine.
	RecordWithin Comparison `json:"record_within"`
	// The caller's time on a keyframe, less the machine's own, over all rounds.
	Keyframe        Spread  `json:"keyframe"`
	PlainKeyframe   Spread  `json:"plain_keyframe"`
	KeyframeToPlain float64 `json:"keyframe_to_plain"` // at p99
}

// A Comparison is reel's time over the bare machine's.
type Comparison struct {
	Reel  Seconds `json:"seconds"`
	Bare  Seconds `json:"bare_seconds"`
	Ratio float64 `json:"ratio"`
	// Least and Most are the ratios of the other rounds at their extremes.
	Least float64 `json:"least"`
	Most  float64 `json:"most"`
}

func compare(reel, bare Seconds) Comparison {
	return Comparison{Reel: reel, Bare: bare, Ratio: ratio(reel, bare)}
}

func medianOf(rounds []Comparison) Comparison {
	slices.SortFunc(rounds, func(a, b Comparison) int { return cmp.Compare(a.Ratio, b.Ratio) })
	c := rounds[len(rounds)/2]
	c.Least, c.Most = rounds[0].Ratio, rounds[len(rounds)-1].Ratio
	return c
}

// Machine measures the machine that open makes, played by the random bot. It
// fails with [replay.ErrDiverged] if a replay is not as recorded.
func Machine(ctx context.Context, open func() (emu.Machine, error), o MachineOptions) (r MachineReport, err error) {
	s := subject{open, o.Seed}
	var info emu.Info
	if err := s.with(func(m emu.Machine) error { info = emu.Describe(m); return nil }); err != nil {
		return r, err
	}
	r.Machine, r.Version = info.Name, info.Version
	for _, length := range o.Lengths {
		frames := info.FrameRate.Frames(length)
		if frames < MinFrames {
			return r, fmt.Errorf("%v is too short to measure: it takes %d frames", length, MinFrames)
		}
	}
	err = inTemp(func(temp string) (err error) {
		if o.Rounds > 0 {
			if r.Speed, err = s.speed(ctx, temp, o); err != nil {
				return err
			}
		}
		r.Recordings, err = s.recordings(ctx, info, temp, o)
		return err
	})
	return r, err
}

func (s subject) speed(ctx context.Context, temp string, o MachineOptions) (*Speed, error) {
	var records, withins, verifies []Comparison
	var keyframes, plainKeyframes []time.Duration
	for n := range o.Rounds {
		o.Progress.tell(fmt.Sprintf("round %d of %d", n+1, o.Rounds))
		dir := filepath.Join(temp, fmt.Sprint("round", n))
		var recorded, own, bare, opened, verified Seconds
		// The bare run lies between the two that are compared with it.
		for _, part := range []func() error{
			func() error {
				return s.with(func(m emu.Machine) (err error) {
					note := func(d time.Duration) { keyframes = append(keyframes, d) }
					recorded, err = timed(func() (err error) {
						own, err = s.record(ctx, m, o.Frames, dir, note)
						return err
					})
					return err
				})
			},
			func() (err error) {
				opened, bare, err = s.timeBare(ctx, o.Frames)
				return err
			},
			func() (err error) {
				verified, err = timed(func() error { return s.verify(ctx, dir) })
				return err
			},
			func() error {
				times, err := s.timePlain(ctx, o.Frames)
				plainKeyframes = append(plainKeyframes, times...)
				return err
			},
		} {
			runtime.GC() // so that none pays for another's garbage
			if err := part(); err != nil {
				return nil, err
			}
		}
		records, verifies = append(records, compare(recorded, bare)), append(verifies, compare(verified, opened))
		withins = append(withins, compare(recorded, own))
	}
	r := &Speed{
		Frames: o.Frames, Rounds: o.Rounds, Record: medianOf(records), Verify: medianOf(verifies), RecordWithin: medianOf(withins),
		Keyframe: spreadOf(keyframes), PlainKeyframe: spreadOf(plainKeyframes),
	}
	r.KeyframeToPlain = ratio(r.Keyframe.P99, r.PlainKeyframe.P99)
	return r, nil
}

// timeBare times a bare run with and without making and closing its machine.
func (s subject) timeBare(ctx context.Context, frames replay.Frame) (with, without Seconds, err error) {
	with, err = timed(func() error {
		return s.with(func(m emu.Machine) (err error) {
			without, err = timed(func() error { return s.bare(ctx, m, frames, func([]byte) {}) })
			return err
		})
	})
	return with, without, err
}

// timePlain returns the plain recorder's time on each keyframe after the start state.
func (s subject) timePlain(ctx context.Context, frames replay.Frame) (times []time.Duration, err error) {
	p, err := newPlainRecorder()
	if err != nil {
		return nil, err
	}
	err = s.with(func(m emu.Machine) error {
		return s.bare(ctx, m, frames, func(state []byte) {
			began := time.Now()
			p.add(state)
			times = append(times, time.Since(began))
		})
	})
	if err != nil {
		return nil, err
	}
	return times[1:], nil
}

func (s subject) verify(ctx context.Context, dir string) error {
	store, err := replay.Open(ctx, objects.Dir(dir), replay.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	report, err := store.Verify(ctx, branchName, s.open, replay.VerifyOptions{})
	switch {
	case err != nil:
		return err
	case report.DivergedAt != 0:
		return diverged(report.DivergedAt)
	case len(report.Damaged) > 0:
		return fmt.Errorf("%w: the keyframe at frame %d did not come back", replay.ErrCorrupt, report.Damaged[0])
	}
	return nil
}

func diverged(at replay.Frame) error {
	return fmt.Errorf("%w at frame %d, so this machine cannot be measured; test it with probe", replay.ErrDiverged, at)
}
