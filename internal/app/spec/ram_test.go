package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel/replay"
)

func TestRangesOfRAMAreReadByAddressOrByRegion(t *testing.T) {
	regions := []replay.Region{{Name: "ram", Size: 0x800}, {Name: "save", Address: 0x6000, Size: 0x100}}
	for text, want := range map[string]string{
		"0": "{ram 0 1}", "16-31": "{ram 16 16}", "$7FF": "{ram 2047 1}", "0x6010 - 0x60ff": "{save 16 240}",
		"SAVE": "{save 0 256}", "save+0x0010": "{save 16 1}", "save+0-255": "{save 0 256}",
		"0x800": "has ram at 0x0-0x7ff, save at 0x6000-0x60ff", "0x7ff-0x6000": "not within one", "save+256": "not within one",
		"": "not a range", "9-5": "not a range", "0010": "not a range", "vram": "not a range", "vram+1": "not a range", "ram+": "not a range",
	} {
		r, err := ParseRAM(text, regions)
		if got := fmt.Sprint(r, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s; want %s", text, got, want)
		}
	}
}
