package libretro

import (
	"encoding/binary"
	"time"

	"github.com/reel/reel/emu"
)

// epoch is the time at which every game starts.
var epoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// A trailer is the part of a machine's state that its core does not save. It is
// nearly always zero, and then a snapshot is the core's own bytes. Otherwise it
// follows them.
type trailer struct {
	// clock gives the core a time that depends on the run alone. It counts
	// frames from the first in which the core asked the time.
	clock uint64
	// warmingUp says that the last frame was a reset, on a core with that quirk.
	warmingUp bool
}

const (
	trailerMagic = "reel state\x00\x01"
	trailerSize  = 8 + 1 + len(trailerMagic)
)

func (t trailer) now(rate emu.Rate) time.Time { return epoch.Add(rate.Duration(int64(t.clock))) }

func (t trailer) appendTo(state []byte) []byte {
	if t == (trailer{}) {
		return state
	}
	var flags byte
	if t.warmingUp {
		flags = 1
	}
	state = binary.LittleEndian.AppendUint64(state, t.clock)
	return append(append(state, flags), trailerMagic...)
}

// splitTrailer undoes appendTo.
func splitTrailer(snapshot []byte) ([]byte, trailer) {
	end := len(snapshot) - trailerSize
	if end < 0 || string(snapshot[end+9:]) != trailerMagic {
		return snapshot, trailer{}
	}
	return snapshot[:end], trailer{clock: binary.LittleEndian.Uint64(snapshot[end:]), warmingUp: snapshot[end+8]&1 != 0}
}
