package replay

import (
	"bytes"
	"context"
	"errors"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/replay/internal/inputlog"
)

// A playerPair is a Player for each of two histories of like machines.
type playerPair struct {
	players  [2]*Player
	ignore   []RAMRange
	progress func(frame, last Frame)
}

// compareStates settles what r says of states by replaying.
func compareStates(ctx context.Context, sides [2]*History, o DiffOptions, logs logDiff, r *DiffReport) (err error) {
	d := playerPair{ignore: o.Ignore, progress: o.Progress}
	for i, h := range sides {
		var m emu.Machine
		m, err = o.NewMachine(h.Recording())
		if err != nil {
			return err
		}
		defer closeMachine(m, &err)
		d.players[i], err = newPlayer(h, m, PlayOptions{CacheBytes: NoCache})
		if err != nil {
			return err
		}
	}
	at, err := d.parting(ctx, logs, r.Frames)
	r.Diverged = d.diverged()
	switch {
	case err != nil || r.Diverged:
		return err
	case at == NoFrame && len(d.ignore) > 0:
		r.StateAt = NoFrame // though the checks may differ
		return nil
	case at == NoFrame:
		return nil
	}
	r.StateAt, r.RAM = at, d.ram()
	if o.Rejoin {
		r.RejoinAt, r.PartAgainAt, err = d.rejoining(ctx, at, r.Frames)
		r.Diverged = d.diverged()
	}
	return err
}

// parting returns the first frame up to end at which the machines differ, and leaves them there.
func (d playerPair) parting(ctx context.Context, logs logDiff, end Frame) (Frame, error) {
	if len(d.ignore) > 0 {
		return d.nextTurn(ctx, logs.doubt, end, false)
	}
	if logs.check != NoFrame {
		end = logs.check
	}
	return d.firstDifference(ctx, logs.doubt, end)
}

// rejoining returns a report's RejoinAt and PartAgainAt.
func (d playerPair) rejoining(ctx context.Context, parted, end Frame) (together, apart Frame, err error) {
	together, err = d.nextTurn(ctx, parted+1, end, true)
	if err == nil && together != NoFrame {
		apart, err = d.nextTurn(ctx, together+1, end, false)
	}
	if err != nil || d.diverged() {
		return 0, 0, err
	}
	return max(together, 0), max(apart, 0), nil
}

// nextTurn returns the first frame from first to last at which machines that were apart are
// alike, or at which those that were not differ. It leaves the machines there.
func (d playerPair) nextTurn(ctx context.Context, first, last Frame, apart bool) (Frame, error) {
	open := first // the turn is not before this frame
	for frame := first; frame <= last && !d.diverged(); frame++ {
		checked, same, err := d.checksAt(ctx, frame)
		if err != nil {
			return NoFrame, err
		}
		if !checked && frame < last && len(d.ignore) == 0 {
			continue // only keyframes have checks, and the next of those will tell
		}
		if !checked || !d.checksSettle(same, apart) {
			differ, err := d.differAt(ctx, frame)
			if err != nil {
				return NoFrame, err
			}
			if differ != apart {
				return d.turnBy(ctx, open, frame, apart)
			}
		}
		open = frame + 1
		if d.progress != nil {
			d.progress(frame, last)
		}
	}
	return NoFrame, nil
}

// checksSettle reports whether a frame's checks show that the machines are still apart, or still alike.
func (d playerPair) checksSettle(same, apart bool) bool {
	if apart {
		return !same && len(d.ignore) == 0
	}
	return same && (len(d.ignore) == 0 || d.players[0].history.header.Check == CheckRAM)
}

// turnBy is nextTurn where there is known to be one by the last frame. It plays every frame.
func (d playerPair) turnBy(ctx context.Context, first, last Frame, apart bool) (Frame, error) {
	for frame := first; ; frame++ {
		differ, err := d.differAt(ctx, frame)
		if err != nil || differ != apart || frame == last {
			return frame, err
		}
	}
}

// checksAt reports whether both logs have a check of a frame, and whether it is the same one.
func (d playerPair) checksAt(ctx context.Context, frame Frame) (checked, same bool, err error) {
	if frame == 0 {
		return false, false, nil
	}
	a, errA := d.players[0].history.row(ctx, frame)
	b, errB := d.players[1].history.row(ctx, frame)
	return a.Has(inputlog.FlagChecked) && b.Has(inputlog.FlagChecked), a.Check == b.Check, errors.Join(errA, errB, ctx.Err())
}

func (d playerPair) diverged() bool { return d.players[0].diverged != 0 || d.players[1].diverged != 0 }

// firstDifference searches the frames from first to last, of which all but the
// last have equal checks, or none. It leaves the machines at what it finds.
func (d playerPair) firstDifference(ctx context.Context, first, last Frame) (Frame, error) {
	from := first
	differ, err := d.differAt(ctx, first)
	if err == nil && !differ && d.players[0].history.header.Check != CheckSnapshot {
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
	for i, p := range d.players {
		err := p.Seek(ctx, frame)
		if err == nil && p.history.header.Check == CheckSnapshot && len(d.ignore) == 0 {
			states[i], err = p.State(ctx)
		}
		if err != nil {
			return false, err
		}
	}
	a, b := d.players[0].machine, d.players[1].machine
	if len(d.ignore) > 0 {
		differ := len(d.ram()) > 0
		return differ, errors.Join(emu.Err(a), emu.Err(b))
	}
	differ := !bytes.Equal(states[0], states[1])
	switch d.players[0].history.header.Check {
	case CheckOwn:
		differ = a.(emu.Checksummer).Checksum() != b.(emu.Checksummer).Checksum()
	case CheckPicture:
		pa, pb := a.(emu.Display).Picture(), b.(emu.Display).Picture()
		differ = pa.Rect != pb.Rect || !bytes.Equal(pa.Pix, pb.Pix)
	case CheckRAM, CheckSnapshot:
	}
	differ = differ || !ram.Equal(a, b)
	return differ, errors.Join(emu.Err(a), emu.Err(b))
}

// ram lists the runs of bytes that differ now, and are not ignored.
func (d playerPair) ram() (runs []RAMDiff) {
	ramA, ramB := ram.Of(d.players[0].machine), ram.Of(d.players[1].machine)
	for i := range min(len(ramA), len(ramB)) {
		region, a, b := ramA[i], ramA[i].Data, d.masked(ramB[i], ramA[i].Data)
		if bytes.Equal(a, b) {
			continue
		}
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

// masked returns a region's bytes, with those that are ignored taken from other.
func (d playerPair) masked(region emu.Region, other []byte) []byte {
	data, copied := region.Data, false
	for _, r := range d.ignore {
		if r.Region != region.Name || r.Offset+r.Size > min(len(data), len(other)) {
			continue
		}
		if !copied {
			data, copied = bytes.Clone(data), true
		}
		copy(data[r.Offset:r.Offset+r.Size], other[r.Offset:])
	}
	return data
}
