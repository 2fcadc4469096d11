package replay

import (
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/replay/internal/inputlog"
)

// A Check is 16 bits of an XXH3 hash of a frame. Every replay compares the
// checks that it passes, so a divergence is noticed within a frame or two.
type Check uint16

// A CheckSource says what a recording's checks are taken from.
type CheckSource string

// A recording uses the first of these that its machine has.
const (
	CheckOwn      CheckSource = "checksum" // emu.Checksummer
	CheckRAM      CheckSource = "ram"      // emu.Memory
	CheckPicture  CheckSource = "picture"  // emu.Display
	CheckSnapshot CheckSource = "snapshot" // at keyframes only
)

func checkSourceOf(m emu.Machine) CheckSource {
	for _, source := range []CheckSource{CheckOwn, CheckRAM, CheckPicture} {
		if source.offeredBy(m) {
			return source
		}
	}
	return CheckSnapshot
}

func (source CheckSource) offeredBy(m emu.Machine) (ok bool) {
	switch source {
	case CheckOwn:
		_, ok = m.(emu.Checksummer)
	case CheckRAM:
		ok = len(ram.Of(m)) > 0
	case CheckPicture:
		_, ok = m.(emu.Display)
	case CheckSnapshot:
		ok = true
	}
	return ok
}

// CheckOf returns the check that a new recording would take of the frame that m is
// at. It is 0 for a machine that is checked by its snapshots.
//
// For [Recorder.RecordObserved], use [Recorder.Check] instead. A resumed recording
// keeps the source that it began with, even if its machine now offers a better one.
func CheckOf(m emu.Machine) Check { return checkSourceOf(m).of(m) }

// of needs a machine that offers the source.
func (source CheckSource) of(m emu.Machine) Check {
	switch source {
	case CheckOwn:
		return Check(inputlog.CheckOfChecksum(m.(emu.Checksummer).Checksum()))
	case CheckRAM:
		return Check(inputlog.CheckOfRAM(m.(emu.Memory).RAM()))
	case CheckPicture:
		return Check(inputlog.CheckOfPicture(m.(emu.Display).Picture()))
	default:
		return 0
	}
}

func checkOfSnapshot(state []byte) Check { return Check(inputlog.CheckOfSnapshot(state)) }

// snapshot takes a snapshot into buf's capacity.
func snapshot(m emu.Machine, buf []byte, frame Frame) ([]byte, error) {
	state, err := m.Snapshot(buf[:0])
	if err != nil {
		return nil, fmt.Errorf("the machine failed to take a snapshot at frame %d: %w", frame, err)
	}
	return state, checkSnapshotSize(state, frame)
}

func checkSnapshotSize(state []byte, frame Frame) error {
	if len(state) > MaxSnapshot {
		return fmt.Errorf("the snapshot at frame %d has %d bytes, and the limit is 1 GiB", frame, len(state))
	}
	return nil
}
