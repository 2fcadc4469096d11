package inspect

import (
	"context"
	"fmt"

	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// VerifyOptions say how to verify. Repair and Workers are as in [replay.VerifyOptions].
type VerifyOptions struct {
	// Machine helps to find the recording's game and core.
	Machine machines.Choice
	Repair  bool
	Workers int
}

// A VerifyResult says whether a branch replays as it was recorded.
type VerifyResult struct {
	Recording  string         `json:"recording"`
	Branch     string         `json:"branch"`
	OK         bool           `json:"ok"`
	Frames     replay.Frame   `json:"frames"`
	DivergedAt *replay.Frame  `json:"diverged_at"`
	Damaged    []replay.Frame `json:"damaged_keyframes"`
	Rebuilt    int            `json:"rebuilt"`

	failure error
}

// Err returns nil if the branch is OK, and otherwise an error that says what to do.
func (r VerifyResult) Err() error { return r.failure }

// Verify replays the whole branch of a moment. What it finds wrong is no error,
// but part of the result.
func Verify(ctx context.Context, at spec.Moment, o VerifyOptions, l notify.Listener) (_ VerifyResult, err error) {
	name, recording := at.History.Name(), at.History.Recording()
	if !recording.Header.NoLog {
		if o.Machine, err = o.Machine.For(recording); err != nil {
			return VerifyResult{}, err
		}
	}
	meter := l.Begin("replaying", notify.Frames)
	defer meter.Stop()
	report, err := at.Store.Verify(ctx, name, o.Machine.Open, replay.VerifyOptions{
		Repair: o.Repair, Workers: o.Workers,
		Progress: notify.InFrames(meter),
	})
	if err != nil {
		return VerifyResult{}, err
	}
	failure := failureOf(at.Store, name, recording.Header, report)
	result := VerifyResult{
		Recording: name.Recording, Branch: name.Branch, OK: failure == nil, Frames: report.Frames,
		Damaged: append([]replay.Frame{}, report.Damaged...), Rebuilt: report.Rebuilt, failure: failure,
	}
	if report.DivergedAt != 0 {
		result.DivergedAt = &report.DivergedAt
	}
	return result, nil
}

// failureOf returns what is wrong with a branch of a store.
func failureOf(s *replay.Store, name replay.Name, h replay.Header, report replay.VerifyReport) error {
	switch {
	case report.DivergedAt != 0 && h.Machine.Inexact:
		return fmt.Errorf("%w at frame %d of %s: %s is known not to replay exactly", replay.ErrDiverged, report.DivergedAt, name, h.Machine.Name)
	case report.DivergedAt != 0:
		return fmt.Errorf("%w at frame %d of %s: use the core version and options that recorded it, or test the machine with probe", replay.ErrDiverged, report.DivergedAt, name)
	case len(report.Damaged) == 0:
		return nil
	}
	var damaged spec.FrameSet
	for _, frame := range report.Damaged {
		damaged.Add(frame, frame)
	}
	return &replay.DamageError{
		Store: s, Name: name, Rebuildable: !h.NoLog && !h.Machine.Inexact,
		Err: fmt.Errorf("%w: it has %s, at %v", replay.ErrCorrupt, spec.Count(len(report.Damaged), "damaged keyframe"), damaged),
	}
}
