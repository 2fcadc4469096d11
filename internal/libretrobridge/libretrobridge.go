// Package libretrobridge is what the command needs of package libretro, and its
// users do not. It is a bridge, as docs/architecture.md explains.
package libretrobridge

import "github.com/reel/reel/emu"

// Package libretro sets these. They are safe for concurrent use.
var (
	// Hurry shortens libretro.Options.Patience to two seconds, for every machine and for
	// good. Call it when the process is asked to end, so that no core holds it up.
	Hurry func()
	// ChoosesConsole reports whether a core option says no more than a libretro.Console can.
	ChoosesConsole func(key, value string) bool
	// BatterySize returns the size of the battery save that a recording's machine was
	// started with, or 0. The machine's Battery gives the save, once frame 0 is restored.
	BatterySize func(info emu.Info) int
)
