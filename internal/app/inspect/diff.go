package inspect

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// A DiffResult says where two histories part, within their first Frames frames.
type DiffResult struct {
	A      DiffSide     `json:"a"`
	B      DiffSide     `json:"b"`
	Frames replay.Frame `json:"frames"`
	// Same says that they have one length, and differ in neither input nor state.
	Same    bool          `json:"same"`
	InputAt *replay.Frame `json:"input_at"`
	StateAt *replay.Frame `json:"state_at"`
	Unlike  bool          `json:"unlike_machines"`
	RAM     []DiffRange   `json:"ram"`
	// LastInputAt is the last frame at which the inputs differ. RejoinAt is the first after
	// StateAt at which the states are alike again, and PartAgainAt the next at which they are not.
	LastInputAt *replay.Frame `json:"last_input_at"`
	RejoinAt    *replay.Frame `json:"rejoin_at"`
	PartAgainAt *replay.Frame `json:"part_again_at"`

	// Replayed says that machines compared the states, without which RejoinAt is not known.
	Replayed bool `json:"-"`
}

// A DiffSide is one of the two histories.
type DiffSide struct {
	Name   string       `json:"name"`
	Frames replay.Frame `json:"frames"`
	Input  string       `json:"input,omitempty"` // at input_at
}

// A DiffRange is RAM that differs at StateAt, with each side's bytes in hexadecimal.
type DiffRange struct {
	Region  string `json:"region"`
	Offset  int    `json:"offset"`
	Address uint64 `json:"address"`
	Size    int    `json:"size"`
	A       string `json:"a"`
	B       string `json:"b"`
}

// DiffOptions say how to compare two branches.
type DiffOptions struct {
	// Machine helps to find their game and core.
	Machine machines.Choice
	// Ignore is RAM to leave out, as [spec.ParseRAM] reads it.
	Ignore []string
}

// Diff compares two branches from frame 0 to the earlier of the moments.
func Diff(ctx context.Context, first, second spec.Moment, o DiffOptions, l notify.Listener) (DiffResult, error) {
	report, replayed, err := compare(ctx, first, second, o, l)
	if err != nil {
		return DiffResult{}, err
	}
	result := newDiffResult(report, first.Frame == second.Frame)
	result.Replayed = replayed
	if result.A, err = newDiffSide(ctx, first, report.InputAt); err != nil {
		return DiffResult{}, err
	}
	result.B, err = newDiffSide(ctx, second, report.InputAt)
	return result, err
}

// compare falls back on the logs where a machine is not to be had, unless RAM is to be ignored.
func compare(ctx context.Context, first, second spec.Moment, given DiffOptions, l notify.Listener) (_ replay.DiffReport, replayed bool, _ error) {
	var missing error
	o := replay.DiffOptions{To: new(min(first.Frame, second.Frame)), Rejoin: true}
	o.NewMachine = func(r replay.RecordingInfo) (m emu.Machine, _ error) {
		m, missing = given.Machine.OpenFor(r)
		return m, missing
	}
	for _, text := range given.Ignore {
		r, err := spec.ParseRAM(text, first.History.Recording().Header.Regions)
		if err != nil {
			return replay.DiffReport{}, false, fmt.Errorf("--ignore: %w", err)
		}
		o.Ignore = append(o.Ignore, r)
	}
	meter := l.Begin("comparing", notify.Frames)
	defer meter.Stop()
	o.Progress = notify.InFrames(meter)
	report, err := replay.Diff(ctx, first.History, second.History, o)
	switch {
	case missing != nil && !given.Machine.Given() && len(o.Ignore) == 0:
		l.Warnf("only the logs are compared, and no RAM: %v", missing)
		o.NewMachine = nil
		report, err = replay.Diff(ctx, first.History, second.History, o)
	case report.Diverged && len(report.RAM) > 0:
		l.Warnf("this machine does not replay all of them as recorded, so it cannot tell whether they meet again; see verify")
	case report.Diverged && len(o.Ignore) > 0:
		err = fmt.Errorf("%w on this machine, so no RAM can be compared or ignored; see verify", replay.ErrDiverged)
	case report.Diverged:
		l.Warnf("this machine does not replay them as recorded, so only the logs are compared, and no RAM; see verify")
	}
	return report, missing == nil && !report.Diverged && !report.Unlike, err
}

// unlessZero returns nil for a frame that a report leaves at 0.
func unlessZero(frame replay.Frame) *replay.Frame {
	if frame == 0 {
		return nil
	}
	return &frame
}

func newDiffResult(report replay.DiffReport, sameLength bool) DiffResult {
	r := DiffResult{Frames: report.Frames, Unlike: report.Unlike, RAM: []DiffRange{}}
	if report.InputAt != replay.NoFrame {
		r.InputAt = &report.InputAt
	}
	if report.StateAt != replay.NoFrame {
		r.StateAt = &report.StateAt
	}
	r.LastInputAt, r.RejoinAt, r.PartAgainAt = unlessZero(report.LastInputAt), unlessZero(report.RejoinAt), unlessZero(report.PartAgainAt)
	r.Same = sameLength && r.InputAt == nil && r.StateAt == nil
	for _, d := range report.RAM {
		r.RAM = append(r.RAM, DiffRange{d.Region, d.Offset, d.Address, len(d.A), hex.EncodeToString(d.A), hex.EncodeToString(d.B)})
	}
	return r
}

func newDiffSide(ctx context.Context, m spec.Moment, inputAt replay.Frame) (DiffSide, error) {
	side := DiffSide{Name: m.History.Name().String(), Frames: m.Frame}
	if inputAt == replay.NoFrame {
		return side, nil
	}
	l, err := m.History.Entry(ctx, inputAt)
	if err != nil {
		return side, err
	}
	side.Input = "[" + spec.ShortHex(hex.EncodeToString(l.Input)) + "]"
	in, err := pad.Decode(l.Input)
	if err == nil && m.History.Recording().Header.Machine.InputFormat == pad.Format {
		side.Input = in.String()
	}
	if len(l.Writes) > 0 {
		side.Input += ", with " + spec.Count(len(l.Writes), "write") + " to RAM"
	}
	return side, nil
}
