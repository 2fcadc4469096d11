package libretro

import (
	"encoding/binary"
	"time"

	"github.com/reel/reel/emu"
)

// epoch is the time at which every game starts.
var epoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// A clock gives a core a time that depends on the run alone. It counts frames
// from the first in which the core asked the time. Most games never do, and
// their snapshots stay the core's own bytes; the others' end with the count.
type clock uint64

const (
	clockMagic   = "reel clock\x00\x01"
	clockTrailer = 8 + len(clockMagic)
)

func (c clock) now(rate emu.Rate) time.Time { return epoch.Add(rate.Duration(int64(c))) }

func (c *clock) tick(read bool) {
	if read || *c > 0 {
		*c++
	}
}

func (c clock) appendTo(state []byte) []byte {
	if c == 0 {
		return state
	}
	return append(binary.LittleEndian.AppendUint64(state, uint64(c)), clockMagic...)
}

// splitClock undoes appendTo.
func splitClock(snapshot []byte) ([]byte, clock) {
	end := len(snapshot) - clockTrailer
	if end < 0 || string(snapshot[end+8:]) != clockMagic {
		return snapshot, 0
	}
	return snapshot[:end], clock(binary.LittleEndian.Uint64(snapshot[end:]))
}
