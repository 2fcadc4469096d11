package libretro

import "slices"

// ChoosesConsole reports whether a core option says no more than a [Console] can.
func ChoosesConsole(key, value string) bool {
	return slices.ContainsFunc(spellings, func(s spelling) bool { return s.key == key && s.value == value })
}
