package libretro

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// plainPad is libretro's device number for a pad.
const plainPad = 1

// quirks is what is known of one core. The zero value is safe for any.
type quirks struct {
	inexact bool
	// steadyRate says that the frame rate is settled once the game is loaded.
	steadyRate bool
	// readsOnDemand says that the core asks for input only when the console reads a pad.
	readsOnDemand bool
	// savesBattery says that the core's states hold the battery save.
	savesBattery bool
	// steadyFrame says that the picture stays in the core's buffer after a
	// frame, so that it need not be copied.
	steadyFrame bool
	// snapshotRuns says that the core runs on a little before it saves, and may draw.
	snapshotRuns  bool
	writesNoFiles bool
	// mgba says that the core needs the care taken in mgba.go.
	mgba bool
	// warmsUp says that the picture unit ignores writes for a frame after a
	// reset, as a real NES does, and that states neither save nor clear this.
	warmsUp bool
	// ownDatabase says that the core is handed nestopiaDatabase.
	ownDatabase bool
	// fourPads is the device that makes the core connect a pad whatever the game.
	fourPads uint
	// fixedOptions must keep their defaults.
	fixedOptions []string
	state        stateFormat
}

// A stateFormat is what can be told from the outside of a core's states.
type stateFormat struct {
	// kind is the part that all the core's states for one console share, and
	// game the part that identifies the ROM.
	kind, game span
	// length returns the size that a state gives itself, or 0.
	length func(state []byte) int
	// fixedSize says that the core reads as many bytes as it writes, without looking.
	fixedSize bool
}

// A span is a range within a state's first headerSize bytes.
type span struct{ from, to int }

const headerSize = 128

func (s span) equal(a, b []byte) bool { return bytes.Equal(a[s.from:s.to], b[s.from:s.to]) }

func quirksOf(a about) quirks {
	switch strings.ToLower(a.name) {
	case "nestopia":
		return quirks{
			steadyRate: true, savesBattery: true, steadyFrame: true, writesNoFiles: true, warmsUp: true, ownDatabase: true,
			fourPads:     1<<8 | plainPad,
			fixedOptions: []string{"nestopia_button_shift"}, // it would make A a turbo button
			state:        stateFormat{kind: span{0, 4}, game: span{16, 20}, length: nestopiaLength},
		}
	case "bsnes-mercury":
		return quirks{
			inexact:    !strings.Contains(a.version, "Performance"),
			steadyRate: true, savesBattery: true, steadyFrame: true, snapshotRuns: true, readsOnDemand: true, writesNoFiles: true,
			state: stateFormat{kind: span{0, 8}, game: span{8, 72}, fixedSize: true},
		}
	case "mgba":
		old := strings.HasPrefix(a.version, "0.7.") // stable-retro's, whose states leave out the battery save
		return quirks{
			inexact: old, steadyRate: true, savesBattery: !old, steadyFrame: true, writesNoFiles: true, mgba: true,
			state: stateFormat{kind: span{1, 4}, length: mgbaLength},
		}
	case "fceumm":
		return quirks{steadyRate: true, savesBattery: true, fourPads: 1<<8 | plainPad, state: stateFormat{kind: span{0, 3}, length: fceummLength}}
	case "snes9x":
		return quirks{steadyRate: true, savesBattery: true}
	case "gambatte":
		return quirks{inexact: true, steadyRate: true, savesBattery: true, writesNoFiles: true, state: stateFormat{kind: span{0, 2}, fixedSize: true}}
	case "desmume":
		return quirks{inexact: true, steadyRate: true}
	}
	return quirks{}
}

// nestopiaLength reads the size of the one chunk that holds all the others.
func nestopiaLength(state []byte) int {
	if len(state) < 8 {
		return 0
	}
	return 8 + int(binary.LittleEndian.Uint32(state[4:])&(maxState-1))
}

// fceummLength reads the size of what follows the header.
func fceummLength(state []byte) int {
	const header = 16
	if len(state) < header {
		return 0
	}
	return header + int(binary.LittleEndian.Uint32(state[4:])&(maxState-1))
}

// nestopiaDatabase returns the database of games that is built into the core,
// or nil. The core leaks a megabyte each time that it falls back on that copy,
// and none when it reads the same text from a file. Standing in for the file
// also keeps a user's own database from changing a run.
func nestopiaDatabase(image []byte) []byte {
	const first, last = "<?xml", "</database>"
	end := bytes.Index(image, []byte(last))
	start := bytes.LastIndex(image[:max(end, 0)], []byte(first))
	if start < 0 || bytes.IndexByte(image[start:end], 0) >= 0 {
		return nil
	}
	return image[start : end+len(last)]
}
