package spec

import (
	"testing"

	"github.com/reel/reel/replay"
)

func TestFramesArePutBriefly(t *testing.T) {
	for want, ranges := range map[string][][2]replay.Frame{
		"frame 30":                       {{30, 30}},
		"frames 30, 60":                  {{30, 30}, {60, 60}},
		"frames 30 to 120 by 30, 600":    {{30, 30}, {60, 60}, {90, 90}, {120, 120}, {600, 600}},
		"frames 1 to 2070, 4097 to 5000": {{1, 1050}, {1025, 2070}, {4097, 5000}},
		"frames 1 to 2, 4 to 5, 7 to 8, 10 to 11, 13 to 14, 16 to 17, and more up to 23": {
			{1, 2}, {4, 5}, {7, 8}, {10, 11}, {13, 14}, {16, 17}, {19, 20}, {22, 23},
		},
	} {
		var s FrameSet
		for _, r := range ranges {
			s.Add(r[0], r[1])
		}
		if s.String() != want {
			t.Errorf("%v is put as %q, want %q", ranges, s, want)
		}
	}
}
