package query

import (
	"strings"
	"testing"

	"github.com/reel/reel/emu"
)

func TestAWhenNamesAFrame(t *testing.T) {
	const end = 200_000
	for text, want := range map[string]int64{
		"end": end, "END": end, "0": 0, "0s": 0, "500": 500, "200000": end, "007": 7,
		"1m30s": 4500, "1.5s": 75, "-30s": end - 1500, "-1": end - 1, "-0": end, "-200000": 0,
		"1:30": 4500, "0:01.50": 75, "1:00:02": 180_100, "61:00": 183_000, "-0:30": end - 1500,
	} {
		w, err := ParseWhen(text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := w.resolve(end, emu.Rate{Num: 50, Den: 1})
		if got != want || err != nil || w.isMark {
			t.Errorf("%s is %+v at frame %d, %v; want frame %d", text, w, got, err, want)
		}
	}
}

func TestAWrongWhenSaysWhy(t *testing.T) {
	for text, why := range map[string]string{
		"": "not a moment", "--5": "not a moment", "+5": "not a moment", "1.5": "not a moment", "-1:75": "not a moment",
		"99999999999999999999": "64 bits", "9223372036854775807": "past the end", "2562047h": "past the end",
		"101": "frame 101 is past the end", "2s": "2s (frame 120) is past the end", "-101": "before the start",
	} {
		w, err := ParseWhen(text)
		if err == nil {
			_, err = w.resolve(100, emu.Rate{})
		}
		if err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%q gives %v, want %q", text, err, why)
		}
	}
}
