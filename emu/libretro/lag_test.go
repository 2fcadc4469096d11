package libretro_test

import (
	"testing"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/testrom"
)

func TestLagIsRightWhereItIsKnown(t *testing.T) {
	for system, idle := range map[string]struct {
		name string
		at   int
		loop string // which reads no pad
	}{"NES": {"a.nes", 16, "\x78\x4c\x01\xc0"}, "SNES": {"a.sfc", 0, "\x78\x80\xfe"}, "GB": {"a.gb", 0x150, "\xf3\x18\xfe"}} {
		rom := testrom.Build(system)
		copy(rom[idle.at:], idle.loop)
		for path, want := range map[string]bool{testrom.Path(t, system): false, write(t, idle.name, rom): true} {
			m := open(t, path)
			hold(t, m, pad.Input{}, 6)
			if lagged, known := m.Lagged(); known != (system == "SNES") || known && lagged != want {
				t.Errorf("%s: lagged is %t and known %t, in a game for which lag is %t", system, lagged, known, want)
			}
		}
	}
}
