package spec

import (
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

func TestASpecNamesAFrame(t *testing.T) {
	const end = 10_000
	for text, want := range map[string]int64{
		"a": end, "a@end": end, "a/b@END": end, "a@0": 0, "a@0s": 0, "a@500": 500, "a@10000": end, "a@007": 7,
		"a@1m30s": 4500, "a@1.5s": 75, "a@-30s": 8500, "a@-1": 9999, "a@-0": end, "a@-10000": 0,
	} {
		s, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := s.When.resolve(end, emu.Rate{Num: 50, Den: 1})
		if got != want || err != nil || s.Name.Recording != "a" || s.When.Given() != strings.Contains(text, "@") {
			t.Errorf("%s is %+v at frame %d, %v; want frame %d", text, s, got, err, want)
		}
	}
}

func TestAWrongSpecSaysWhy(t *testing.T) {
	for text, why := range map[string]string{
		"": "is empty", "@5": "is empty", "a/@5": "is empty", "a/b/c": "may not contain",
		"a@": "not a moment", "a@--5": "not a moment", "a@+5": "not a moment", "a@1.5": "not a moment", "a@5@6": "not a moment",
		"a@99999999999999999999": "64 bits", "a@9223372036854775807": "past the end", "a@2562047h": "past the end",
		"a@101": "frame 101 is past the end", "a@2s": "2s (frame 120) is past the end", "a@-101": "before the start",
	} {
		s, err := Parse(text)
		if err == nil {
			_, err = s.When.resolve(100, emu.Rate{})
		}
		if err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%q gives %v, want %q", text, err, why)
		}
	}
}

func TestSizesReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"500MB": 500e6, "1 GiB": 1 << 30, "1.5g": 1.5e9, " 4mb ": 4e6, "4096": 4096, "1,500 kB": 1.5e6, "None": replay.NoCap,
	} {
		got, err := ParseCap(text)
		if got != want || err != nil {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "big", "0", "0.1", "-5MB", "1,5GB", "5 parsecs", "9EiB", "1e99"} {
		got, err := ParseCap(text)
		if err == nil {
			t.Errorf("%q is taken for %d", text, got)
		}
	}
}
