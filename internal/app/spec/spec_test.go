package spec

import (
	"strings"
	"testing"

	"github.com/reel/reel/replay"
)

func TestASpecIsANameAndAMoment(t *testing.T) {
	for text, want := range map[string]string{"a": "", "a@end": "end", "a/b@-30s": "-30s", "a@boss": "boss"} {
		s, err := Parse(text)
		if err != nil || s.Name.Recording != "a" || s.When.String() != want || s.When.Given() != (want != "") {
			t.Errorf("%s is %+v, %v", text, s, err)
		}
	}
}

func TestAWrongSpecSaysWhy(t *testing.T) {
	for text, why := range map[string]string{
		"": "is empty", "@5": "is empty", "a/@5": "is empty", "a/b/c": "may not contain", "a@": "not a moment", "a@5@6": "not a moment",
	} {
		_, err := Parse(text)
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
