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
// follows them, in the shorter form that holds it. Numbers are little-endian:
//
//	short: u64 clock, u8 flags, shortMagic
//	long:  battery, inputs, u32 size of each, u32 rate.Num, u32 rate.Den, u64 clock, u8 flags, longMagic
type trailer struct {
	// clock gives the core a time that depends on the run alone. It counts
	// frames from the first in which the core asked the time.
	clock uint64
	// warmingUp says that the last frame was a reset, on a core with that quirk.
	warmingUp bool
	// rate is the frame rate, if the core has left the one in the machine's Info.
	rate emu.Rate
	// battery is the battery save: see batteryToCarry.
	battery []byte
	// early marks an early snapshot, which has inputs in place of a state: see early.go.
	early  bool
	inputs []byte
}

const (
	shortMagic  = "reel state\x00\x01"
	longMagic   = "reel state\x00\x02"
	trailerSize = 8 + 1 + len(shortMagic) // of the short form
	longFields  = 4 * 4
)

const (
	flagWarmingUp = 1 << iota
	flagEarly
)

var le = binary.LittleEndian

func (t trailer) now(rate emu.Rate) time.Time { return epoch.Add(rate.Duration(int64(t.clock))) }

func (t trailer) appendTo(state []byte) []byte {
	var flags byte
	if t.warmingUp {
		flags |= flagWarmingUp
	}
	if t.early {
		flags |= flagEarly
	}
	magic := shortMagic
	switch {
	case t.early || t.rate != emu.Rate{} || len(t.battery) > 0:
		magic = longMagic
		state = append(append(state, t.battery...), t.inputs...)
		for _, n := range []uint32{uint32(len(t.battery)), uint32(len(t.inputs)), t.rate.Num, t.rate.Den} {
			state = le.AppendUint32(state, n)
		}
	case t.clock == 0 && flags == 0:
		return state
	}
	return append(append(le.AppendUint64(state, t.clock), flags), magic...)
}

// splitTrailer undoes appendTo. The results share snapshot's memory.
func splitTrailer(snapshot []byte) ([]byte, trailer) {
	end := len(snapshot) - trailerSize
	if end < 0 {
		return snapshot, trailer{}
	}
	flags, magic := snapshot[end+8], snapshot[end+9:]
	t := trailer{clock: le.Uint64(snapshot[end:]), warmingUp: flags&flagWarmingUp != 0}
	if string(magic) == shortMagic {
		return snapshot[:end], t
	}
	if string(magic) != longMagic || end < longFields {
		return snapshot, trailer{}
	}
	body, fields := snapshot[:end-longFields], snapshot[end-longFields:]
	battery, inputs := uint64(le.Uint32(fields)), uint64(le.Uint32(fields[4:]))
	if battery+inputs > uint64(len(body)) {
		return snapshot, trailer{}
	}
	state := body[:uint64(len(body))-battery-inputs]
	t.battery, t.inputs = body[len(state):][:battery], body[len(state):][battery:]
	t.rate, t.early = emu.Rate{Num: le.Uint32(fields[8:]), Den: le.Uint32(fields[12:])}, flags&flagEarly != 0
	return state, t
}
