package query

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
)

// ErrNoMoment is in the error for a [When] that is no frame, no time and none of a branch's marks.
var ErrNoMoment = errors.New("is not a moment")

const whenAdvice = "give a frame (500), a time (1m30s or 1:30), either one back from the end (-30s), end, or a mark"

// A When is a moment in a branch. The zero When was not given, and is the end.
// It never changes, so it is safe for concurrent use.
type When struct {
	text      string
	isMark    bool // text can only be the name of one
	fromStart bool
	// One of these is the distance from the start, or from the end.
	frames int64
	time   time.Duration
}

// clockTime matches [HOURS:]MINUTES:SECONDS.
var clockTime = regexp.MustCompile(`^(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$`)

// ParseWhen reads a frame ("500"), a time ("1m30s" or "1:30"), either one back from
// the end ("-30s"), "end", or the name of a mark.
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
		w.time, err = time.ParseDuration(clockTime.ReplaceAllString(distance, "0${1}h${2}m${3}s"))
		if err == nil {
			return w, nil
		}
	}
	if schema.CheckMarkName(s) == nil {
		return When{text: s, isMark: true}, nil
	}
	return When{}, fmt.Errorf("%.40q %w: %s", s, ErrNoMoment, whenAdvice)
}

// String returns what was parsed.
func (w When) String() string { return w.text }

// In returns the frame that w means in a branch. A moment outside it is an error.
// A mark may have a name like "1:30", and then goes before that time.
func (w When) In(h *replay.History) (replay.Frame, error) {
	if m, ok := h.Mark(w.text); ok {
		return m.Frame, nil
	}
	if w.isMark {
		return 0, fmt.Errorf("%q %w of %s: %s (it has %s)", w.text, ErrNoMoment, h.Name(), whenAdvice, describeMarks(h.Marks()))
	}
	frame, err := w.resolve(int64(h.Len()), h.Recording().Header.Machine.FrameRate)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", h.Name(), err)
	}
	return replay.Frame(frame), nil
}

func describeMarks(marks []replay.Mark) string {
	const most = 8
	switch {
	case len(marks) == 0:
		return "none"
	case len(marks) > most:
		return fmt.Sprintf("%d, which the mark command lists", len(marks))
	}
	var names []string
	for _, m := range marks {
		names = append(names, strconv.Quote(m.Name))
	}
	return strings.Join(names, ", ")
}

func (w When) resolve(end int64, rate emu.Rate) (int64, error) {
	distance := w.frames + rate.Frames(w.time)
	length := fmt.Sprintf("frame %d (%s)", end, playback.Clock(rate, replay.Frame(end)))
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
