package libretro

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel/emu/pad"
)

// validOptions returns the values that each option may have, ours included.
func (m *Machine) validOptions() map[string][]string {
	valid := m.core.options()
	for _, key := range m.quirks.fixedOptions {
		if values := valid[key]; values != nil {
			valid[key] = values[:1]
		}
	}
	if m.quirks.fourPads != 0 && m.core.ports() == pad.Players { // an older fceumm has two
		valid[fourPadsOption] = []string{"disabled", "enabled"}
	}
	if m.system.name == "NES" {
		valid[ramOption] = []string{string(Zeros), string(Ones), string(Stripes)}
	}
	return valid
}

func (m *Machine) checkOptions() error {
	if len(m.options) == 0 {
		return nil
	}
	valid := m.validOptions()
	for _, key := range slices.Sorted(maps.Keys(m.options)) {
		values, ok := valid[key]
		switch {
		case key == batteryOption:
		case len(valid) == 0:
			return fmt.Errorf("unknown core option %q (the core has none)", key)
		case !ok:
			return fmt.Errorf("unknown core option %q (the options are %s)", key, strings.Join(slices.Sorted(maps.Keys(valid)), ", "))
		case !slices.Contains(values, m.options[key]):
			return fmt.Errorf("the core option %s cannot be %q (its values are %s)", key, m.options[key], strings.Join(values, ", "))
		}
	}
	return nil
}
