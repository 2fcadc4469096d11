package inspect

import (
	"context"
	"encoding/hex"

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

// Diff compares two branches from frame 0 to the earlier of the moments. Machine
// helps to find their game and core.
func Diff(ctx context.Context, first, second spec.Moment, machine machines.Choice, l notify.Listener) (DiffResult, error) {
	report, err := compare(ctx, first, second, machine, l)
	if err != nil {
		return DiffResult{}, err
	}
	result := newDiffResult(report, first.Frame == second.Frame)
	if result.A, err = newDiffSide(ctx, first, report.InputAt); err != nil {
		return DiffResult{}, err
	}
	result.B, err = newDiffSide(ctx, second, report.InputAt)
	return result, err
}

// compare falls back on the logs where a machine is not to be had.
func compare(ctx context.Context, first, second spec.Moment, machine machines.Choice, l notify.Listener) (replay.DiffReport, error) {
	var missing error
	o := replay.DiffOptions{To: new(min(first.Frame, second.Frame)), NewMachine: func(r replay.RecordingInfo) (m emu.Machine, _ error) {
		m, missing = machine.OpenFor(r)
		return m, missing
	}}
	report, err := replay.Diff(ctx, first.History, second.History, o)
	if missing != nil && !machine.Given() {
		l.Warnf("only the logs are compared, and no RAM: %v", missing)
		o.NewMachine = nil
		return replay.Diff(ctx, first.History, second.History, o)
	}
	if report.Diverged {
		l.Warnf("this machine does not replay them as recorded, so only the logs are compared, and no RAM; see verify")
	}
	return report, err
}

func newDiffResult(report replay.DiffReport, sameLength bool) DiffResult {
	r := DiffResult{Frames: report.Frames, Unlike: report.Unlike, RAM: []DiffRange{}}
	if report.InputAt != replay.NoFrame {
		r.InputAt = &report.InputAt
	}
	if report.StateAt != replay.NoFrame {
		r.StateAt = &report.StateAt
	}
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
