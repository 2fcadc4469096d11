package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay/internal/inputlog"
)

// NoFrame stands in a DiffReport where there is no difference.
const NoFrame Frame = -1

// DiffOptions say how to compare two histories.
type DiffOptions struct {
	// NewMachine makes a machine for a recording. It is called once for each side,
	// and only if the logs leave a doubt or show a difference. A machine that is
	// an [io.Closer] is closed. If it is nil, the logged checks alone are compared.
	NewMachine func(RecordingInfo) (emu.Machine, error)
	// To, if set, is the last frame to compare.
	To *Frame
	// Ignore leaves ranges of RAM out. A state is then the rest of RAM, and nothing else.
	// No check tells of that, so it needs NewMachine, and replays the frames whose checks differ.
	Ignore []RAMRange
	// Rejoin also looks for where the two come together again.
	Rejoin bool
	// Progress, if set, is told how far a search that replays frame by frame has come.
	Progress func(frame, last Frame)
}

// A RAMRange is Size bytes from Offset within the named region of RAM.
type RAMRange struct {
	Region       string
	Offset, Size int
}

// A DiffReport says where two histories part.
type DiffReport struct {
	// Frames is the last frame that was compared: the shorter one's end, or To.
	Frames Frame
	// InputAt is the first frame whose entries differ in input or in writes to RAM,
	// or NoFrame. The human's input and decisions do not count.
	InputAt Frame
	// StateAt is the first frame at which the machines differ, or NoFrame.
	StateAt Frame
	// RAM is what differs at StateAt, in the order of the regions.
	RAM []RAMDiff
	// Unlike says that the machines are of different kinds. StateAt is then 0.
	Unlike bool
	// Diverged says that a machine did not replay as recorded. StateAt is then
	// from the logged checks, and there is no RAM, unless that showed only in the search
	// for RejoinAt.
	Diverged bool

	// The rest is for [DiffOptions.Rejoin], and is 0 where there is no such frame.

	// LastInputAt is the last frame whose entries differ as those of InputAt do.
	LastInputAt Frame
	// RejoinAt is the first frame after StateAt at which the machines are alike again, and
	// PartAgainAt the first after that at which they differ. Both need the machines.
	RejoinAt, PartAgainAt Frame
}

// A RAMDiff is a run of bytes that all differ.
type RAMDiff struct {
	Region  string
	Offset  int
	Address uint64 // on the machine's bus
	A, B    []byte
}

// Diff finds the first frames at which two histories differ, in input and in
// state. They may be of different recordings, or in different stores. A state is
// the machine's RAM and whatever its checks are taken from.
//
// The logs lead it to the place, and it replays only around there. So if states
// differ for a frame or two, long after inputs first did, and then agree again,
// there is one chance in 65,536 that their checks hide it.
func Diff(ctx context.Context, a, b *History, o DiffOptions) (DiffReport, error) {
	for _, h := range []*History{a, b} {
		if h.header.NoLog {
			return DiffReport{}, fmt.Errorf("cannot compare %s: %w", h.branch.name, ErrNoLog)
		}
	}
	if err := o.checkIgnored(a); err != nil {
		return DiffReport{}, err
	}
	r := DiffReport{Frames: min(a.end, b.end)}
	if o.To != nil {
		r.Frames = max(0, min(r.Frames, *o.To))
	}
	r.Unlike = a.header.Machine.Name != b.header.Machine.Name || a.header.Check != b.header.Check ||
		!slices.Equal(a.header.Regions, b.header.Regions)
	logs, err := compareLogs(ctx, a, b, r.Frames)
	r.InputAt, r.StateAt = logs.input, logs.check
	if err == nil && o.Rejoin && logs.input != NoFrame {
		r.LastInputAt, err = lastInputDifference(ctx, a, b, r.Frames)
	}
	switch {
	case err != nil:
		return DiffReport{}, err
	case r.Unlike:
		r.StateAt = 0
	case logs.doubt == NoFrame:
	case o.NewMachine != nil:
		err = compareStates(ctx, [2]*History{a, b}, o, logs, &r)
	case logs.check == 1 && a.header.start != b.header.start:
		r.StateAt = 0
	}
	return r, err
}

func (o *DiffOptions) checkIgnored(h *History) error {
	if len(o.Ignore) > 0 && o.NewMachine == nil {
		return errors.New("RAM can be ignored only with a machine to replay on")
	}
	for _, r := range o.Ignore {
		inside := func(region Region) bool {
			return region.Name == r.Region && r.Offset >= 0 && r.Size > 0 && r.Size <= region.Size-r.Offset
		}
		if !slices.ContainsFunc(h.header.Regions, inside) {
			return fmt.Errorf("cannot ignore %d bytes at offset %d of %q, which are outside the RAM of %s", r.Size, r.Offset, r.Region, h.recording.name)
		}
	}
	return nil
}

// A logDiff holds the first frames at which two logs differ, or NoFrame.
type logDiff struct {
	input, check Frame
	doubt        Frame // the states are equal before this one
}

func compareLogs(ctx context.Context, a, b *History, end Frame) (logDiff, error) {
	d := logDiff{NoFrame, NoFrame, NoFrame}
	ma, mb := &a.header.Machine, &b.header.Machine
	if a.header.start != b.header.start || ma.ROMHash != mb.ROMHash || ma.Version != mb.Version || !maps.Equal(ma.Options, mb.Options) {
		d.doubt = 0
	}
	shared, err := a.sharedWith(ctx, b)
	if err != nil {
		return d, err
	}
	for frame := shared + 1; frame <= end && (d.input == NoFrame || d.check == NoFrame); frame++ {
		ra, errA := a.row(ctx, frame)
		rb, errB := b.row(ctx, frame)
		if err := errors.Join(errA, errB, ctx.Err()); err != nil {
			return d, err
		}
		input := !ra.SameEffect(&rb)
		check := ra.Has(inputlog.FlagChecked) && rb.Has(inputlog.FlagChecked) && ra.Check != rb.Check
		snapshot := (ma.SnapshotDisturbs || mb.SnapshotDisturbs) && ra.Has(inputlog.FlagSnapshot) != rb.Has(inputlog.FlagSnapshot)
		if input && d.input == NoFrame {
			d.input = frame
		}
		if check && d.check == NoFrame {
			d.check = frame
		}
		if (input || check || snapshot) && d.doubt == NoFrame {
			d.doubt = frame
		}
	}
	return d, nil
}

// lastInputDifference returns the last frame up to end whose entries differ in effect, or 0.
func lastInputDifference(ctx context.Context, a, b *History, end Frame) (Frame, error) {
	for frame := end; frame > 0; frame-- {
		ra, errA := a.row(ctx, frame)
		rb, errB := b.row(ctx, frame)
		if err := errors.Join(errA, errB, ctx.Err()); err != nil || !ra.SameEffect(&rb) {
			return frame, err
		}
	}
	return 0, nil
}
