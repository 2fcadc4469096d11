package main

import (
	"fmt"
	"strings"

	"github.com/reel/reel/replay"
)

// A span is every Step-th frame from From to To.
type span struct {
	From replay.Frame `json:"from"`
	To   replay.Frame `json:"to"`
	Step replay.Frame `json:"step"`
}

// spans put many frames briefly.
type spans []span

// add takes in the frames from one to another. They must come in order.
func (s *spans) add(from, to replay.Frame) {
	if len(*s) > 0 {
		switch last := &(*s)[len(*s)-1]; {
		case last.Step == 1 && from >= last.From && from <= last.To+1:
			last.To = max(last.To, to)
			return
		case from == to && from > last.To && (last.From == last.To || from-last.To == last.Step):
			last.To, last.Step = to, from-last.To
			return
		}
	}
	*s = append(*s, span{from, to, 1})
}

const spansShown = 6

// String returns words like "frames 1 to 1024, 2010 to 3000 by 30".
func (s spans) String() string {
	if len(s) == 1 && s[0].From == s[0].To {
		return fmt.Sprint("frame ", s[0].From)
	}
	var parts []string
	for _, p := range s[:min(len(s), spansShown)] {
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
	if len(s) > spansShown {
		parts = append(parts, fmt.Sprintf("and more up to %d", s[len(s)-1].To))
	}
	return "frames " + strings.Join(parts, ", ")
}
