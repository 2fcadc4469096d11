// Package spec reads and writes the notations that people use with reel: a
// moment in a recording, a set of frames, a size and a count.
package spec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
)

// A Spec is RECORDING[/BRANCH][@WHEN]. Name.Branch is empty if none was given.
type Spec struct {
	Name replay.Name
	When When
}

// Parse reads a Spec. Its errors are [fault.Misused].
func Parse(s string) (Spec, error) {
	nameText, whenText, timed := strings.Cut(s, "@")
	name, err := replay.ParseName(nameText)
	if err != nil || !timed {
		return Spec{Name: name}, fault.Usage(err)
	}
	when, err := ParseWhen(whenText)
	return Spec{name, when}, fault.Usage(err)
}

// ParseNames reads names of the form RECORDING[/BRANCH]. Its errors are [fault.Misused].
func ParseNames(texts []string) ([]replay.Name, error) {
	names := make([]replay.Name, len(texts))
	for i, text := range texts {
		name, err := replay.ParseName(text)
		if err != nil {
			return nil, fault.Usage(err)
		}
		names[i] = name
	}
	return names, nil
}

// A When is a moment in a branch. The zero When was not given, and is the end.
type When struct {
	text      string
	isMark    bool // text is the name of one
	fromStart bool
	// One of these is the distance from the start, or from the end.
	frames int64
	time   time.Duration
}

// ParseWhen reads a frame ("500"), a time ("1m30s"), either one back from the
// end ("-30s"), "end", or the name of a mark.
func ParseWhen(s string) (When, error) {
	if strings.EqualFold(s, "end") {
		return When{text: s}, nil
	}
	distance, back := strings.CutPrefix(s, "-")
	w := When{text: s, fromStart: !back}
	if !strings.HasPrefix(distance, "-") && !strings.HasPrefix(distance, "+") {
		frames, err := strconv.ParseInt(distance, 10, 64)
		if errors.Is(err, strconv.ErrRange) {
			return When{}, fmt.Errorf("frame %.40s is past the limit of 64 bits", s)
		}
		w.frames = frames
		if err == nil {
			return w, nil
		}
		w.time, err = time.ParseDuration(distance)
		if err == nil {
			return w, nil
		}
	}
	if replay.CheckMarkName(s) == nil {
		return When{text: s, isMark: true}, nil
	}
	return When{}, fmt.Errorf("%.40q is not a moment: %s", s, whenAdvice)
}

const whenAdvice = "give a frame (500), a time (1m30s), either one back from the end (-30s), end, or a mark"

// Given reports whether w was typed, and is not just the default.
func (w When) Given() bool { return w.text != "" }

// In returns the frame that w means in a branch. A moment outside it is an error,
// and a mark that the branch lacks is [fault.Misused].
func (w When) In(h *replay.History) (replay.Frame, error) {
	if w.isMark {
		return findMark(h, w.text)
	}
	frame, err := w.resolve(int64(h.Len()), h.Recording().Header.Machine.FrameRate)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", h.Name(), err)
	}
	return replay.Frame(frame), nil
}

func findMark(h *replay.History, name string) (replay.Frame, error) {
	m, ok := h.Mark(name)
	if ok {
		return m.Frame, nil
	}
	const most = 8
	marks, has := h.Marks(), "none"
	if len(marks) > most {
		has = fmt.Sprintf("%d, which the mark command lists", len(marks))
	} else if len(marks) > 0 {
		var names []string
		for _, m := range marks {
			names = append(names, strconv.Quote(m.Name))
		}
		has = strings.Join(names, ", ")
	}
	return 0, fault.Usagef("%q is not a moment of %s: %s (it has %s)", name, h.Name(), whenAdvice, has)
}

func (w When) resolve(end int64, rate emu.Rate) (int64, error) {
	distance := w.frames + rate.Frames(w.time)
	length := fmt.Sprintf("frame %d (%s)", end, Clock(rate, replay.Frame(end)))
	switch {
	case distance <= end && w.fromStart:
		return distance, nil
	case distance <= end:
		return end - distance, nil
	case !w.fromStart:
		return 0, fmt.Errorf("%s is before the start; the end is at %s", w.text, length)
	case w.time == 0:
		return 0, fmt.Errorf("frame %d is past the end, which is %s", distance, length)
	}
	return 0, fmt.Errorf("%s (frame %d) is past the end, which is %s", w.text, distance, length)
}

// String, Set and Type let a When be a flag.
func (w When) String() string { return w.text }

// Set reads s as [ParseWhen] does.
func (w *When) Set(s string) (err error) {
	*w, err = ParseWhen(s)
	return err
}

// Type names the flag's value in help.
func (When) Type() string { return "WHEN" }

// Clock returns the playing time of so many frames, rounded for reading.
func Clock(rate emu.Rate, frames replay.Frame) string {
	d := rate.Duration(int64(frames))
	if d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return d.Round(10 * time.Millisecond).String()
}
