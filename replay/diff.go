package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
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
	// from the logged checks, and there is no RAM.
	Diverged bool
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
	r := DiffReport{Frames: min(a.end, b.end)}
	if o.To != nil {
		r.Frames = max(0, min(r.Frames, *o.To))
	}
	r.Unlike = a.header.Machine.Name != b.header.Machine.Name || a.header.Check != b.header.Check ||
		!slices.Equal(a.header.Regions, b.header.Regions)
	logs, err := compareLogs(ctx, a, b, r.Frames)
	r.InputAt, r.StateAt = logs.input, logs.check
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

// A playerPair is a Player for each of two histories of like machines.
type playerPair [2]*Player

// compareStates settles r's StateAt and RAM by replaying.
func compareStates(ctx context.Context, sides [2]*History, o DiffOptions, logs logDiff, r *DiffReport) (err error) {
	var d playerPair
	for i, h := range sides {
		var m emu.Machine
		m, err = o.NewMachine(h.Recording())
		if err != nil {
			return err
		}
		c, ok := m.(io.Closer)
		if ok {
			defer func() { err = errors.Join(err, c.Close()) }()
		}
		d[i], err = newPlayer(h, m, PlayOptions{CacheBytes: NoCache})
		if err != nil {
			return err
		}
	}
	last := r.Frames
	if logs.check != NoFrame {
		last = logs.check
	}
	at, err := d.firstDifference(ctx, logs.doubt, last)
	switch {
	case err != nil:
		return err
	case d.diverged():
		r.Diverged = true
	case at != NoFrame:
		r.StateAt, r.RAM = at, d.ram()
	}
	return nil
}

func (d playerPair) diverged() bool { return d[0].diverged != 0 || d[1].diverged != 0 }

// firstDifference searches the frames from first to last, of which all but the
// last have equal checks, or none. It leaves the machines at what it finds.
func (d playerPair) firstDifference(ctx context.Context, first, last Frame) (Frame, error) {
	from := first
	differ, err := d.differAt(ctx, first)
	if err == nil && !differ && d[0].history.header.Check != CheckSnapshot {
		// Equal checks all but prove equal states, so it looks back from the end
		// only until the states are equal too.
		for back, again := Frame(1), true; again && err == nil; back *= 2 {
			from = max(last-back, first)
			if from == first {
				break
			}
			again, err = d.differAt(ctx, from)
		}
	}
	for ; err == nil && !differ && from < last && !d.diverged(); from++ {
		differ, err = d.differAt(ctx, from+1)
	}
	if !differ {
		return NoFrame, err
	}
	return from, err
}

func (d playerPair) differAt(ctx context.Context, frame Frame) (bool, error) {
	var states [2][]byte
	for i, p := range d {
		err := p.Seek(ctx, frame)
		if err == nil && p.history.header.Check == CheckSnapshot {
			states[i], err = p.State(ctx)
		}
		if err != nil {
			return false, err
		}
	}
	a, b := d[0].machine, d[1].machine
	differ := !bytes.Equal(states[0], states[1])
	switch d[0].history.header.Check {
	case CheckOwn:
		differ = a.(emu.Checksummer).Checksum() != b.(emu.Checksummer).Checksum()
	case CheckPicture:
		pa, pb := a.(emu.Display).Picture(), b.(emu.Display).Picture()
		differ = pa.Rect != pb.Rect || !bytes.Equal(pa.Pix, pb.Pix)
	case CheckRAM, CheckSnapshot:
	}
	return differ || !slices.EqualFunc(ramOf(a), ramOf(b), func(a, b emu.Region) bool { return bytes.Equal(a.Data, b.Data) }), nil
}

func ramOf(m emu.Machine) []emu.Region {
	memory, ok := m.(emu.Memory)
	if ok {
		return memory.RAM()
	}
	return nil
}

// ram lists the runs of bytes that differ now.
func (d playerPair) ram() (runs []RAMDiff) {
	ramA, ramB := ramOf(d[0].machine), ramOf(d[1].machine)
	for i := range min(len(ramA), len(ramB)) {
		region, a, b := ramA[i], ramA[i].Data, ramB[i].Data
		for at, size := 0, min(len(a), len(b)); at < size; at++ {
			start := at
			for at < size && a[at] != b[at] {
				at++
			}
			if at > start {
				runs = append(runs, RAMDiff{region.Name, start, region.Address + uint64(start), bytes.Clone(a[start:at]), bytes.Clone(b[start:at])})
			}
		}
	}
	return runs
}
