package schema

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

// SpaceMarks holds a branch's marks. A mark can be set, moved or removed long after its
// frame was recorded, so the frame is part of its value, and the note itself always holds
// from frame 0 and has no past. A mark "boss" at frame 1,200 with the text "no damage" is
//
//	Current  boss: "1200 no damage", from frame 0
const SpaceMarks Space = 'k'

// MarkValue returns the value of a mark's note.
func MarkValue[F ~int64](frame F, text string) string {
	value := strconv.FormatInt(int64(frame), 10)
	if text != "" {
		value += " " + text
	}
	return value
}

// ParseMark reads what [MarkValue] wrote. It is not ok for a mark that was removed.
func ParseMark[F ~int64](value string) (frame F, text string, ok bool) {
	digits, text, _ := strings.Cut(value, " ")
	n, err := strconv.ParseUint(digits, 10, 63)
	return F(n), text, err == nil
}

// KeepMarksUpTo leaves of the marks only those at or before a frame.
func (n *Notes[F]) KeepMarksUpTo(last F) {
	maps.DeleteFunc(n.Current, func(key Key, note Note[F]) bool {
		if key.Space != SpaceMarks {
			return false
		}
		frame, _, ok := ParseMark[F](note.Value)
		return !ok || frame > last
	})
}

// CheckMarkName is [CheckName] for a mark, whose name stands where a frame, a time or
// "end" could, and so must not look like one.
func CheckMarkName(name string) error {
	if err := CheckName("mark", name); err != nil {
		return err
	}
	_, notTime := time.ParseDuration(name)
	isNumber := strings.Trim(name, "+0123456789.,") == ""
	if notTime == nil || isNumber || strings.EqualFold(name, "end") {
		return fmt.Errorf("%w: the mark name %q would be read as a frame, a time or the end", ErrBadName, name)
	}
	return nil
}
