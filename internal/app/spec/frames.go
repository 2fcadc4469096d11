package spec

import (
	"fmt"
	"strings"

	"github.com/reel/reel/replay"
)

// A FrameRange is every Step-th frame from From to To: {30, 90, 30} is frames 30, 60 and 90.
type FrameRange struct {
	From replay.Frame `json:"from"`
	To   replay.Frame `json:"to"`
	Step replay.Frame `json:"step"`
}

// A FrameSet puts many frames briefly.
type FrameSet []FrameRange

// Add takes in the frames from one to another. They must come in order.
func (s *FrameSet) Add(from, to replay.Frame) {
	if len(*s) > 0 {
		last := &(*s)[len(*s)-1]
		switch {
		case last.Step == 1 && from >= last.From && from <= last.To+1:
			last.To = max(last.To, to)
			return
		case from == to && from > last.To && (last.From == last.To || from-last.To == last.Step):
			last.To, last.Step = to, from-last.To
			return
		}
	}
	*s = append(*s, FrameRange{from, to, 1})
}

const rangesShown = 6

// String returns words like "frames 1 to 1024, 2010 to 3000 by 30".
func (s FrameSet) String() string {
	if len(s) == 1 && s[0].From == s[0].To {
		return fmt.Sprint("frame ", s[0].From)
	}
	var parts []string
	for _, p := range s[:min(len(s), rangesShown)] {
		switch {
		case p.From == p.To:
			parts = append(parts, fmt.Sprint(p.From))
		case p.Step == 1:
			parts = append(parts, fmt.Sprintf("%d to %d", p.From, p.To))
		case p.From+p.Step == p.To:
			parts = append(parts, fmt.Sprintf("%d, %d", p.From, p.To))
		default:
			parts = append(parts, fmt.Sprintf("%d to %d by %d", p.From, p.To, p.Step))
		}
	}
	if len(s) > rangesShown {
		parts = append(parts, fmt.Sprintf("and more up to %d", s[len(s)-1].To))
	}
	return "frames " + strings.Join(parts, ", ")
}
