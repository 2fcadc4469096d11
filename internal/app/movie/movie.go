// Package movie reads and writes the files in which emulators keep inputs, and
// reel's own input script. It needs no store and no machine.
//
// In every format, frame N of a [Movie] is the input of the Nth step from the
// start. That is a recording's entry N, but see [Frames.ShortenBoots].
package movie

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
)

// A Format is a kind of movie file.
type Format string

// The formats. All can be read, and all but RetroArch written.
const (
	BizHawk     Format = "bizhawk"      // .bk2
	StableRetro Format = "stable-retro" // .bk2
	FCEUX       Format = "fceux"        // .fm2
	RetroArch   Format = "retroarch"    // .replay
	Script      Format = "script"       // .txt
)

// Limits on what is read.
const (
	// MaxSize bounds a text file, all that an archive expands to, and a start state.
	MaxSize = 256 << 20
	// MaxFrames bounds a movie's length.
	MaxFrames = 1 << 40
	// maxRuns is as many changes of input as a text of MaxSize can have.
	maxRuns = MaxSize / len("1 a\n")
)

// Errors that reading wraps.
var (
	ErrNotMovie = errors.New("not a movie or an input script")
	ErrCutOff   = errors.New("the file is cut off")
	ErrTooLarge = errors.New("too large")
)

func tooLarge(what string) error {
	return fmt.Errorf("%s is %w: the limit is %d MiB", what, ErrTooLarge, MaxSize>>20)
}

// A Movie is a run of inputs, and what its file says about them. It may be
// read by several goroutines at once.
type Movie struct {
	Meta
	// Start is the libretro state before frame 1, or nil for power-on.
	Start []byte
	// Battery is the battery save that the game has at power-on, if any.
	Battery []byte
	Frames  Frames
	// ShortBoots says that the frames are those of nestopia, which [Write] then
	// lengthens for an .fm2. NotAtBoot says that they begin
	// later than power-on, though Start is nil.
	ShortBoots, NotAtBoot bool
	// Unplayable lists what the file holds and Frames and Start cannot, in
	// order of frame. Without those things the run is not the one recorded.
	Unplayable []Problem
	// Notes are remarks for the user that do not stop the movie from playing.
	Notes []string

	// lines gives a script's line for each frame that first uses a button.
	lines map[int64]int
}

// Meta is what a file says besides its inputs. Keep it, as JSON, with the
// recording, and [Write] gives it back.
type Meta struct {
	Format Format `json:"format"`
	// System is "NES", "SNES", "GB", "GBC" or "GBA", another name as the file
	// gives it, or empty.
	System string  `json:"system,omitempty"`
	Game   string  `json:"game,omitempty"`
	Author string  `json:"author,omitempty"`
	ROM    ROMHash `json:"rom,omitzero"`
	// Console is what the file says of the console. Format 1 recordings do not have it.
	Console libretro.Console `json:"console,omitzero"`

	// The rest means something in Format only.

	// Fields are the header's lines, in order.
	Fields Fields `json:"fields,omitempty"`
	// Files are an archive's other members, such as subtitles and settings.
	Files map[string][]byte `json:"files,omitempty"`
	// LogKey names a .bk2's columns, and Axes gives the resting value of each
	// that is an axis.
	LogKey string         `json:"log_key,omitempty"`
	Axes   map[string]int `json:"axes,omitempty"`
}

// A Problem is something that cannot be played, or cannot be written.
type Problem struct {
	Frame int64  `json:"frame"` // where it first occurs; 0 is the start
	What  string `json:"what"`
}

func (p Problem) Error() string { return fmt.Sprintf("frame %d: %s", p.Frame, p.What) }

// NoBattery is the Problem of a movie that starts from a battery save and has none
// that can be read.
var NoBattery = Problem{0, "a start from a battery save"}

// randomFill stands for any RAM that an emulator fills from its own generator.
const randomFill libretro.Fill = "random bytes"

const maxProblems = 100

// cannotPlay notes something in the frame that is being read, the first time.
func (m *Movie) cannotPlay(what string) { m.cannotPlayAt(m.Frames.Len()+1, what) }

func (m *Movie) cannotPlayAt(frame int64, what string) {
	known := slices.ContainsFunc(m.Unplayable, func(p Problem) bool { return p.What == what })
	if !known && len(m.Unplayable) < maxProblems {
		m.Unplayable = append(m.Unplayable, Problem{frame, what})
	}
}

func (m *Movie) note(format string, args ...any) {
	m.Notes = append(m.Notes, fmt.Sprintf(format, args...))
}

// add appends frames that were read from a file, within the limits.
func (m *Movie) add(in pad.Input, count int64) error {
	if count > MaxFrames-m.Frames.Len() {
		return fmt.Errorf("the movie is %w: the limit is %d frames", ErrTooLarge, int64(MaxFrames))
	}
	m.Frames.Add(in, count)
	if m.Frames.count > int64(maxRuns) {
		return fmt.Errorf("the movie is %w: the limit is %d changes of input", ErrTooLarge, maxRuns)
	}
	return nil
}

// Check returns an error if the movie uses a button or a pad that the machine
// lacks. It names the first such frame, or line of a script. A machine that
// lists no buttons or players is taken to have them all.
func (m *Movie) Check(machine emu.Info) error {
	return checkFrames(m.Frames, machine, func(frame int64) string {
		if line, ok := m.lines[frame]; ok {
			return fmt.Sprintf("line %d: ", line)
		}
		return fmt.Sprintf("frame %d: ", frame)
	})
}

// CheckInput is [Movie.Check] for one input.
func CheckInput(in pad.Input, machine emu.Info) error {
	var frames Frames
	frames.Add(in, 1)
	return checkFrames(frames, machine, func(int64) string { return "" })
}

// checkFrames starts the error about a frame with what place says of it.
func checkFrames(frames Frames, machine emu.Info, place func(frame int64) string) error {
	if machine.InputFormat != "" && machine.InputFormat != pad.Format {
		return fmt.Errorf("the machine takes %q inputs, and a movie holds those of a pad", machine.InputFormat)
	}
	buttons, count := ^pad.Buttons(0), pad.Players
	if len(machine.Buttons) > 0 {
		var err error
		if buttons, err = pad.Named(machine.Buttons...); err != nil {
			return fmt.Errorf("the machine's buttons: %w", err)
		}
	}
	if machine.Players > 0 {
		count = machine.Players
	}
	allowed := pads(count, buttons)
	allowed.Reset, allowed.Power = true, true
	frame, extra, found := frames.outside(allowed)
	if !found {
		return nil
	}
	where, who := place(frame), "the machine"
	if machine.System != "" {
		who = "the " + machine.System
	}
	if p := players(extra); p > count {
		return fmt.Errorf("%s%s has no player %d (it has %d)", where, who, p, count)
	}
	return fmt.Errorf("%s%s has no button %q (its buttons are %s)", where, who, extra.Words()[0], strings.Join(buttons.Names(), " "))
}
