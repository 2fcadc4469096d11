package libretro

import "github.com/reel/reel/internal/libretrobridge"

func init() {
	libretrobridge.Hurry = hurry
	libretrobridge.ChoosesConsole = choosesConsole
	libretrobridge.BatterySize = batterySize
}
